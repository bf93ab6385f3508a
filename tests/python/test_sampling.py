"""Scores, designs, sketches, the planner and jobs."""

import gc
import math

import numpy as np
import pytest
import sketchfit
from problems import DTYPES, assert_close, lapack, random_problem, with_ones
from sketchfit import Group, Job


def exact_leverage(a):
    return np.sum(abs(np.linalg.qr(a * np.ones(1))[0]) ** 2, axis=1)


@pytest.mark.parametrize("dtype", DTYPES)
def test_leverage(dtype):
    a, _, _ = random_problem(300, 5, dtype=dtype)
    assert_close(sketchfit.leverage(a).astype(a.real.dtype), exact_leverage(a))


def test_score_options():
    a, b, w = random_problem(300, 4)
    found = sketchfit.scores(a, target=b, weights=w, intercept=True, block_rows=3)
    whole = exact_leverage(np.sqrt(w)[:, None] * np.c_[with_ones(a), b])
    assert_close(found.values, whole.reshape(100, 3).sum(1))
    assert (found.rank, found.residuals, found.kind) == (6, 1, "leverage")
    norms = sketchfit.scores(a, "norm", block_rows=3, stacked=True).values
    assert_close(norms, (a**2).sum(1).reshape(3, 100).sum(0))
    ratios = sketchfit.leverage(a, approximate=True, sketch_rows=200) / exact_leverage(a)
    assert 0.4 < ratios.min() < ratios.max() < 2.5 and ratios.std() > 1e-3
    with pytest.raises(ValueError, match="must divide"):
        sketchfit.leverage(a, block_rows=7)
    with pytest.raises(ValueError, match="must be a matrix"):
        sketchfit.leverage(b)


def test_sample_weights_and_solves():
    a, b, _ = random_problem(500, 3)
    drawn = sketchfit.sample(a, 80, "leverage", seed=4, replicates=3)
    assert list(drawn.starts) == [0, 80, 160, 240]
    assert np.allclose(drawn.weights, 3 / (80 * exact_leverage(a)[drawn.rows]), rtol=1e-9)
    rows, weights = drawn.rows.reshape(3, 80), drawn.weights.reshape(3, 80)
    fit = sketchfit.lstsq(a, b, rows=drawn)
    assert_close(fit.x, [lapack(a[r], b[r], w) for r, w in zip(rows, weights, strict=True)])
    basis = np.linalg.qr(a)[0][rows[2]]
    extremes = np.linalg.eigvalsh(basis.T * weights[2] @ basis)[[0, -1]]
    measured = sketchfit.measure_draws(a, drawn)
    assert_close([measured.smallest[2], measured.largest[2]], extremes)
    assert sketchfit.sample(a.astype("f"), 5).weights.dtype == np.float32


def test_schemes_and_splits():
    coins = sketchfit.draw(Group(50, scheme="bernoulli", outcomes=1000), replicates=4)
    assert len(coins.rows) == len(coins.weights) == coins.starts[-1]
    assert 130 < len(coins.rows) < 270 and np.allclose(coins.weights, 20)
    halves = sketchfit.draw(Group(10, outcomes=104, fixed=4))
    assert list(halves.rows[:4]) == [0, 1, 2, 3] and list(halves.group_starts) == [0, 4, 10]
    assert np.allclose(halves.weights, [1] * 4 + [100 / 6] * 6)
    levels = Group(levels=np.array([(2, 2), (8, 4)]))
    assert_close(sketchfit.expected_draws(levels), [1, 1] + [0.5] * 8)
    blocks = Group(scheme="every", blocks=[3, 0], block_rows=2, measure=[1, 5], mass=0.5)
    drawn = sketchfit.draw([blocks, Group(scheme="every", outcomes=1, first_row=9)])
    assert list(drawn.rows) == [6, 7, 0, 1, 9] and list(drawn.weights) == [0.5, 0.5, 2.5, 2.5, 1]


def test_distribution_keeps_its_own_scores():
    scores = np.arange(1.0, 101)
    expected = sketchfit.draw([Group(20, scores), Group(5, scores[::-1])], replicates=3)
    design = [
        Group(20, sketchfit.Distribution(scores)),
        Group(5, sketchfit.Distribution(scores[::-1])),
    ]
    scores[:] = 0
    sketchfit.release_memory()
    gc.collect()
    last = sketchfit.draw(design, first_replicate=2)
    assert np.array_equal(last.rows, expected.rows[50:])
    assert np.array_equal(last.weights, expected.weights[50:])


