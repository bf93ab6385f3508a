"""sketchfit.recover, and the examples and benchmarks of its manual page."""

import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
import scipy.sparse.linalg
import sketchfit
from sketchfit import operators

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def random():
    return np.random.default_rng(2)


def error(found, truth):
    assert found.shape == truth.shape
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def sparse_signal(random, size, nonzeros):
    x = np.zeros(size)
    x[random.choice(size, nonzeros, replace=False)] = random.normal(size=nonzeros)
    return x


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_weights_give_the_weighted_fit(random, form):
    a, x = random.normal(size=(60, 120)), sparse_signal(random, 120, 3) * 10
    weights = np.append(random.uniform(0.1, 10, 55), np.zeros(5))
    roots, b = np.sqrt(weights), a @ x + 1e-3 * random.normal(size=60) + 50 * (weights == 0)
    wanted, squares = np.linalg.lstsq(roots[:, None] * a[:, x != 0], roots * b, rcond=None)[:2]
    found = sketchfit.recover(form(a), b, "sparse:3", weights=weights)
    assert (
        error(found.x[x != 0], wanted) < 1e-12 and error(found.x, x) < found.error_estimate < 1e-3
    )
    assert found.residual_norm == pytest.approx(np.sqrt(squares[0]))
    batch = sketchfit.recover(form(a), np.c_[b, -b].astype("f4"), "sparse:3", weights=weights)
    assert batch.x.dtype == "f4" and error(-batch.x[:, 1], found.x) < 1e-6
    with pytest.raises(ValueError, match=r"weights has shape \(59,\), but a has 60 rows"):
        sketchfit.recover(form(a), b, weights=weights[1:])
    with pytest.raises(ValueError, match="weight 0 is -"):
        sketchfit.recover(form(a), b, weights=-weights)


def test_rows_of_weight_zero_are_no_evidence(random):
    a, vectors = random.normal(size=(80, 200)), random.normal(size=(200, 100))
    weights = np.arange(80) < 6
    b = np.where(weights, random.normal(size=80), np.nan)
    with pytest.raises(sketchfit.Error, match="stalled"):
        sketchfit.recover(a, b, "union:20", vectors=vectors, weights=weights)
    with pytest.raises(ValueError, match="all zero"):
        sketchfit.recover(a, b, weights=0 * weights)


@pytest.mark.parametrize("dtype", ["f4", "c8"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.linalg.aslinearoperator])
def test_twins_are_found_through_the_rounding_of_single_precision(random, form, dtype):
    a, x = random.normal(size=(60, 150)).astype(dtype), sparse_signal(random, 150, 3)
    a[:, 7], x[3] = -3.7 * a[:, 3], 2
    for b in a @ x, (a @ x).astype(dtype):
        with pytest.raises(sketchfit.Error, match="cannot tell"):
            sketchfit.recover(form(a), b, "l1", penalty=0.05)
    with pytest.raises(sketchfit.Error, match="cannot tell"):
        sketchfit.recover(form(a), b)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "c16", "c8"])
def test_sparse_iterates_of_a_projection(random, dtype, order):
    a = np.asarray(random.normal(size=(80, 300)), dtype, order)
    x = sparse_signal(random, 300, 3) * (1 if dtype == "f8" else 1j)
    found = sketchfit.recover(
        a, a @ x, "projection", project=lambda v: v * (abs(v) >= np.sort(abs(v))[-3])
    )
    assert error(found.x, x) < 1e-8


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.linalg.aslinearoperator])
@pytest.mark.parametrize(("gap", "fewest_accepted"), [(1e-3, 0), (1e-2, 0), (0.2, 10)])
def test_noise_cannot_move_an_entry_to_a_neighbouring_column(random, form, gap, fewest_accepted):
    a = random.normal(size=(100, 300)) + 1j * random.normal(size=(100, 300))
    a[:, 150:170] = 3j * (a[:, :20] + gap * random.normal(size=(100, 20)))
    x = np.eye(300, 20) + np.eye(300, 20, -40) - np.eye(300, 20, -80)
    noise = 0.05 * random.normal(size=(100, 20))
    for options in {}, {"sparsity": 3}, {"sparsity": 3, "noise": 0.7}:
        found = sketchfit.recover(form(a), a @ x + noise, **options)
        accepted = found.status == 0
        assert accepted.sum() >= fewest_accepted
        assert (abs(found.x - x)[:, accepted] < 0.05).all()


