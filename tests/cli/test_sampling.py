"""leverage, sample, sketch, plan, and the approximate methods of solve and fit."""

import numpy as np
import pytest
from program import (
    assert_close,
    lapack,
    random_problem,
    refused,
    report,
    run,
    save,
    save_table,
    solve,
    write,
)


def leverage(a):
    u, s, _ = np.linalg.svd(a, full_matrices=False)
    return (np.abs(u[:, s > 1e-12 * s[0]]) ** 2).sum(axis=1)


@pytest.mark.parametrize("split", [("--count", 30, "--fixed", 20), ("--levels", "20:20,80:10")])
def test_a_run_of_zero_rows_is_left_out_of_a_sample(split):
    a = random_problem(100, 3)[0]
    a[20:] = 0
    found = report("sample", save("a", a), "--scores", "leverage", *split)
    assert (found["rows"], found["weights"]) == (list(range(20)), [1] * 20)


def test_leverage():
    a, b, w = random_problem(300, 5)
    a[:, 4] = a[:, 0]
    assert report("leverage", save("a", a), "-o", "s.npy")["rank"] == 4
    assert_close(np.load("s.npy"), leverage(a))
    found = report("leverage", "a.npy", "--target", save("b", b), "--block", 3)
    assert found["rank"] == 5
    assert_close(found["scores"], leverage(np.c_[a, b]).reshape(-1, 3).sum(axis=1))
    found = report("leverage", "a.npy", "--weights", save("w", w))
    assert_close(found["scores"], leverage(a * np.sqrt(w)[:, None]))
    assert "only the start" in run("leverage", "a.npy").stdout
    refused("leverage", "a.npy", "--block", 7, saying="--block 7 does not divide")
    refused("leverage", write("bad.csv", "1,2\n3,nan\n5,6\n"), saying="line 2, column 2")


@pytest.mark.parametrize("dtype", ["f8", "f4", "c16"])
@pytest.mark.parametrize("scores", ["uniform", "norm", "leverage", "p.npy"])
def test_sample_weights_and_distortion(scores, dtype):
    a, _, p = random_problem(400, 4)
    a = a.astype(dtype)
    save("p", p)
    found = report("sample", save("a", a), "--count", 150, "--scores", scores, "--seed", 3)
    a = a.astype(complex)
    named = {"uniform": np.ones(400), "norm": (abs(a) ** 2).sum(axis=1), "leverage": leverage(a)}
    chances = named.get(scores, p)
    rows, weights = np.array(found["rows"]), np.array(found["weights"])
    assert len(rows) == found["count"] == 150
    assert_close(weights, chances.sum() / (150 * chances[rows]), 1e-5 if dtype == "f4" else 1e-9)
    drawn = np.linalg.qr(a)[0][rows] * np.sqrt(weights)[:, None]
    eigenvalues = np.linalg.svd(drawn, compute_uv=False) ** 2
    assert_close(found["distortion"], abs(eigenvalues - 1).max(), 1e-4)


def test_sample_schemes():
    save("a", random_problem(64, 2)[0])
    found = report("sample", "a.npy", "--count", 24, "--fixed", 8)
    assert found["rows"][:8] == list(range(8)) and min(found["rows"][8:]) >= 8
    assert_close(found["weights"], [1] * 8 + [56 / 16] * 16)
    found = report("sample", "a.npy", "--count", 24, "--levels", "8:8,16:8,40:8", "-o", "d.csv")
    assert_close(found["weights"], np.repeat([1, 2, 5], 8))
    assert_close(np.loadtxt("d.csv", delimiter=","), np.c_[found["rows"], found["weights"]])
    p = np.r_[1e6, np.ones(63)]
    found = report("sample", "a.npy", "--count=22", "--scheme=bernoulli", "--scores", save("p", p))
    assert found["rows"] == sorted(set(found["rows"])) and found["rows"][0] == 0
    assert_close(found["weights"], [1] + [3] * (found["count"] - 1), 1e-9)


def test_sample_refusals():
    save("a", random_problem(4, 2)[0])
    for scores, words in [
        ([1, -1, 1, 1], "score [1] is negative"),
        ([1, 1, np.nan, 1], "[2] is NaN"),
        ([1, 1, 1, 0], "--allow-zeros"),
        ([1, 1], "must hold 4 real scores"),
    ]:
        refused("sample", "a.npy", "--count", 2, "--scores", save("p", scores), saying=words)
    save("p", np.zeros(4))
    refused("sample", "a.npy", "--count=2", "--scores=p.npy", "--allow-zeros", saying="all")
    refused("sample", "a.npy", "--levels", "2:1,3:1", saying="add up")
    refused("sample", "a.npy", "--levels", "2:1,2", saying="pairs")
    refused("sample", "a.npy", saying="needs --count")


