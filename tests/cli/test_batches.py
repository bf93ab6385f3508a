"""`solve` on batches and shared designs, member by member against LAPACK."""

import os

import numpy as np
import pytest
from program import (
    assert_close,
    lapack,
    random_problem,
    refused,
    run,
    save,
    solve,
    standard_errors,
)


@pytest.mark.parametrize("orders", ["CCC", "FCF", "CFC"])
def test_batch(orders):
    a, b, w = random_problem(11, 3, 20)
    found = solve(a.copy(orders[0]), b.copy(orders[1]), "--check", weights=w.copy(orders[2]))
    x = np.array(list(map(lapack, a, b, w)))
    assert_close(found["x"], x)
    residuals = b - np.einsum("pij,pj->pi", a, x)
    assert_close(found["residual_norm"], np.sqrt((w * residuals**2).sum(1)))
    assert found["status"] == ["ok"] * 20 and found["rank"] == [3] * 20
    assert (found["rows"], found["cols"], len(found["condition"])) == (11, 3, 20)
    assert found["check_difference"] < 1e-12
    assert {"error_estimate", "reads", "method", "device", "seconds"} <= found.keys()


@pytest.mark.parametrize("order", "CF")
def test_intercept_and_statistics(order):
    a, b, w = random_problem(11, 2, 4)
    found = solve(a.copy(order), b, "--intercept", "--statistics", weights=w[0])
    a = np.concatenate([np.ones((4, 11, 1)), a], axis=2)
    assert_close(found["x"], [lapack(*member, w[0]) for member in zip(a, b)])
    assert_close(found["standard_errors"], [standard_errors(*member, w[0]) for member in zip(a, b)])


def test_several_right_hand_sides_and_ridge():
    a, b = random_problem(9, 3, 4)[0], random_problem(9, 2, 4)[0] * (1 + 2j)
    found = solve(a, b, "--ridge", 2)
    expected = [lapack(*member, ridge=2) for member in zip(a, b)]
    assert_close(np.array(found["x"]) @ [1, 1j], expected)
    assert np.shape(found["residual_norm"]) == (4, 2)
    refused("solve", "a.npy", "b.npy", "-o", "x.csv", saying="only .npy")


@pytest.mark.parametrize("members", [4, 70])
@pytest.mark.parametrize("own_weights", [False, True])
def test_shared_design(members, own_weights):
    a, b, w = random_problem(12, 3, members)
    w = w if own_weights else np.tile(w[0], (members, 1))
    found = solve(a[0], b.T, "--intercept", "--check", weights=w.T.copy() if own_weights else w[0])
    a = np.column_stack([np.ones(12), a[0]])
    x = np.array([lapack(a, *member) for member in zip(b, w)]).T
    assert_close(found["x"], x)
    assert_close(found["residual_norm"], np.sqrt((w.T * (b.T - a @ x) ** 2).sum(0)), 1e-8)
    assert found["status"] == ["ok"] * members and found["rank"] == [4] * members


@pytest.mark.parametrize("shared", [False, True])
def test_a_member_fails_alone(shared):
    a, b, _ = random_problem(6, 2, 3)
    a[:] = a[0]
    expected = np.array(list(map(lapack, a, b)))
    b[1, 4] = expected[1] = np.nan
    given = (a[0], b.T) if shared else (a, b)
    found = solve(*given, "-o", "x.npy", status=1)
    assert found["status"] == ["ok", "non_finite", "ok"] and found["residual_norm"][1] is None
    assert_close(np.load("x.npy"), expected.T if shared else expected)
    done = run("solve", "a.npy", "b.npy", status=1)
    assert "Failed members: 1\n" in done.stdout
    place = "[4, 1]" if shared else "[1, 4]"
    assert done.stderr.startswith(f"sketchfit: 1 of 3 members failed: b.npy: entry {place} is NaN")


