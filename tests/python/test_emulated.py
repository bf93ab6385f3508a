"""Arrays on a GPU, with the kernels running under emulation."""

import numpy as np
import pytest
import sketchfit
from emulated import DeviceArray
from problems import DTYPES, assert_close, lapack, random_array, random_problem, with_ones


@pytest.mark.parametrize("dtype", DTYPES)
def test_known_library_is_read_in_place_on_its_stream(gpu, dtype):
    a, b, w = random_problem(100, 3, dtype=dtype)
    for _ in range(2):
        gpu.stream, gpu.exports = gpu.new_stream(), []
        arrays = gpu.asarray(a.T).T, gpu.asarray(b), gpu.asarray(w)
        before = len(gpu.blocks)
        fit = sketchfit.lstsq(*arrays)
        assert len(gpu.blocks) == before + 1
        assert set(gpu.exports) == {gpu.stream} and fit.device == "cuda:0"
        assert_close(fit.x.get(), lapack(a, b, w))


def test_foreign_library_orders_its_stream_before_the_default_one(foreign_gpu):
    a, b, _ = random_problem(100, 3)
    reversed_integers = foreign_gpu.asarray((10 * b).astype(int)[::-1])[::-1]
    fit = sketchfit.lstsq(foreign_gpu.asarray(a), reversed_integers)
    assert set(foreign_gpu.exports) == {1} and isinstance(fit.x, DeviceArray)
    assert_close(fit.x.get(), lapack(a, (10 * b).astype(int)))
    a, b, _ = random_problem(4, 10, 2)
    fit = sketchfit.lstsq(foreign_gpu.asarray(a), b, intercept=True, wait=False)
    assert fit.members_failed == 0
    assert_close(fit.x.get(), list(map(lapack, with_ones(a), b)))


def test_views_and_mixed_memory(gpu):
    a, b, w = random_problem(60, 8)
    for part in np.s_[10:, 2:5], np.s_[::2, :3], np.s_[:, ::3], np.s_[::-1, :]:
        fit = sketchfit.lstsq(gpu.asarray(a)[part], b[part[0]].tolist(), gpu.asarray(w)[part[0]])
        assert_close(fit.x.get(), lapack(a[part], b[part[0]], w[part[0]]))
    sides = random_array((60, 2), np.float32)
    fit = sketchfit.lstsq(a, gpu.asarray(sides))
    assert_close(fit.x.get(), lapack(a, sides))
    assert list(fit.rank.get()) == [8, 8]
    assert_close(fit.residual_norm.get(), np.linalg.norm(a @ fit.x.get() - sides, axis=0))


def test_choice_of_device(gpu):
    a, b, _ = random_problem(30, 2)
    assert [device.device for device in sketchfit.devices()] == ["cpu", "cuda:0", "cuda:1"]
    fit = sketchfit.lstsq(a, b, device="cuda:1")
    assert fit.device == "cuda:1" and isinstance(fit.x, np.ndarray)
    for device in "cpu", "cuda:1":
        with pytest.raises(ValueError, match="the data is on cuda:0"):
            sketchfit.lstsq(gpu.asarray(a), b, device=device)


def test_batch_that_does_not_wait(gpu):
    a, b, w = random_problem(5, 12, 3)
    a[3, 0, 0] = np.nan
    arrays = gpu.asarray(a), gpu.asarray(b), w
    assert sketchfit.lstsq(*arrays, [0, 1, 2, 3, 4]).members_failed == 1
    before = gpu.synchronizations()
    fit = sketchfit.lstsq(*arrays, [0, 1, 2, 3, 4], wait=False)
    assert gpu.synchronizations() == before and fit.members_failed is None
    assert list(fit.status.get()) == [0, 0, 0, 3, 0]
    assert_close(fit.x.get()[2], lapack(a[2], b[2], w[2], 2))
    with pytest.raises(ValueError, match="at most"):
        sketchfit.lstsq(gpu.asarray(np.ones((1, 2, 300))), np.ones((1, 2)), wait=False)


def test_ragged_batch(gpu):
    a, b, _ = zip(random_problem(9, 2), random_problem(14, 3), strict=True)
    fit = sketchfit.lstsq_ragged([gpu.asarray(a[0]), a[1]], b)
    for p in range(2):
        assert_close(fit.x[p].get(), lapack(a[p], b[p]))


def test_sampling_agrees_with_the_cpu(gpu):
    a, b, w = random_problem(80, 2)
    there = gpu.asarray(a)
    assert_close(sketchfit.leverage(there).get(), sketchfit.leverage(a))
    assert_close(sketchfit.sketch(there, 10).get(), sketchfit.sketch(a, 10))
    options = {"scheme": "bernoulli", "replicates": 2}
    expected = sketchfit.sample(a, 20, w, **options)
    drawn = sketchfit.sample(there, 20, sketchfit.Distribution(gpu.asarray(w)), **options)
    assert np.array_equal(drawn.rows.get(), expected.rows)
    each = sketchfit.lstsq(a, b, rows=drawn).x
    assert_close(sketchfit.lstsq(there, b, rows=expected).x.get(), each)
    assert_close(sketchfit.measure_draws(there, drawn), sketchfit.measure_draws(a, expected))
    job = sketchfit.Job(there, b, sketchfit.Group(20, w, "bernoulli"), replicates=2, each=True)
    assert_close(sketchfit.run(job).each.get(), each)
