"""Matrix Market coordinate files, which stay sparse."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from program import refused, report, run, save, write

BANNER = "%%MatrixMarket matrix coordinate "


def thin(rows, cols, dtype=float):
    random = np.random.default_rng([rows, cols])
    a = random.normal(size=(rows, cols)) + (
        1j * random.normal(size=(rows, cols)) if dtype is complex else 0
    )
    return a * (random.random((rows, cols)) < 0.4)


def save_sparse(a, symmetry="general"):
    scipy.io.mmwrite("a.mtx", scipy.sparse.coo_matrix(a), symmetry=symmetry, precision=17)
    return "a.mtx"


def solved(*arguments):
    found = report("solve", *arguments, "-o", "x.npy")
    return found, np.load("x.npy")


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_every_symmetry_is_solved_in_two_reads(symmetry):
    a = thin(12, 12, complex if symmetry == "hermitian" else float)
    a = a + {"general": 0, "skew-symmetric": -1}.get(symmetry, 1) * a.conj().T
    b = np.arange(12) + 1j
    found, x = solved(save_sparse(a, symmetry), save("b", b))
    assert found["reads"] == 2
    np.testing.assert_allclose(x, np.linalg.lstsq(a, b, rcond=None)[0], rtol=1e-10)


def test_patterns_repeats_and_any_order():
    write("a.mtx", BANNER + "pattern general\n3 2 5\n3 2\n1 2\n1 1\n3 2\n2 1\n")
    found, x = solved("a.mtx", save("b", np.array([3, 1, 4], np.float32)), "--check")
    assert found["status"] == "ok"
    np.testing.assert_allclose(x, [1, 2], rtol=1e-14)
    write("a.mtx", BANNER + "real general\n3 2 0\n")
    assert solved("a.mtx", "b.npy")[0]["rank"] == 0
    write("a.mtx", BANNER + "real general\n3 2 2\n1 1 1\n2 2 nan\n")
    refused("solve", "a.mtx", "b.npy", saying="a.mtx: line 4")


@pytest.mark.parametrize("own_weights", [False, True])
def test_a_shared_design_matches_the_dense_one(own_weights):
    a, b = thin(40, 5), np.random.default_rng(0).normal(size=(40, 3))
    weights = save("w", 1 + b**2 if own_weights else 1 + b[:, 0] ** 2)
    options = [save("b", b), "--weights", weights, "--intercept", "--statistics", "--json"]
    ours, theirs = (report("solve", name, *options) for name in (save_sparse(a), save("a", a)))
    for key in ("x", "standard_errors", "residual_norm", "rank"):
        np.testing.assert_allclose(ours[key], theirs[key], rtol=1e-10)


def test_a_member_fails_alone():
    a, b = thin(40, 5), np.ones((40, 2))
    b[7, 1] = np.nan
    run("solve", save_sparse(a), save("b", b), "-o", "x.npy", status=1)
    x = np.load("x.npy")
    np.testing.assert_allclose(x[:, 0], np.linalg.lstsq(a, b[:, 0], rcond=None)[0], rtol=1e-10)
    assert np.isnan(x[:, 1]).all()


def test_sampling_commands_match_the_dense_ones():
    a = thin(300, 6)
    files = save_sparse(a), save("a", a)
    for command, key, *options in (
        ("leverage", "scores"),
        ("sketch", "sketch", "--rows", 20),
        ("sample", "distortion", "--count", 50, "--scores", "leverage"),
    ):
        ours, theirs = (report(command, name, *options)[key] for name in files)
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-14)


def test_a_matrix_that_would_not_fit_dense():
    """It would take 320 GB."""
    n = 200000
    write(
        "a.mtx",
        BANNER
        + f"real general\n{n} {n} {n}\n"
        + "".join(f"{i} {i} {i}\n" for i in range(1, n + 1)),
    )
    found, x = solved("a.mtx", save("b", np.ones(n)))
    assert (found["status"], found["method"], found["rank"]) == ("ok", "lsmr", n)
    np.testing.assert_allclose(x, 1 / np.arange(1, n + 1), rtol=1e-12)
    refused("leverage", "a.mtx", saying="leverage needs a factor")


@pytest.mark.parametrize("sizes", ["2000000000 3", "3 2000000000", "9007199254740993 1"])
def test_a_huge_empty_size_is_refused(sizes):
    write("a.mtx", BANNER + f"real general\n{sizes} 1\n1 1 1\n")
    refused("leverage", "a.mtx", saying="nearly all empty", status=1)


def test_lsmr_reports_honestly():
    a, b = thin(60, 8), np.ones(60)
    for name in (save_sparse(a), save("a", a)):
        found, x = solved(name, save("b", b), "--method", "lsmr", "--tolerance", 1e-8)
        assert found["method"] == "lsmr" and found["iterations"] > 0
        assert found["error_estimate"] <= 1e-8
        np.testing.assert_allclose(x, np.linalg.lstsq(a, b, rcond=None)[0], rtol=1e-6)
    found = report("solve", "a.mtx", "b.npy", "--method", "lsmr", "--max-iterations", 2, status=1)
    assert (found["status"], found["rank"], found["error_estimate"]) == (
        "not_converged",
        None,
        None,
    )
    refused("solve", "a.mtx", "b.npy", "--tolerance", 1e-3, saying="need --method lsmr")
    refused("solve", "a.mtx", "b.npy", "--checkpoint", "saved", saying="sparse")