def test_a_fault_in_a_member_of_a_is_told_once():
    a, b, _ = random_problem(6, 2, 3)
    a[2, 4, 1] = np.inf
    told = run("solve", save("a", a), save("b", b), status=1).stderr
    assert told == "sketchfit: 1 of 3 members failed, first member 2: A[4, 1] is not finite\n"


def test_a_batch_takes_no_count():
    a, b, w = random_problem(60, 2, 3)
    forced = "--method=sample", "--count=50"
    refused("solve", save("a", a), save("b", b), *forced, saying="takes no --count")
    shared = "solve", save("a", a[0]), save("b", b.T)
    refused(*shared, "--weights", save("w", w.T), *forced, saying="takes no --count")
    assert solve(a[0], b.T, forced[0], weights=w.T)["method"] == "exact"
    assert solve(a[0], b.T, *forced)["count"] == 50
    b[1, 5] = np.nan
    refused("solve", "a.npy", save("b", b.T), *forced, saying="[5, 1] is NaN")


def test_bad_batches():
    a, b, w = random_problem(6, 2, 3)
    refused("solve", save("a", a), save("b", b.T), saying=["(3, 6, 2)", "(6, 3)", "(batch, m)"])
    given = "solve", "a.npy", save("b", b)
    refused(*given, "--weights", save("w", w.T), saying="weights must be")
    refused(*given, "--weights", save("w", w * [[1], [1], [-1]]), saying="[2, 0] is negative")
    refused(*given, "--intercept", "--ridge", 1, saying="column of ones")
    shared = "solve", save("shared", a[0] * [1, np.inf]), save("sides", b.T)
    refused(*shared, saying="shared.npy: entry [0, 1] is infinite")
    solve(a * np.nan, b, "-o", "x.npy", status=1)
    assert not os.path.exists("x.npy")


def test_each_member_has_its_own_rank():
    a = [[[1, i] for i in range(4)], [[1, 2]] * 4, [[0, 0]] * 4]
    found = solve(a, [[1, 2, 2, 5]] * 3)
    assert found["rank"] == [2, 1, 0]
    assert found["status"] == ["ok", "rank_deficient", "rank_deficient"]
    assert_close(found["x"], [[0.7, 1.2], [0.5, 1], [0, 0]])
    assert_close(np.square(found["residual_norm"]), [1.8, 9, 34])


def test_members_that_are_not_shortest_are_counted():
    """In member 1, the shortest x rests on two large columns that are nearly equal."""
    a, b, _ = random_problem(12, 3, 4)
    a[0, :, 2] = a[0, :, 0]
    assert "members_not_shortest" not in solve(a, b)
    u, v = random_problem(12, 3)[0].T[:2]
    a[1] = np.c_[1e20 * u, 1e20 * (u + 1e-12 * v), v]
    b[3, 0] = np.nan
    found = solve(a, b, status=1)
    assert (found["members_deficient"], found["members_not_shortest"]) == (2, 1)
    assert "members not shortest  1\n" in run("solve", "a.npy", "b.npy", status=1).stdout
    assert solve(a[1], b[:3].T)["members_not_shortest"] == 3


def test_very_many_members():
    p = np.arange(50000 if os.environ.get("SKETCHFIT_SANITIZE") else 1000000)
    t = np.arange(8) + np.arange(7)[:, None] / 8
    a = (t[..., None] ** [0, 1, 2])[p % 7]
    x = np.column_stack([p * 0 + 1, p % 5, p * 0 - 2])
    b = np.einsum("pij,pj->pi", a, x) + [-1, 3, -3, 1, 0, 0, 0, 0]
    found = solve(a, b, "-o", "x.npy")
    assert_close(np.load("x.npy"), x, 1e-11)
    assert_close(found["residual_norm"], np.full(len(p), 20**0.5), 1e-10)
    assert len(run("solve", "a.npy", "b.npy").stdout.splitlines()) < 30
    os.remove("a.npy")
