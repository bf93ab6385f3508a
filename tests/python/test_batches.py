"""Batches, in all their forms."""

import numpy as np
import pytest
import sketchfit
from problems import DTYPES, assert_close, lapack, random_array, random_problem, with_ones


def names(fit):
    return [sketchfit.STATUSES[code] for code in fit.status]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("order", "CF")
def test_stacked(dtype, order):
    a, b, w = (array.copy(order) for array in random_problem(9, 20, 3, dtype=dtype))
    fit = sketchfit.lstsq(a, b, w, check=True)
    assert_close(fit.x, list(map(lapack, a, b, w)))
    assert names(fit) == ["ok"] * 9 and list(fit.rank) == [3] * 9
    residuals = np.sqrt(w) * (b - np.einsum("pij,pj->pi", a, fit.x))
    assert_close(np.linalg.norm(residuals, axis=1), fit.residual_norm)
    assert (fit.members, fit.members_failed, fit.rows, fit.cols) == (9, 0, 20, 3)


def test_every_output_and_option():
    a, _, w = random_problem(4, 12, 3)
    b, ridges = random_array((4, 12, 2)), [0, 1, 2, 3]
    fit = sketchfit.lstsq(a, b, w[0], ridges, factor=True, statistics=True)
    assert_close(fit.x, [lapack(a[p], b[p], w[0], ridges[p]) for p in range(4)])
    assert_close(fit.r[2].T @ fit.r[2], a[2].T * w[0] @ a[2] + 2 * np.eye(3))
    alone = sketchfit.lstsq(a[0], b[0], w[0], statistics=True)
    assert_close(fit.standard_errors[0], alone.standard_errors)
    assert_close(fit.residual_norm[0], alone.residual_norm)
    assert_close(sketchfit.lstsq(a, b, intercept=True).x, list(map(lapack, with_ones(a), b)))
    assert_close(sketchfit.lstsq(a, b, ridge=np.float32(2)).x[2], lapack(a[2], b[2], ridge=2))


def test_strided_and_broadcast_members():
    a, b, _ = random_problem(6, 20, 6)
    for view in a[::2, ::2, ::2], a[::-2, 10:, :3], np.broadcast_to(a[0, :10], (3, 10, 6)):
        assert_close(sketchfit.lstsq(view, b[:3, :10]).x, list(map(lapack, view, b[:3, :10])))
    assert sketchfit.lstsq(a[:0], b[:0]).x.shape == (0, 6)


@pytest.mark.parametrize("members", [3, 100])
def test_shared_design(members):
    a, _, w = random_problem(30, 4)
    b = random_array((30, members))
    fit = sketchfit.lstsq(a, b, w, statistics=True)
    assert_close(fit.x, lapack(a, b, w))
    assert_close(fit.residual_norm, np.sqrt(w @ (b - a @ fit.x) ** 2))
    assert_close(
        fit.standard_errors[:, 2], sketchfit.lstsq(a, b[:, 2], w, statistics=True).standard_errors
    )
    assert names(fit) == ["ok"] * members and list(fit.rank) == [4] * members
    masks = b > -1
    own = sketchfit.lstsq(a, b, masks, intercept=True)
    assert_close(own.x.T, [lapack(with_ones(a), b[:, p], masks[:, p]) for p in range(members)])

    b[7, 1] = np.nan
    fit = sketchfit.lstsq(a, b, w)
    assert names(fit)[:3] == ["ok", "non_finite", "ok"] and fit.members_failed == 1
    assert_close(fit.x[:, 2], lapack(a, b[:, 2], w))
    with pytest.raises(ValueError, match="negative|weights"):
        sketchfit.lstsq(a, b[:, 2:], -w)
    a[5, 2] = np.inf
    with pytest.raises(ValueError, match=r"a\[5, 2\] is inf"):
        sketchfit.lstsq(a, b)


