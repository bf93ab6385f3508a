"""Operators, images and masks, against NumPy and SciPy."""

import gc

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg
import sketchfit
from numpy.fft import fft2, fftshift, ifftshift
from numpy.testing import assert_allclose
from sketchfit import operators

rng = np.random.default_rng(0)


def dense(op):
    return op @ np.eye(op.shape[1])


def to_kspace(image):
    return fftshift(fft2(ifftshift(image, (-2, -1)), norm="ortho"), (-2, -1))


@pytest.mark.parametrize("shape", [(7,), (6, 9), (3, 4, 5)])
def test_transforms_take_signals_in_their_own_shape(shape):
    x = rng.normal(size=shape)
    centred = fftshift(np.fft.fftn(ifftshift(x), norm="ortho"))
    assert_allclose(operators.fourier(shape) @ x, np.fft.fftn(x, norm="ortho"), atol=1e-14)
    assert_allclose(operators.fourier(shape, centred=True) @ x, centred, atol=1e-14)
    assert_allclose(operators.cosine(shape) @ x, scipy.fft.dctn(x, norm="ortho"), atol=1e-14)
    wavelets = operators.wavelets(shape, 6)
    assert_allclose(wavelets.H @ (wavelets @ x.ravel()), x.ravel(), atol=1e-14)


def test_hadamard_and_haar():
    assert_allclose(dense(operators.hadamard(16)), scipy.linalg.hadamard(16) / 4)
    assert_allclose(operators.wavelets(4, 2) @ [1, 2, 4, 8], [7.5, -4.5, -(0.5**0.5), -(8**0.5)])


def test_dtypes_follow_the_data():
    single = np.ones(8, np.float32)
    assert (operators.cosine(8) @ single).dtype == np.float32
    assert (operators.fourier(8) @ single).dtype == np.complex64
    assert (operators.fourier(8) @ ([1] * 8)).dtype == np.complex128
    assert (operators.gaussian(3, 8) @ single).dtype == np.float64
    assert (operators.signs(3, 8, dtype="f") @ (1j * single)).dtype == np.complex64


def test_combinations_outlive_their_parts():
    a, b = rng.normal(size=(5, 4)), scipy.sparse.random(4, 6, 0.5, "coo", random_state=1)
    op = operators.stack([a.copy() @ operators.matrix(b.copy()), operators.diagonal(np.arange(6))])
    gc.collect()
    wanted = np.vstack([a @ b.toarray(), np.diag(np.arange(6))])
    assert_allclose(dense(op), wanted, atol=1e-14)
    assert_allclose(dense(op[[3, 3, 9]].H), wanted[[3, 3, 9]].T, atol=1e-14)
    assert_allclose(dense(op[2:9:3]), wanted[2:9:3], atol=1e-14)
    x = scipy.sparse.linalg.lsmr(op, wanted @ np.ones(6), atol=1e-12, btol=1e-12)[0]
    assert_allclose(wanted @ x, wanted.sum(1), atol=1e-8)


def test_entries_by_axes_masks_and_draws():
    x = rng.normal(size=(4, 5, 3))
    picks = [0, 3], [1, 4], [2, 0]
    assert_allclose(operators.entries(x.shape, picks, [4, 9]) @ x, x[picks] * [2, 3])
    assert_allclose(operators.entries(x.shape, x > 0) @ x, x[x > 0])
    design = sketchfit.Group(20, np.arange(1, 61), "bernoulli", fixed=5)
    sample, wanted = operators.draw(x.shape, design, seed=4), sketchfit.draw(design, seed=4)
    rows, weights = operators.read_entries(sample)
    assert_allclose(rows, wanted.rows)
    assert_allclose(weights, wanted.weights)
    assert_allclose(sample @ x, x.ravel()[rows] * weights**0.5)
    assert (sample.alpha, sample.beta) == (1, 1)


def test_parallel_mri_and_riesz_bounds():
    maps, image = rng.normal(size=(3, 6, 5, 2)) @ [1, 1j], rng.normal(size=(6, 5))
    op = operators.repeat(operators.fourier((6, 5), centred=True), 3) @ operators.coils(maps)
    assert_allclose(op @ image, to_kspace(maps * image), atol=1e-13)
    power = (abs(maps) ** 2).sum(0)
    assert_allclose([op.alpha, op.beta], [power.min(), power.max()])
    values = np.vander(np.linspace(-1, 1, 90000), 4)
    system = operators.system(values)
    assert_allclose([system.alpha, system.beta], np.linalg.eigvalsh(values.T @ values / 90000)[::3])


