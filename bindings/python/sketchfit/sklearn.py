"""A scikit-learn regressor. It needs scikit-learn 1.6 or later."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ._errors import exception
from ._native import lib
from ._solve import lstsq

_FLOATS = [np.float64, np.float32]


class SketchfitRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Least squares, in place of `LinearRegression`, or of `Ridge` with `ridge` as its `alpha`.

    The parameters are those of `sketchfit.lstsq`. Fitting sets `coef_` and `intercept_` in
    scikit-learn's shapes, `rank_`, which counts the intercept, and `result_`, the whole `Fit`.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        ridge: float = 0.0,
        method: str = "exact",
        epsilon: float = 0.1,
        failure: float = 0.05,
        seed: int = 0,
        statistics: bool = False,
        device: str = "auto",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.ridge = ridge
        self.method = method
        self.epsilon = epsilon
        self.failure = failure
        self.seed = seed
        self.statistics = statistics
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "SketchfitRegressor":
        # The solver finds NaN in its one read, so X is not searched first.
        X, y = validate_data(
            self,
            X,
            y,
            accept_sparse="csr",
            dtype=_FLOATS,
            ensure_all_finite=False,
            multi_output=True,
            y_numeric=True,
        )
        options = {name: getattr(self, name) for name in SketchfitRegressor._get_param_names()}
        options["intercept"] = options.pop("fit_intercept")
        weights = _weights(sample_weight, X)
        fit = lstsq(X, y.astype(X.dtype, copy=False), weights, **options)
        if fit.members_failed:
            failure = next(code for code in fit.status if code > lib.SKF_RANK_DEFICIENT)
            raise exception(failure, fit.message, fit)
        self.result_ = fit
        self.rank_ = int(np.max(fit.rank))
        x = fit.x
        if self.fit_intercept and not self.ridge and 0 < self.rank_ < len(x):
            x = _free_intercept(x, X, weights, self.device)
        self.coef_ = (x[1:] if self.fit_intercept else x).T
        self.intercept_ = x[0] if self.fit_intercept else 0.0
        return self

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse=["csr", "csc"], dtype=_FLOATS, reset=False)
        return X @ self.coef_.T + self.intercept_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _free_intercept(x: Any, X: Any, weights: Any, device: str) -> Any:
    """From the shortest solution to scikit-learn's, whose length leaves the intercept out.

    They differ by a multiple of the null vector between two ways to fit a constant: the intercept
    alone, and the shortest.
    """
    unit = lstsq(X, np.ones(X.shape[0], X.dtype), weights, intercept=True, device=device).x
    if abs(unit[0]) < np.finfo(unit.dtype).tiny:  # a huge constant column took its place
        return x
    intercept = x[0] / unit[0]
    freed = x - np.multiply.outer(unit, intercept)
    freed[0] = intercept
    return freed


def _weights(given: Any, X: Any) -> Any:
    if given is None:
        return None
    if np.isscalar(given):
        given = np.full(X.shape[0], given)
    weights = check_array(given, dtype=X.dtype, ensure_2d=False, input_name="sample_weight")
    if weights.shape != X.shape[:1]:
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {X.shape[0]} rows")
    if not weights.any():
        raise ValueError("sample_weight must have an entry that is not zero")
    return weights