def test_many_columns_in_single_precision_are_not_taken_for_twins(random):
    a = random.normal(size=(24, 20000)).astype("f4")
    places = np.arange(0, 20000, 40)
    found = sketchfit.recover(a, a[:, places], "sparse:1")
    assert not found.failed and (abs(found.x).argmax(0) == places).all()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f4", "c8"])
@pytest.mark.parametrize("model", ["sparse", "sparse:4", "joint:4", "l1"])
def test_a_matrix_in_single_precision_fits_data_in_double(random, model, dtype, order):
    a = random.normal(size=(61, 131)) + 1j * random.normal(size=(61, 131))
    a = np.asarray(a if dtype == "c8" else a.real, dtype, order)
    a[:, 0] = 0
    x = np.outer(np.r_[0, sparse_signal(random, 130, 4)], [1, -2])
    found = sketchfit.recover(a, a @ x, model)
    assert not found.failed and error(found.x, x) < 1e-12
    a[5, 9] = np.nan
    with pytest.raises(ValueError, match="row 5, column 9"):
        sketchfit.recover(a, np.ones(61), model)


@pytest.mark.parametrize("model", ["sparse", "sparse:5", "l1"])
@pytest.mark.parametrize(
    "form", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.linalg.aslinearoperator]
)
def test_every_form_of_a(random, form, model):
    a, x = random.normal(size=(50, 120)), sparse_signal(random, 120, 5)
    found = sketchfit.recover(form(a), a @ x, model)
    assert (found.status, found.stop, found.sparsity) == ("ok", "exact", 5)
    assert error(found.x, x) < 1e-13


@pytest.mark.parametrize("dtype", [np.complex128, np.complex64])
@pytest.mark.parametrize("model", ["sparse:60", "sparse", "l1"])
def test_partial_fourier_in_a_few_vectors_of_memory(random, model, dtype):
    x, rows = sparse_signal(random, 4096, 60), random.choice(4096, 700, replace=False)
    b = np.fft.fft(x, norm="ortho")[rows].astype(dtype)
    found = sketchfit.recover(operators.fourier(4096)[rows], b, model, memory=100 * 16 * 4096)
    assert found.x.dtype == dtype and found.sparsity == 60
    assert error(found.x, x) < (1e-10 if dtype == np.complex128 else 1e-6)


