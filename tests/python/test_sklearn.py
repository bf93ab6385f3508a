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


def test_failed_target_raises():
    a, b = np.full((4, 1), 1e-300), np.full((4, 2), [1, 1e300])
    with pytest.raises(sketchfit.Error, match="member 1"):
        sketchfit.SketchfitRegressor(fit_intercept=False).fit(a, b)