def test_members_fail_alone():
    a, b, w = random_problem(4, 10, 2)
    a[1, 3, 0], w[2, 0], a[3, :, 1] = np.nan, -1, 0
    fit = sketchfit.lstsq(a, b, w)
    assert names(fit) == ["ok", "non_finite", "invalid_argument", "rank_deficient"]
    assert (fit.members_failed, fit.members_deficient) == (2, 1) and "member 1" in fit.message
    assert np.isnan(fit.x[1:3]).all()
    assert_close(fit.x[::3], list(map(lapack, a[::3], b[::3], w[::3])))


def test_lists_and_groups_of_rows():
    a, b, w = random_problem(60, 3)
    rows = np.random.default_rng(0).integers(60, size=(5, 20), dtype=np.int32)
    assert_close(sketchfit.lstsq(a, b, w, rows=rows).x, [lapack(a[r], b[r], w[r]) for r in rows])
    rows[1, 4] = 60
    assert names(sketchfit.lstsq(a, b, rows=rows))[:3] == ["ok", "invalid_argument", "ok"]
    fit = sketchfit.lstsq_groups(a, b, [5, 15, 60], intercept=True)
    assert_close(fit.x, [lapack(with_ones(a)[r], b[r]) for r in (slice(5, 15), slice(15, 60))])
    assert names(sketchfit.lstsq_groups(a, b, [0, 30, 61])) == ["ok", "invalid_argument"]


def test_ragged():
    a, b, w = zip(*(random_problem(*shape) for shape in [(9, 2), (30, 5), (3, 4)]), strict=True)
    a = [a[0].tolist(), a[1].copy("F"), a[2]]
    fit = sketchfit.lstsq_ragged(a, b, w, statistics=True, factor=True)
    for p in range(3):
        assert_close(fit.x[p], lapack(a[p], b[p], w[p]))
    assert fit.r[0].shape == (2, 2) and fit.standard_errors[1].shape == (5,)
    with pytest.raises(ValueError, match=r"b\[1\] is \(3,\)"):
        sketchfit.lstsq_ragged(a[:2], b[::2])


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("sides", [(), (2,)])
def test_ragged_arrays_give_the_same_whether_or_not_they_need_converting(dtype, sides):
    random = np.random.default_rng(0)
    shapes = [(9, 2), (30, 5), (3, 4), (1, 1), (6, 1)]
    a = [random.normal(size=s).astype(dtype).copy("CF"[p % 2]) for p, s in enumerate(shapes)]
    b = [random.normal(size=(m, *sides)).astype(dtype).copy("F") for m, _ in shapes]
    w = [random.uniform(1, 2, m).astype(a[0].real.dtype) for m, _ in shapes]
    backwards = [own[::-1].copy()[::-1] for own in a]
    plain, converted = (sketchfit.lstsq_ragged(own, b, w) for own in (a, backwards))
    assert all(map(np.array_equal, plain.x, converted.x))
    assert np.allclose(plain.x[1], lapack(a[1], b[1], w[1]), atol=1e-5)
    with pytest.raises(ValueError, match=r"weights\[1\] is \(3,\)"):
        sketchfit.lstsq_ragged(a[:2], b[:2], w[:3:2])


@pytest.mark.parametrize(
    "change, saying",
    [
        ({"b": np.ones((3, 9))}, "shapes do not match"),
        ({"weights": np.ones(3)}, "shapes do not match"),
        ({"weights": -np.ones(8)}, r"weights\[0\] is -1"),
        ({"ridge": [1, 2]}, r"\(3,\)"),
        ({"ridge": -1}, "ridge"),
        ({"ridge": 1, "intercept": True}, "both"),
        ({"count": 5}, "no `count`"),
        ({"rows": [[0, 1]]}, "with `rows`"),
        ({"a": np.ones((8, 2)), "b": np.ones(8), "rows": [[0.5]]}, "integers"),
    ],
)
def test_bad_input(change, saying):
    a, b, _ = random_problem(3, 8, 2)
    with pytest.raises(ValueError, match=saying):
        sketchfit.lstsq(**{"a": a, "b": b} | change)
