"""sketchfit recover, and plan for a network."""

from pathlib import Path

import numpy as np
import pytest
import scipy.fft
import scipy.io
import scipy.linalg
import scipy.sparse
from program import assert_close, refused, report, run, save


@pytest.fixture
def random():
    return np.random.default_rng(1)


def sparse_signal(random, size, nonzeros):
    x = np.zeros(size)
    x[random.choice(size, nonzeros, replace=False)] = random.choice([-2, -1, 1, 3], nonzeros)
    return x


def recover(a, b, model, *arguments, **options):
    a = a if isinstance(a, str) else save("a", a)
    return report("recover", a, save("b", b), "--model", model, *arguments, **options)


def as_complex(pairs):
    return np.array(pairs) @ [1, 1j]


@pytest.mark.parametrize(
    "model",
    ["sparse", "sparse:6", "sparse:9", "l1", "blocks:3:2", "blocks:auto:2", "levels:10:4,90:2"],
)
def test_sparse_models(random, model):
    a, x = random.normal(size=(50, 100)) * np.geomspace(1e-3, 1e3, 100), np.zeros(100)
    x[[2, 3, 6, 7, 70, 71]] = [1e3, -2e3, 3e3, 1e3, 0.05, -0.04]
    found = recover(a, a @ x, model)
    assert (found["status"], found["stop"], found["sparsity"]) == ("ok", "exact", 6)
    assert found["iterations"] > 0 and found["residual_norm"] < 1e-12 * np.linalg.norm(a @ x)
    assert_close(found["x"], x)


def test_text_and_files(random):
    a, x = (
        random.normal(size=(40, 90)) * (random.random((40, 90)) < 0.5),
        sparse_signal(random, 90, 4),
    )
    scipy.io.mmwrite("a.mtx", scipy.sparse.coo_matrix(a), precision=17)
    np.savetxt("b.txt", a @ x)
    lines = run("recover", "a.mtx", "b.txt").stdout.splitlines()
    shown = lines[lines.index("") + 2 : -1]
    assert {int(line.split()[0]): float(line.split()[1]) for line in shown} == {
        index: x[index] for index in np.flatnonzero(x)
    }
    assert "x" not in report("recover", "a.mtx", "b.txt", "-o", "x.npy")
    assert_close(np.load("x.npy"), x)


def test_a_stall_exits_1_and_still_writes_x(random):
    a, b = random.normal(size=(30, 80)), random.normal(size=30)
    done = run("recover", save("a", a), save("b", b), "--model=sparse:4", "-o", "x.npy", status=1)
    assert "stalled" in done.stderr and "not_converged" in done.stdout
    assert np.count_nonzero(np.load("x.npy")) == 4
    assert recover(a, b, "sparse:30", status=1)["stop"] == "ambiguous"


def test_batches_and_joint_columns(random):
    a = random.normal(size=(40, 80))
    x = sparse_signal(random, 80, 4)[:, None] * random.normal(size=5)
    b = a @ x
    assert_close(recover(a, b, "joint:4")["x"], x)
    b[7, 1] = np.nan
    found = recover(a, b, "sparse:4", status=1)
    assert found["status"] == ["ok", "non_finite", "ok", "ok", "ok"]
    assert found["stop"][:2] == ["exact", "non_finite"] and found["residual_norm"][1] is None
    x[:, 1] = np.nan
    assert_close(found["x"], x)
    assert "non_finite" in run("recover", "a.npy", "b.npy", status=1).stdout


@pytest.mark.parametrize("name", ["fourier", "cosine", "hadamard"])
def test_named_transforms(random, name):
    x, rows = sparse_signal(random, 256, 5), random.choice(256, 70, replace=False)
    data = {
        "fourier": np.fft.fft2(x.reshape(16, 16), norm="ortho").ravel(),
        "cosine": scipy.fft.dctn(x.reshape(16, 16), norm="ortho").ravel(),
        "hadamard": scipy.linalg.hadamard(256) @ x / 16,
    }[name]
    mask = np.isin(np.arange(256), rows).reshape(16, 16)
    gaps = np.asfortranarray(np.where(mask, data.reshape(16, 16), np.nan))
    for b, option, chosen in (data[rows], "--rows", rows), (gaps, "--mask", mask):
        found = recover(f"{name}:16x16", b, "sparse", option, save("chosen", chosen))["x"]
        assert_close(as_complex(found).real if name == "fourier" else found, x)


def test_a_basis_and_the_draws_of_sample(random):
    x = scipy.fft.idct(sparse_signal(random, 128, 3), norm="ortho")
    scores = save("scores", np.linspace(1, 2, 128))
    run("sample", save("all", np.eye(128)), "--count=50", "--scores", scores, "-o", "draws.csv")
    rows = report("sample", "all.npy", "--count=50", "--scores", scores)["rows"]
    assert_close(
        recover("entries:128", x[rows], "sparse", "--rows=draws.csv", "--basis=cosine:128")["x"], x
    )

    a, noisy = random.normal(size=(60, 4)), random.normal(size=60)
    weights, b = random.uniform(1, 9, 60), a @ [1, 2, 3, 4] + 0.01 * noisy
    found = recover(a, b, "sparse:4", "--weights", save("w", weights))
    root = np.sqrt(weights)
    assert_close(found["x"], np.linalg.lstsq(a * root[:, None], b * root, rcond=None)[0])


