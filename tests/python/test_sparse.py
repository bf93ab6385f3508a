"""Sparse matrices, against LAPACK and against their dense twins."""

import numpy as np
import pytest
import sketchfit
from problems import DTYPES, assert_close, lapack, random_problem, with_ones

sparse = pytest.importorskip("scipy.sparse")


def thin_problem(rows=200, cols=12, dtype=np.float64):
    a, b, weights = random_problem(rows, cols, dtype=dtype)
    a[np.random.default_rng(1).random(a.shape) > 0.3] = 0
    return a, b, weights


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("kind", ["matrix", "array"])
def test_every_format_is_solved(form, kind):
    a, b, _ = thin_problem(60)
    fit = sketchfit.lstsq(getattr(sparse, f"{form}_{kind}")(a), b, check=True)
    assert (fit.status, fit.rank, fit.method, fit.reads) == ("ok", 12, "exact", 2)
    assert_close(fit.x, lapack(a, b))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(200, 12), (10, 80)])
def test_options_and_types(dtype, shape):
    a, b, weights = thin_problem(*shape, dtype)
    fit = sketchfit.lstsq(sparse.csr_matrix(a), b, weights, ridge=0.5)
    assert fit.x.dtype == dtype
    assert_close(fit.x, lapack(a, b, weights, 0.5))
    both = np.column_stack([b, weights])
    assert_close(
        sketchfit.lstsq(sparse.csr_matrix(a), both, intercept=True).x, lapack(with_ones(a), both)
    )


def test_inputs_are_promoted_and_left_alone():
    """The rows are unsorted, with a repeated column, integer values and 64-bit indices."""
    a = sparse.csr_matrix(([1, 2, 3, 4, 5], [1, 0, 1, 0, 1], [0, 3, 4, 5]), shape=(3, 2))
    a.indices = a.indices.astype(np.int64)
    b = [1j, 2, 3]
    assert_close(sketchfit.lstsq(a, b).x, lapack([[2, 4], [4, 0], [0, 5]], b))
    assert a.indices.tolist() == [1, 0, 1, 0, 1] and a.data.tolist() == [1, 2, 3, 4, 5]


def test_bad_input_is_named():
    a, b, weights = thin_problem()
    a = sparse.csr_matrix(a)
    with pytest.raises(ValueError, match="shapes do not match"):
        sketchfit.lstsq(a, b[1:])
    with pytest.raises(ValueError, match="one weight a row"):
        sketchfit.lstsq(a, np.column_stack([b, b]), np.column_stack([weights, weights]))
    a.data[0] = np.nan
    with pytest.raises(ValueError, match=rf"A\[0, {a.indices[0]}\] is not finite"):
        sketchfit.lstsq(a, b)
    a.indices[5] = 12
    with pytest.raises(ValueError, match=r"columns\[5\], in row \d+, is 12"):
        sketchfit.leverage(a)
    a.indptr = a.indptr[:-1]
    with pytest.raises(ValueError, match="200 rows, but offsets"):
        sketchfit.leverage(a)


def test_sampling_matches_the_dense_matrix():
    a, b, _ = thin_problem()
    thin = sparse.coo_matrix(a)
    assert_close(sketchfit.leverage(thin), (np.linalg.qr(a)[0] ** 2).sum(1))
    assert_close(sketchfit.sketch(thin, 40, seed=3), sketchfit.sketch(a, 40, seed=3))
    ours, theirs = (sketchfit.sample(m, 100, "leverage", target=b) for m in (thin, a))
    assert (ours.rows == theirs.rows).all()
    assert_close(sketchfit.measure_draws(thin, ours), sketchfit.measure_draws(a, theirs))


def test_a_matrix_too_large_to_factor_is_iterated_on():
    n = 5000
    a = sparse.vstack([sparse.eye(n), sparse.eye(n) - sparse.eye(n, k=1)])
    x = np.sin(np.arange(n))
    fit = sketchfit.lstsq(a, a @ x)
    assert (fit.status, fit.method, fit.rank) == ("ok", "lsmr", n)
    assert np.linalg.norm(fit.x - x) <= fit.error_estimate * np.linalg.norm(x)
    assert fit.error_estimate <= 1e-10
    with pytest.raises(ValueError, match="needs a factor"):
        sketchfit.lstsq(a, a @ x, statistics=True)


def test_operators_are_iterated_on():
    linalg = pytest.importorskip("scipy.sparse.linalg")
    a, b, weights = thin_problem(dtype=np.float32)
    b = b + 1j * weights.astype(float)
    for op in (linalg.aslinearoperator(a), sketchfit.operators.matrix(sparse.csr_matrix(a))):
        fit = sketchfit.lstsq(op, b, weights, ridge=2.0, tolerance=1e-13)
        assert (fit.status, fit.method) == ("ok", "lsmr") and fit.iterations > 0
        assert_close(fit.x, lapack(a, b, weights, 2.0))
    with pytest.raises(sketchfit.Error, match="no bound") as caught:
        sketchfit.lstsq(a, b, method="lsmr", max_iterations=2)
    assert caught.value.result.error_estimate == np.inf and caught.value.result.iterations == 4
    with pytest.raises(ValueError, match="need method='lsmr'"):
        sketchfit.lstsq(a, b, tolerance=1e-3)
    with pytest.raises(ZeroDivisionError):
        sketchfit.lstsq(linalg.LinearOperator(a.shape, a.dot, lambda y: 1 / 0), b)


def test_the_regressor_takes_a_sparse_matrix():
    pytest.importorskip("sklearn")
    from sketchfit.sklearn import SketchfitRegressor

    a, b, weights = thin_problem()
    model = SketchfitRegressor().fit(sparse.csc_matrix(a), b, weights)
    assert_close(np.r_[model.intercept_, model.coef_], lapack(with_ones(a), b, weights))


def test_device_arrays_are_read_in_place(gpu):
    a, b, _ = thin_problem()
    host = sparse.csr_matrix(a)

    class Whole:
        """The emulated arrays cannot be sliced."""

        def __init__(self, array):
            self.array = gpu.asarray(array)

        def __getitem__(self, _):
            return self.array

    class DeviceMatrix:
        shape, nnz, indptr = host.shape, host.nnz, gpu.asarray(host.indptr)
        data, indices = Whole(host.data), Whole(host.indices)

        def tocsr(self):
            return self

    fit = sketchfit.lstsq(DeviceMatrix(), gpu.asarray(b))
    assert fit.device == "cuda:0"
    assert_close(fit.x.get(), lapack(a, b))


@pytest.mark.filterwarnings("ignore:Sparse")
def test_tensors_come_back_as_tensors():
    torch = pytest.importorskip("torch")
    a, b, _ = thin_problem()
    for thin in (torch.tensor(a).to_sparse_csr(), torch.tensor(a).to_sparse_coo()):
        x = sketchfit.lstsq(thin, b).x
        assert isinstance(x, torch.Tensor)
        assert_close(x, lapack(a, b))