def test_callbacks_run_and_raise():
    a = rng.normal(size=(4, 3))
    for op in (
        operators.callbacks((4, 3), a.dot, a.T.dot, batched=True),
        operators.as_operator(scipy.sparse.linalg.aslinearoperator(a)),
        operators.callbacks((4, 3), lambda x: operators.matrix(a) @ x, a.T.dot),
    ):
        assert_allclose(dense(op.H @ op), a.T @ a)
    faulty = operators.cosine(4) @ operators.callbacks((4, 3), lambda x: 1 / 0, lambda y: y)
    with pytest.raises(ZeroDivisionError):
        faulty @ np.ones(3)
    with pytest.raises(ValueError, match=r"adjoint returned shape \(4,\)"):
        faulty.H @ np.ones(4)
    with pytest.raises(ValueError, match="returned complex128"):
        operators.callbacks((2, 2), np.fft.fft, np.fft.ifft) @ np.ones(2)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: operators.fourier((2, 2, 2, 2)), "1 to 3 integers"),
        (lambda: operators.cosine(0), "positive"),
        (lambda: operators.hadamard(6), "powers of two"),
        (lambda: operators.fourier(4) @ np.ones(5), "must have 4 rows"),
        (lambda: operators.fourier(4) @ operators.fourier(5), "4 columns"),
        (lambda: operators.entries(4, [4]), "only 4 entries"),
        (lambda: operators.entries(4, [0.5]), "integers"),
        (lambda: operators.entries((2, 3), np.ones((3, 2), bool)), r"booleans of shape \(2, 3\)"),
        (lambda: operators.gaussian(2, 2, dtype=int), "dtype is int64"),
        (lambda: operators.stack([]), "some parts"),
        (lambda: sketchfit.image(np.ones((4, 6)), np.ones((6, 4))), r"mask has shape \(6, 4\)"),
        (lambda: sketchfit.image(np.ones((2, 4, 6)), coils=np.ones((4, 2, 6))), "coils has shape"),
        (lambda: sketchfit.image(np.full((4, 6), np.nan)), "NaN"),
        (lambda: sketchfit.mask((4, 6), scheme="spiral"), "half-half"),
    ],
)
def test_bad_input(attempt, words):
    with pytest.raises(ValueError, match=words):
        attempt()


def scan():
    truth = np.zeros((24, 21))
    truth[5:15, 4:12] += 1
    truth[9:20, 8:18] += 0.5
    truth[3, 17] = 2
    maps = np.exp(1j * np.multiply.outer([0.2, -0.3], np.add.outer(range(24), range(21))))
    mask = sketchfit.mask(truth.shape, 0.4, seed=1)
    return truth, mask, maps, (mask * to_kspace(maps * truth)).astype(np.complex64)


def test_images():
    truth, mask, maps, kspace = scan()
    found = sketchfit.image(kspace, mask, maps, penalty=1e-4)
    assert (found.status, found.samples, found.image.dtype) == ("ok", mask.sum(), np.complex64)
    assert_allclose(found, truth, atol=2e-3)
    misfit = np.linalg.norm(mask * to_kspace(maps * found.image) - kspace)
    assert_allclose(found.residual_norm, misfit, rtol=1e-2)
    with pytest.raises(sketchfit.Error, match="not settled") as raised:
        sketchfit.image(kspace, coils=maps, max_iterations=2)
    assert raised.value.result.status == "not_converged"
    assert not sketchfit.image(0 * kspace[0], mask).image.any()


def test_data_on_a_gpu_stays_there(gpu):
    truth, mask, maps, kspace = scan()
    op = operators.repeat(operators.fourier(truth.shape, centred=True)[mask], 2)
    op = op @ operators.coils(gpu.asarray(maps))
    assert_allclose((op @ truth).get(), kspace[:, mask], atol=1e-5)
    found = sketchfit.image(gpu.asarray(kspace), mask, gpu.asarray(maps))
    assert found.device == "cuda:0"
    assert_allclose(found.image.get(), sketchfit.image(kspace, mask, maps).image, atol=1e-4)