def test_a_long_signal_in_sixteen_vectors_of_memory(random):
    size = 2**17
    a = operators.fourier(size)[random.choice(size, size // 4, replace=False)]
    x = sparse_signal(random, size, 12)
    assert error(sketchfit.recover(a, a @ x, memory=16 * 16 * size).x, x) < 1e-9


def test_basis_pursuit_is_the_linear_programs_minimum(random):
    a, b = random.normal(size=(10, 30)) * random.uniform(0.5, 2, 30), random.normal(size=10)
    for unweighted in (False, True):
        weights = np.ones(30) if unweighted else np.linalg.norm(a, axis=0)
        best = scipy.optimize.linprog(np.tile(weights, 2), A_eq=np.hstack([a, -a]), b_eq=b)
        with pytest.raises(sketchfit.Error, match="cannot tell it") as raised:
            sketchfit.recover(a, b, "l1", unweighted=unweighted)
        assert raised.value.result.stop == "ambiguous"
        assert weights @ abs(raised.value.result.x) == pytest.approx(best.fun, rel=1e-3)


@pytest.mark.parametrize("options", [{"model": "sparse:40"}, {"model": "l1", "penalty": 0.01}])
def test_a_copy_of_a_sparse_matrixs_columns_gives_the_same_answer(random, options):
    a = scipy.sparse.random(400, 900, 0.05, "csr", "f4", 1, lambda n: random.normal(size=n))
    b = a @ (1j * sparse_signal(random, 900, 40))
    found = sketchfit.recover(a, b, **options)
    assert error(found.x, sketchfit.recover(a.toarray(), b, **options).x) < 1e-7


def test_a_penalty_gives_the_lasso(random):
    lasso = pytest.importorskip("sklearn.linear_model").Lasso
    a, b = random.normal(size=(30, 50)) * random.uniform(0.5, 2, 50), random.normal(size=30)
    theirs = lasso(0.1 * abs(a.T @ b).max() / 30, fit_intercept=False, tol=1e-13, max_iter=10**5)
    found = sketchfit.recover(a, b, "l1", penalty=0.1, unweighted=True)
    assert found.stop == "optimal" and error(found.x, theirs.fit(a, b).coef_) < 1e-6


def test_a_batch_reports_by_member(random):
    a = random.normal(size=(60, 100))
    x = np.array([sparse_signal(random, 100, 4) for _ in range(3000)]).T
    b = a @ x
    b[:, 1], b[3, 2500] = random.normal(size=60), np.nan
    found = sketchfit.recover(a, b, sparsity=4)
    assert found.failed == 2 and list(np.flatnonzero(found.status)) == [1, 2500]
    assert [sketchfit.STOPS[code] for code in found.stop[[0, 1, 2500]]] == [
        "exact",
        "stalled",
        "non_finite",
    ]
    assert error(found.x[:, found.status == 0], x[:, found.status == 0]) < 1e-13


def test_sparse_random_features(random):
    """Six of 300 features, from 120 points."""
    space = sketchfit.Space(["normal:0:1"] * 4, features=300, length_scale=0.5)
    a, elsewhere = (space.evaluate(random.normal(size=(count, 4))) for count in (120, 500))
    coefficients = sparse_signal(random, 300, 6)
    for model in ("sparse", "l1"):
        found = sketchfit.recover(a, a @ coefficients, model)
        assert error(elsewhere @ found.x, elsewhere @ coefficients) < 1e-12


def test_structured_models_by_keyword(random):
    a, x = random.normal(size=(70, 96)), np.outer(random.normal(size=8), random.normal(size=12))
    assert (
        error(sketchfit.recover(a, a @ x.ravel(), "lowrank", shape=(8, 12), rank=1).x, x.ravel())
        < 1e-8
    )
    x[2:] = 0
    assert sketchfit.recover(a, a @ x.ravel(), "blocks", width=12).sparsity == 24
    assert sketchfit.recover(a, a @ x.ravel(), "levels:24:24,72:1").sparsity == 24
    vectors = random.normal(size=(96, 12))
    found = sketchfit.recover(a, a @ vectors[:, [4, 11]], "union", vectors=vectors, pieces=4)
    assert list(found.piece) == [1, 3] and error(found.x, vectors[:, [4, 11]]) < 1e-13
    points = random.uniform(-1, 1, 30)
    found = sketchfit.recover(None, 2 * np.sin(9 * points), "tones:2:-20:20", points=points)
    assert error(found.frequencies, np.array([-9, 9])) < 1e-9
    assert error(found.amplitudes, np.array([1j, -1j])) < 1e-9
    found = sketchfit.recover(points, np.exp(9j * points), "tones:1:-20:20")
    assert error(found.frequencies, np.array([9])) < 1e-9


def test_the_bias_of_a_networks_last_layer_counts(random):
    inner, outer, bias = random.normal(size=(12, 3)), random.normal(size=(40, 12)), np.arange(40.0)
    a, x = random.normal(size=(20, 80)).view(complex), outer @ np.tanh(inner[:, 0]) + bias
    found = sketchfit.recover(a, a @ x, "network", network=[(inner, None, "tanh"), (outer, bias)])
    assert error(found.x, x) < 1e-9


def test_networks(random):
    inner, outer, latent = (
        random.normal(size=(12, 3)),
        random.normal(size=(40, 12)),
        random.normal(size=3),
    )
    a, x = random.normal(size=(20, 40)), outer @ np.tanh(inner @ latent + 1)

    def generate(z):
        return outer @ np.tanh(inner @ z + 1)

    def jacobian(z):
        return outer / np.cosh(inner @ z + 1) ** 2 @ inner

    networks = [
        sketchfit.Network([(inner, np.ones(12), "tanh"), outer]),
        sketchfit.Network(generate, latent=3),
        sketchfit.Network(generate, latent=3, jacobian=jacobian),
    ]
    for network in networks:
        found = sketchfit.recover(a, a @ x, "network", network=network)
        assert error(found.x, x) < 1e-8 and error(found.latent, latent) < 1e-7
        assert error(network.differences(5), networks[0].differences(5)) < 1e-14


def test_a_callbacks_exception_comes_back(random):
    a, b = random.normal(size=(10, 20)), random.normal(size=10)
    with pytest.raises(ZeroDivisionError):
        sketchfit.recover(a, b, "projection", project=lambda x: 1 / 0)
    with pytest.raises(ValueError, match=r"project returned shape \(3,\)"):
        sketchfit.recover(a, b, "projection", project=lambda x: x[:3])
    with pytest.raises(ValueError, match="NaN or infinity"):
        sketchfit.recover(
            a, b, "network", network=sketchfit.Network(lambda z: [np.nan] * 20, latent=2)
        )


@pytest.mark.parametrize(
    "options, words",
    [
        ({"model": "dense"}, "must be one of"),
        ({"model": "blocks:2"}, "blocks:SPARSITY:WIDTH"),
        ({"model": "sparse:2", "sparsity": 3}, "already gives sparsity"),
        ({"sparsity": 11}, "only 10 measurements"),
        ({"sparsity": 0}, "leave it out"),
        ({"rank": 2}, "takes no rank"),
        ({"model": "l1", "sparsity": 2}, "with no sparsity"),
        ({"model": "tones", "sparsity": 2}, "need `points`"),
        ({"model": "network"}, "needs layers"),
        ({"vectors": np.eye(20)}, "vectors needs"),
    ],
)
def test_refusals(random, options, words):
    with pytest.raises(ValueError, match=words):
        sketchfit.recover(random.normal(size=(10, 20)), random.normal(size=10), **options)


def test_arrays_on_a_gpu_stay_there(random, gpu):
    a, x = random.normal(size=(30, 50)), np.array([sparse_signal(random, 50, 3) for _ in "ab"]).T
    found = sketchfit.recover(gpu.asarray(a), gpu.asarray(a @ x), "sparse:3")
    assert found.device == "cuda:0" and not found.status.get().any()
    assert error(found.x.get(), x) < 1e-13


def test_the_manuals_examples_run():
    names = {}
    for example in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/recovery.md").read_text(), re.S
    ):
        exec(example, names)
    assert error(names["found"].x, names["x"]) < 1e-10


@pytest.mark.parametrize(
    "case, peer", [("sklearn", "sklearn"), ("noise 0.01", "spgl1"), ("torch", "torch")]
)
def test_benchmark_runs(case, peer, monkeypatch, capsys):
    pytest.importorskip(peer)
    monkeypatch.syspath_prepend(ROOT / "bench/python")
    monkeypatch.setattr(sys, "argv", ["", "--quick", "--json", "--device=cpu", "--only", case])
    runpy.run_module("recovery", run_name="__main__")
    ours, theirs = json.loads(capsys.readouterr().out)["rows"][:2]
    assert ours["error"] < 1.01 * theirs["error"] + 1e-14 < 0.02


def test_noisy_blocks_settle_on_a_large_sparse_matrix():
    """With so many rows the bound on chance is tight, and a decoy in A's range just passes it."""
    random = np.random.default_rng(0)
    rows, cols, each = 7800, 22400, 12
    places = random.integers(rows // each, size=(cols, each)) + rows // each * np.arange(each)
    parts = random.choice([-1.0, 1.0], places.size), places.ravel(), each * np.arange(cols + 1)
    a = scipy.sparse.csc_array(parts, (rows, cols)).astype(complex)
    x = np.zeros((cols // 8, 8), complex)
    x[random.choice(len(x), 52, replace=False)] = random.normal(size=(52, 8, 2)) @ [1, 1j]
    b = a @ x.ravel() + 0.008 * random.normal(size=(rows, 2)) @ [1, 1j]
    found = sketchfit.recover(a, b, "blocks:52:8")
    assert found.stop == "settled"
    assert np.linalg.norm(found.x - x.ravel()) / np.linalg.norm(x) < found.error_estimate < 0.02
