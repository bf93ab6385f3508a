"""One problem: options, reports and failures."""

import pickle

import numpy as np
import pytest
import sketchfit
from problems import DTYPES, assert_close, lapack, random_array, random_problem, with_ones


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(5000, 7), (4, 9), (1, 1)])
@pytest.mark.parametrize("method", ["exact", "qr"])
def test_matches_lapack(dtype, shape, method):
    a, b, w = random_problem(*shape, dtype=dtype)
    fit = sketchfit.lstsq(a, b, w, 0.25, method, check=True)
    assert fit.x.dtype == dtype
    assert_close(fit.x, lapack(a, b, w, 0.25))
    assert (fit.status, fit.rows, fit.cols, fit.device) == ("ok", *shape, "cpu")
    assert fit.check_difference < 1000 * np.finfo(dtype).eps


def test_report_and_statistics():
    a, b, w = random_problem(200, 3)
    fit = sketchfit.lstsq(a, b, weights=w, intercept=True, statistics=True)
    design = with_ones(a)
    assert_close(fit.x, lapack(design, b, w))
    squares = w @ (b - design @ fit.x) ** 2
    assert_close(fit.residual_norm, np.sqrt(squares))
    covariance = np.linalg.inv(design.T * w @ design) * squares / 196
    assert_close(fit.standard_errors, np.sqrt(np.diag(covariance)))
    assert (fit.rank, fit.cols, fit.residual_df, fit.members) == (4, 4, 196, None)
    assert fit.reads >= 1 and fit.seconds > 0 and fit.error_estimate < 1e-10
    assert sketchfit.lstsq(a, b).standard_errors is None
    assert "rank=4" in repr(fit)
    assert pickle.loads(pickle.dumps(fit)).residual_norm == fit.residual_norm


def test_deficient_problem_has_the_shortest_answer():
    a, b, _ = random_problem(50, 3)
    a = a[:, [0, 1, 2, 0]]
    fit = sketchfit.lstsq(a, b)
    assert (fit.status, fit.rank, fit.minimum_norm) == ("rank_deficient", 3, True)
    assert_close(fit.x, lapack(a, b))


def test_one_column_is_a_single_problem():
    a, b, w = random_problem(20, 3)
    fit = sketchfit.lstsq(a, b[:, None], w[:, None])
    assert fit.status == "ok"
    assert_close(fit.x, lapack(a, b[:, None], w))


@pytest.mark.parametrize("method", ["sketch", "sample"])
def test_approximate_methods(method):
    a, b, _ = random_problem(20_000, 4)
    fit = sketchfit.lstsq(a, b, method=method, count=1000, seed=3)
    best = np.linalg.norm(a @ lapack(a, b) - b)
    assert (fit.method, fit.count) == (method, 1000)
    assert 1 + 1e-6 < (fit.residual_norm / best) ** 2 < 1.1
    same = sketchfit.lstsq(a, b, method=method, count=1000, seed=3, full_pass=False)
    assert np.array_equal(same.x, fit.x) and np.isnan(same.residual_norm)
    assert not np.array_equal(sketchfit.lstsq(a, b, method=method, count=1000).x, fit.x)


@pytest.mark.parametrize(
    "change, saying",
    [
        ({"a": np.ones(6)}, "a has shape"),
        ({"a": None}, "not None"),
        ({"b": np.ones(5)}, r"a is \(6, 2\) and b is \(5,\)"),
        ({"b": 1.0}, "shapes do not match"),
        ({"b": [1, 2, np.inf, 4, 5, 6]}, r"\[2.*not finite"),
        ({"weights": np.ones(7)}, "shapes do not match"),
        ({"weights": -np.ones(6)}, "negative"),
        ({"weights": np.ones(6) * 1j}, "weights must be real"),
        ({"ridge": -1}, "ridge"),
        ({"ridge": np.nan}, "ridge"),
        ({"ridge": "large"}, "ridge"),
        ({"ridge": [1, 2]}, "only a batch"),
        ({"method": "svd"}, "'exact', 'qr'"),
        ({"method": "sketch", "epsilon": 0}, "epsilon"),
        ({"seed": -1}, "seed"),
        ({"seed": 0.5}, "seed"),
        ({"device": "gpu"}, "'cuda:N'"),
        ({"device": "cuda:99"}, "no GPU"),
        ({"memory": "lots"}, "512M"),
    ],
)
def test_bad_input(change, saying):
    a, b, _ = random_problem(6, 2)
    with pytest.raises(ValueError, match=saying):
        sketchfit.lstsq(**{"a": a, "b": b} | change)
    assert_close(sketchfit.lstsq(a, b).x, lapack(a, b))


def test_failure_raises_with_its_result():
    with pytest.raises(sketchfit.Error) as raised:
        sketchfit.lstsq(np.float32([[1e-30], [1e-30]]), np.float32([1e30, 1e30]))
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.status == error.result.status == "not_converged"


def test_memory_limit():
    a, b = random_array((600, 300)), random_array((600,))
    with pytest.raises(MemoryError):
        sketchfit.lstsq(a, b, memory="64K")
    assert_close(sketchfit.lstsq(a, b, memory=2**26).x, lapack(a, b))


def test_devices():
    cpu = sketchfit.devices()[0]
    assert cpu.device == "cpu" and cpu.processors >= 1 and cpu.memory_bytes > 0
    assert sketchfit.STATUSES[:4] == ("ok", "rank_deficient", "not_converged", "non_finite")
