"""PyTorch, CuPy and JAX arrays on a real GPU."""

import numpy as np
import pytest
import sketchfit
from problems import DTYPES, assert_close, lapack, random_problem

pytestmark = pytest.mark.skipif(len(sketchfit.devices()) < 2, reason="no GPU")


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    if not module.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return module


@pytest.fixture(params=["torch", "cupy", "jax"])
def library(request):
    """Functions that upload and download."""
    if request.param == "torch":
        module = request.getfixturevalue("torch")
        return lambda array: module.tensor(array, device="cuda"), lambda array: array.cpu().numpy()
    module = pytest.importorskip(request.param)
    if request.param == "cupy":
        return module.asarray, module.asnumpy
    if module.default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    return module.numpy.asarray, np.asarray


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(5000, 7), (50, 30, 4)])
def test_answers_stay_on_the_device(library, dtype, shape):
    upload, download = library
    a, b, w = map(upload, random_problem(*shape, dtype=dtype))
    fit = sketchfit.lstsq(a[..., ::2], b, w)
    assert type(fit.x) is type(a) and fit.x.device == a.device and fit.device == "cuda:0"
    given = download(a)[..., ::2], download(b), download(w)
    assert_close(download(fit.x), lapack(*given) if a.ndim == 2 else list(map(lapack, *given)))


def test_sampling(library):
    upload, download = library
    a, _, w = random_problem(2000, 5, dtype=np.float32)
    assert np.allclose(download(sketchfit.leverage(upload(a))), sketchfit.leverage(a), rtol=1e-4)
    rows = sketchfit.sample(upload(a), 100, upload(w)).rows
    assert np.array_equal(download(rows), sketchfit.sample(a, 100, w).rows)


@pytest.mark.parametrize("shape, wait", [((5000, 7), True), ((1, 30, 4), False)])
def test_torch_stream(torch, shape, wait):
    a, b, _ = random_problem(*shape)
    ready, there = torch.tensor(a, device="cuda"), torch.tensor(b, device="cuda")
    late = torch.full_like(ready, np.nan)
    sketchfit.lstsq(ready, there)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        x = sketchfit.lstsq(late.copy_(ready), there, wait=wait).x.cpu()
    assert_close(x.ravel(), lapack(a.reshape(shape[-2:]), b.ravel()))


def test_cupy_stream():
    cupy = pytest.importorskip("cupy")
    a, b, _ = random_problem(5000, 7)
    ready, there, late = cupy.asarray(a), cupy.asarray(b), cupy.full(a.shape, np.nan)
    sketchfit.lstsq(ready, there)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        busy = cupy.ones((8000, 8000))
        busy = busy @ busy
        late[...] = ready
        x = sketchfit.lstsq(late, there).x.get()
    assert_close(x, lapack(a, b))
