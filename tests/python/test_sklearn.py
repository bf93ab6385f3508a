"""The scikit-learn regressor."""

import numpy as np
import pytest
import sketchfit
from problems import assert_close, random_array, random_problem

pytest.importorskip("sklearn", "1.6")
from sklearn.linear_model import LinearRegression, Ridge  # noqa: E402
from sklearn.utils.estimator_checks import check_estimator  # noqa: E402


@pytest.mark.parametrize("options", [{}, {"ridge": 0.01, "fit_intercept": False}])
def test_check_estimator(options):
    check_estimator(sketchfit.SketchfitRegressor(**options))


@pytest.mark.parametrize("targets", [(), (1,), (3,), (70,)])
@pytest.mark.parametrize("ridge", [0, 2.5])
def test_agrees_with_scikit_learn(targets, ridge):
    a, _, w = random_problem(80, 4)
    b = 3 + random_array((80, *targets))
    ours = sketchfit.SketchfitRegressor(ridge=ridge).fit(a, b, w)
    theirs = (Ridge(ridge) if ridge else LinearRegression()).fit(a, b, w)
    assert ours.coef_.shape == (*targets, 4) and ours.rank_ == 5
    assert_close(ours.coef_.ravel(), theirs.coef_.ravel())
    assert_close(np.ravel(ours.intercept_), np.ravel(theirs.intercept_))
    assert_close(ours.predict(a), theirs.predict(a).reshape(b.shape))


@pytest.mark.parametrize("targets", [(), (2,)])
@pytest.mark.parametrize("kind", ["dummies", "constant", "wide"])
def test_dependent_columns_leave_the_intercept_free(kind, targets):
    a, _, w = random_problem(30, 4)
    more = {
        "dummies": np.eye(3)[np.arange(30) % 3],
        "constant": np.full(30, 8),
        "wide": random_array((30, 60)),
    }
    a, b = np.c_[a, more[kind]], 100 + random_array((30, *targets))
    mean_a, mean_b = np.average(a, 0, w), np.average(b, 0, w)
    roots = np.diag(np.sqrt(w))
    slopes = np.linalg.lstsq(roots @ (a - mean_a), roots @ (b - mean_b), rcond=1e-10)[0]
    for form in np.asarray, pytest.importorskip("scipy.sparse").csr_matrix:
        ours = sketchfit.SketchfitRegressor().fit(form(a), b, w)
        np.testing.assert_allclose(ours.coef_, slopes.T, rtol=0, atol=1e-11)
        np.testing.assert_allclose(ours.intercept_, mean_b - mean_a @ slopes, rtol=1e-12)


def test_failed_target_raises():
    a, b = np.full((4, 1), 1e-300), np.full((4, 2), [1, 1e300])
    with pytest.raises(sketchfit.Error, match="member 1"):
        sketchfit.SketchfitRegressor(fit_intercept=False).fit(a, b)
