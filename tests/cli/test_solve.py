"""`solve` on one problem, against LAPACK and closed forms."""

from pathlib import Path

import numpy as np
import pytest
from program import (
    assert_close,
    lapack,
    random_problem,
    read_back,
    refused,
    report,
    run,
    save,
    solve,
    standard_errors,
    write,
)

V = np.vander(np.arange(5.0), 3, increasing=True)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("method", ["exact", "qr"])
def test_report(method, order):
    a, b, w = random_problem(3000, 7)
    found = solve(a.copy(order), b, "--method", method, "--check", "--seed", 7, weights=w)
    x = lapack(a, b, w)
    assert_close(found["x"], x)
    assert_close(found["residual_norm"], np.sqrt(w @ (b - a @ x) ** 2), 1e-8)
    facts = {"status": "ok", "rows": 3000, "cols": 7, "rank": 7, "method": method, "device": "cpu"}
    assert facts.items() <= found.items()
    assert 1 <= found["condition"] < 2 and found["reads"] >= 1 and found["seconds"] > 0
    assert 0 < found["error_estimate"] < 1e-11 and found["check_difference"] < 1e-12


def test_intercept_ridge_and_statistics():
    a, b, w = random_problem(40, 3)
    full = np.column_stack([np.ones(40), a])
    found = solve(a, b, "--intercept", "--statistics", weights=w)
    assert_close(found["x"], lapack(full, b, w))
    assert_close(found["standard_errors"], standard_errors(full, b, w))
    found = solve(a, b, "--intercept", "--statistics", "--ridge", 5)
    assert_close(found["x"], lapack(full, b, ridge=[0, 5, 5, 5]))
    assert found["standard_errors"] == [None] * 4


def test_shapes_of_x():
    a, b, _ = random_problem(4, 9)
    assert_close(solve(a, b)["x"], lapack(a, b))
    assert_close(solve(a, b[:, None])["x"], lapack(a, b[:, None]))
    assert_close(solve(a[:, 0], b)["x"], lapack(a[:, :1], b))


def test_complex_numbers_are_pairs():
    a, b, _ = random_problem(9, 3, 2)
    a, b = a[0] + 1j * a[1], b[0] + 1j * b[1]
    assert_close(np.array(solve(a, b)["x"]) @ [1, 1j], lapack(a, b))
    shown = run("solve", "a.npy", "b.npy").stdout.splitlines()[-3:]
    assert_close([complex(line.split()[1]) for line in shown], lapack(a, b))


@pytest.mark.parametrize("name, delimiter", [("x.csv", ","), ("x.tsv", "\t"), ("x.txt", " ")])
def test_complex_text_reads_back(name, delimiter):
    a, b, _ = random_problem(400, 3, 2)
    a, b = a[0] + 1j * a[1], b[0] + 1j * b[1]
    run("solve", save("i", np.eye(5)), save("top", a[:5]), "--method=qr", "-o", name)
    assert np.array_equal(read_back(name, 5), a[:5])
    np.savetxt("a.txt", a, delimiter=delimiter, header=delimiter.join("uvw"))
    np.savetxt(name, b)
    for options in [], ["--checkpoint", "run.skf"]:
        found = report("solve", "a.txt", name, *options)
        assert_close(np.array(found["x"]) @ [1, 1j], lapack(a, b))


def test_spellings_of_complex_numbers():
    text = "u;v\n1,5-2i;2j\n(1e1+0,25j);-3\n1 - 2im;-1e-1j\n"
    expected = [[1.5 - 2j, 2j], [10 + 0.25j, -3], [1 - 2j, -0.1j]]
    assert np.array_equal(read_back(write("b.csv", text), 3), expected)
    given = "solve", save("a", np.ones((3, 1)))
    refused(*given, write("b.csv", "1+2j\n1+j\n2j\n"), saying='line 2, column 1: "1+j" is not a')
    refused(*given, write("b.csv", "1+2j\n1+nanj\n2j\n"), saying="b.csv")
    refused(*given, write("b.csv", "1\n" * 300 + "1+2j\n"), saying=["line 301", "1+0j"])


def test_bad_problems():
    a = save("a", V)
    refused("solve", a, save("b", np.ones(4)), saying=["a.npy is (5, 3)", "b.npy is (4)"])
    given = "solve", a, save("b", np.ones(5)), "--weights"
    refused(*given, save("w", np.ones(3)), saying="w.npy is (3)")
    refused(*given, save("w", [1, 1, 1, -2, 1]), saying="w.npy: weight [3] is negative")
    refused(*given, save("w", [1, np.nan, 1, 1, 1]), saying="w.npy: entry [1] is NaN")
    refused(*given, save("w", np.ones(5, complex)), saying="must be real")


def test_dependent_columns():
    i = np.arange(12)
    found = solve(np.column_stack([np.ones(12), np.eye(3)[i % 3]]), i)
    assert (found["status"], found["rank"]) == ("rank_deficient", 3)
    assert_close(found["x"], [4.125, 0.375, 1.375, 2.375])
    assert_close(found["residual_norm"], 135**0.5)


def test_rank_does_not_depend_on_the_row_count():
    i = np.arange(2**21)
    u = np.float32(i % 1024 / 1024)
    v = np.float32(u + (1 - 2 * (i // 1024 % 2)) / 64)
    found = solve(np.column_stack([u, v]), 3 * u - 2 * v)
    assert found["rank"] == 2
    np.testing.assert_allclose(found["x"], [3, -2], rtol=0, atol=1e-4)


@pytest.mark.parametrize(("value", "word"), [(np.inf, "infinite"), (np.nan, "NaN")])
def test_non_finite(value, word):
    a, b = V.copy("F"), V[:, 2].copy()
    a[2, 1] = b[2] = value
    refused("solve", save("a", a), save("b", V[:, 2]), saying=f"a.npy: entry [2, 1] is {word}")
    refused("solve", save("a", V), save("b", b), saying=f"b.npy: entry [2] is {word}")


@pytest.mark.parametrize(("b", "residual"), [([0] * 5, 0), ([-1, 3, -3, 1, 0], 20**0.5)])
def test_nothing_to_fit(b, residual):
    found = solve(V, b)
    assert found["status"] == "ok" and None not in found.values()
    assert_close(found["x"], [0, 0, 0])
    assert_close(found["residual_norm"], residual)


def test_inputs_stay_as_they_were():
    files = save("a", V), save("t", V[:, 1:].copy("F")), save("b", [1.0, 2, 5, 10, 18])
    before = [Path(file).read_bytes() for file in files]
    for arguments in ["a.npy", "--weights", save("w", np.ones(5))], ["t.npy", "--intercept"]:
        found = report("solve", *arguments, "b.npy")
        assert_close(found["x"], [38 / 35, -13 / 35, 8 / 7])
        assert_close(found["residual_norm"] ** 2, 4 / 35, 1e-10)
    assert before == [Path(file).read_bytes() for file in files]


def test_a_failed_solve_keeps_the_old_file():
    Path("x.csv").write_text("old")
    done = run(
        "solve", save("a", [1e-300, 1e-300]), save("b", [1e300] * 2), "-o", "x.csv", status=1
    )
    assert "no file was written" in done.stderr and Path("x.csv").read_text() == "old"