@pytest.mark.parametrize("kind", ["sparse", "gaussian", "sample"])
def test_a_sketch_is_one_operator(kind):
    a, b, _ = random_problem(200, 3)
    for name, values in [("eye", np.eye(200)), ("a", a.copy("F")), ("b", b)]:
        run("sketch", save(name, values), "--rows=60", "--kind", kind, "-o", f"s{name}.npy")
    s = np.load("seye.npy")
    assert s.shape == (60, 200) and abs((s**2).sum() / 200 - 1) < 0.1
    assert_close(np.load("sa.npy"), s @ a)
    assert_close(np.load("sb.npy"), s @ b)


def test_plan():
    found = report("plan", "--model", "subspace", "--dimension", 20, "--variation", 20)
    assert (found["practical"], found["guaranteed"]) == (435, 32000)
    for arguments, practical in [
        ("sparse --dimension 256 --sparsity 10", 85),
        ("blocks --dimension 256 --sparsity 4 --width 4", 63),
        ("levels --levels 16:8,48:4,192:2", 78),
        ("lowrank --shape 30x30 --rank 2 --measurement gaussian", 464),
        ("network --dimension 5", 30),
        ("tones --sparsity 4", 40),
    ]:
        assert report("plan", "--model", *arguments.split())["practical"] == practical
    a = random_problem(5000, 3)[0]
    found = report("plan", "--matrix", save("a", a), "-o", "best.npy")
    assert_close([found["variation"], found["best_variation"]], [5000 * leverage(a).max(), 3], 1e-9)
    assert_close(np.load("best.npy"), leverage(a) / 3, 1e-9)
    refused("plan", "--model", "cubes", saying="subspace, union")
    refused("plan", "--model", "sparse", "--dimension", 9, saying="sparsity")


@pytest.mark.parametrize("method", ["sketch", "sample"])
def test_approximate_methods(method):
    a, b, _ = random_problem(5000, 4)
    best = np.linalg.norm(b - a @ lapack(a, b))
    found = solve(a, b, "--method", method, "--count", 400, "--check")
    assert (found["method"], found["count"]) == (method, 400)
    assert_close(found["residual_norm"], np.linalg.norm(b - a @ found["x"]))
    assert_close(found["check_excess"], (found["residual_norm"] / best) ** 2 - 1, 1e-9)
    assert 0.4 < found["excess"] / found["check_excess"] < 2.5
    assert solve(a, b, "--method", method)["method"] == "exact"
    assert solve(a, b, "--method", method, "--count=400", "--no-full-pass")["residual_norm"] is None
    refused("solve", "a.npy", "b.npy", "--count", 9, saying="needs the method sketch or sample")
    save_table("t.csv", u=a[:, 0], y=b)
    found = report("fit", "t.csv", "--target", "y", "--method", method, "--count", 400)
    assert found["method"] == method and found["standard_errors"]["u"] is None


@pytest.mark.parametrize("command", ["solve a.npy b.npy", "fit t.csv --target y"])
def test_a_draw_that_loses_rank_is_announced(command):
    a, b, _ = random_problem(500, 3)
    save("a", a), save("b", b), save_table("t.csv", u=a[:, 0], v=a[:, 1], y=b)
    given = *command.split(), "--method=sample"
    done = run(*given, "--count=2")
    for text in done.stdout, done.stderr, report(*given, "--count=2")["warning"]:
        assert "the draw lost rank" in text and "the excess is infinite" in text
    if command.startswith("solve"):  # fit always makes the full pass
        assert "may have lost rank" in run(*given, "--count=2", "--no-full-pass").stderr
    done = run(*given, "--count=100")
    assert done.stderr == "" and "warning" not in done.stdout


def test_a_draw_is_not_blamed_for_the_rank_of_a():
    a, b, _ = random_problem(500, 3)
    a[:, 2] = a[:, 0]
    found = solve(a, b, "--method=sample", "--count=100")
    assert found["status"] == "rank_deficient" and "warning" not in found


def test_plan_drops_no_option():
    save("a", random_problem(50, 3)[0])
    for arguments, words in [
        ("--dimension 20 --sparsity 3", "--model subspace takes no --sparsity"),
        ("--dimension 20 --pieces 3", "no --pieces"),
        ("--dimension 20 --levels 4:2", "no --levels"),
        ("--dimension 20 --shape 4x5", "no --shape"),
        ("--dimension 20 --rank 2", "no --rank"),
        ("--model sparse --dimension 20 --sparsity 3 --width 2", "no --width"),
        ("--model sparse --dimension 20 --sparsity 3 --epsilon 0.5", "no --epsilon"),
        ("--model tones --dimension 20 --sparsity 3", "no --dimension"),
        ("--matrix a.npy --vectors a.npy", "no --vectors"),
        ("--matrix a.npy --variation 5", "cannot go with --matrix"),
        ("--dimension 20 --allow-zeros", "need --matrix"),
    ]:
        refused("plan", *arguments.split(), saying=words)


def test_plan_notes_a_variation_that_only_blocks_can_have():
    given = "plan", "--dimension=20"
    found = report(*given, "--variation=5")
    assert found["guaranteed"] == 8000 and "only for blocks of rows" in found["note"]
    for arguments in [], ["--variation=20"], ["--variation=5", "--alpha=0.25"]:
        assert "note" not in report(*given, *arguments)