def test_rows_of_weight_zero_are_no_evidence(random):
    a, vectors = random.normal(size=(80, 200)), random.normal(size=(200, 100))
    options = "--vectors", save("v", vectors), "--weights", save("w", 1.0 * (np.arange(80) >= 74))
    assert recover(a, random.normal(size=80), "union:20", *options, status=1)["stop"] == "stalled"

    x, mask = sparse_signal(random, 200, 3), np.arange(80) % 4 > 0
    weights = random.uniform(1, 2, 60) * (np.arange(60) % 5 > 0)
    b = a @ x
    b[np.flatnonzero(mask)[weights == 0]] = np.nan
    options = "--mask", save("m", mask), "--weights", save("w", weights)
    for given in b, b[mask]:
        assert_close(recover(a, given, "sparse:3", *options)["x"], x)
    words = "a.npy", save("b", a @ x), "--model=sparse", "--weights", save("w", np.zeros(80))
    refused("recover", *words, saying="all zero")


def test_low_rank(random):
    x, mask = (
        random.normal(size=(20, 2)) @ random.normal(size=(2, 15)),
        random.random((20, 15)) < 0.7,
    )
    found = recover("entries:20x15", x * mask, "lowrank:2:20x15", "--mask", save("mask", mask))
    assert_close(found["x"], x.ravel(), 1e-8)
    a, x = random.normal(size=(50, 60)), np.einsum("i,j,k", *map(np.arange, (3, 4, 5)), dtype=float)
    assert_close(recover(a, a @ x.ravel(), "lowrank:1:3x4x5")["x"], x.ravel(), 1e-8)


def test_union_and_tones(random):
    a, vectors = random.normal(size=(9, 40)), random.normal(size=(40, 30))
    x = vectors[:, 21:24] @ [1, 2, 3]
    found = recover(a, a @ x, "union:10", "--vectors", save("v", vectors))
    assert found["parameters"] == [7]
    assert_close(found["x"], x)
    points = random.uniform(0, 2, 40)
    found = recover(points, 3 * np.cos(17.25 * points), "tones:2:-50:50", "--parameters=p.npy")
    assert_close(np.load("p.npy"), [-17.25, 17.25, 1.5, 1.5 + 0j], 1e-9)


def test_network(random):
    inner, bias, outer = (
        random.normal(size=(20, 3)),
        random.normal(size=20),
        random.normal(size=(60, 20)),
    )
    outer[50:] = 0
    layers = (
        "--layer",
        f"{save('w0', inner)},{save('b0', bias)}",
        "--layer",
        save("w1", outer) + ",tanh",
    )
    latent, a = random.normal(size=3), random.normal(size=(25, 60))
    x = np.tanh(outer @ (inner @ latent + bias).clip(0))
    found = recover(a, a @ x, "network", *layers)
    assert_close(found["parameters"], latent, 1e-8)
    assert_close(found["x"], x, 1e-8)
    plan = report(
        "plan", "--model=network", "--matrix", save("all", np.eye(60)), *layers, "-o", "p.npy"
    )
    assert plan["practical"] == 18
    assert_close(np.load("p.npy")[50:], np.full(10, 0.1 / 60))


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("a.npy b.npy --model sparse:11", "only 10 measurements"),
        ("a.npy b.npy --model sparse:0", "sparse:S"),
        ("a.npy b.npy --model blocks:2", "blocks:S:WIDTH"),
        ("a.npy b.npy --model lowrank:1:3x3", "9 entries"),
        ("a.npy b.npy --model dense", "tones or network"),
        ("a.npy b.npy --model union:2", "--vectors"),
        ("a.npy b.npy --model network --layer a.npy", "10 outputs"),
        ("a.npy b.npy --penalty 0.1", "needs l1"),
        ("a.npy bad.npy", "bad.npy"),
        ("fourier:64 b.npy", "--rows or --mask"),
        ("fourier:0 b.npy", "one to three lengths"),
        ("fourier:64 b.npy --mask b.npy", "each of the 64 rows"),
        ("fourier:200 b.npy --mask a.npy", "200 rows are sampled"),
        ("fourier:8 b.npy --rows rows.npy", "entry 8 is 8"),
        ("a.npy b.npy --basis wavelet:16", "20 entries"),
    ],
)
def test_refusals(random, arguments, words):
    save("a", random.normal(size=(10, 20)))
    save("b", random.normal(size=10))
    save("bad", np.where(np.arange(10) == 3, np.inf, 1))
    save("rows", np.arange(10))
    refused("recover", *arguments.split(), "-o", "x.npy", saying=words)
    assert not Path("x.npy").exists()