@pytest.mark.parametrize(
    "design, saying",
    [
        (Group(3), "needs `outcomes`"),
        (Group(3, [1, 0, 2]), "0"),
        (Group(3, [1, -1, 2]), "negative"),
        (Group(3, [1, 2], outcomes=3), "lengths"),
        (Group(3, [[1, 2]]), "vector"),
        (Group(3, "leverage", outcomes=3), "only a job"),
        (Group(3, scheme="bootstrap", outcomes=3), "'iid'"),
        (Group(2.5, outcomes=3), "count"),
        (Group(3, outcomes=9, fixed=1.5), "integer"),
        (Group(3, outcomes=9, fixed=1, levels=[(9, 3)]), "not both"),
        (Group(levels=[1, 2]), "pairs"),
        ([], "a design"),
    ],
)
def test_bad_design(design, saying):
    with pytest.raises(ValueError, match=saying):
        sketchfit.draw(design)


@pytest.mark.parametrize("kind", ["sparse", "gaussian", "sample"])
def test_sketch_is_one_linear_map(kind):
    a, b, _ = random_problem(120, 3, dtype=complex)
    options = {"rows": 40, "kind": kind, "seed": 2}
    matrix = sketchfit.sketch(np.eye(120), **options)
    assert 0.8 < np.sum(matrix**2) / 120 < 1.2
    assert_close(sketchfit.sketch(b, **options), matrix @ b)
    top = sketchfit.sketch(a[:50], total_rows=120, **options)
    assert_close(top + sketchfit.sketch(a[50:], first_row=50, **options), matrix @ a)


def test_plans():
    assert sketchfit.plan_sketch(32) == (632, 18)
    subspace = sketchfit.plan(dimension=20, variation=20)
    assert (subspace.practical, subspace.guaranteed) == (435, 32_000)
    sparse = sketchfit.plan("sparse", dimension=256, sparsity=10)
    assert sparse.practical == math.ceil(20 * (1 + math.log(25.6)))
    assert sketchfit.plan("levels", levels=[(256, 10)]).practical == sparse.practical
    low_rank = sketchfit.plan("lowrank", shape=(30, 30), rank=2)
    assert (low_rank.practical, low_rank.guaranteed) == (4 * 2 * 58, None) and low_rank.note
    with pytest.raises(ValueError, match="takes no sparsity"):
        sketchfit.plan(dimension=20, sparsity=3)

    a, _, _ = random_problem(400, 3)
    scores = exact_leverage(a)
    for uniform in sketchfit.plan(matrix=a), sketchfit.plan(dimension=3, profile=scores):
        assert_close(uniform.variation, 400 * scores.max())
        assert_close(uniform.best, scores / 3)
    (best,) = sketchfit.plan(matrix=a, design=[Group(scores=scores)])
    assert best.variation == pytest.approx(3)


def test_job_matches_its_draws():
    a, b, _ = random_problem(400, 3)
    job = Job(a, b, Group(60, "leverage"), replicates=20, seed=5, each=True, distortion=True)
    result = sketchfit.run(job)
    drawn = sketchfit.sample(a, 60, "leverage", replicates=20, seed=5)
    each = sketchfit.lstsq(a, b, rows=drawn).x
    assert_close(result.each, each)
    assert_close(result.x, each.mean(0))
    assert_close(result.deviations, each.std(0, ddof=1))
    assert_close([result.lower, result.upper], np.quantile(each, [0.025, 0.975], axis=0))
    assert_close(result.residual_norm, np.linalg.norm(a @ result.x - b))
    assert_close(result.distortion.smallest, sketchfit.measure_draws(a, drawn).smallest.min())
    assert (result.status, result.spread, result.used) == ("ok", "draws", 20)


def test_jobs_share_work_and_fail_alone():
    a, b, w = random_problem(200, 2)
    listed, spoilt = a.tolist(), np.where(np.arange(200) == 9, np.nan, b)
    bootstrap = Job(listed, b, Group(scheme="bootstrap"), replicates=50)
    parts = Job(a[:80], b[:80], Group(scheme="every"), parts=[(a[80:], b[80:], w[80:])])
    failing = Job(a, spoilt, Group(scheme="every"))
    first, second, stacked, failed = sketchfit.run([bootstrap, bootstrap, parts, failing])
    assert_close(first.x, lapack(a, b))
    assert first.spread == "data" and second.reads < first.reads
    assert_close(stacked.x, lapack(a, b, np.r_[np.ones(80), w[80:]]))
    assert (failed.status, failed.x) == ("non_finite", None)
    with pytest.raises(ValueError, match="not finite"):
        sketchfit.run(failing)
