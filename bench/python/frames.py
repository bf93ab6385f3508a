"""Regression on a data frame as a careful user of NumPy writes it. A process that stands beside the
command imports only this."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np


def design_matrix(frame: Any, numbers: Sequence[str], levels: dict[str, list[str]]) -> Any:
    """An intercept, the numbers, and each category's levels but the first. `frame` is pandas's or
    Polars's."""
    width = 1 + len(numbers) + sum(len(names) - 1 for names in levels.values())
    matrix = np.zeros((len(frame), width), order="F")
    matrix[:, 0] = 1
    first = 1 + len(numbers)
    matrix[:, 1:first] = frame[list(numbers)].to_numpy()
    for name, names in levels.items():
        if hasattr(frame, "iloc"):
            codes = frame[name].astype("category").cat.set_categories(names).cat.codes.to_numpy()
        else:
            codes = frame[name].cast(str).replace_strict(names, range(len(names))).to_numpy()
        rows = np.flatnonzero(codes)
        matrix[rows, codes[rows].astype(int) + (first - 1)] = 1
        first += len(names) - 1
    return matrix


def problem_of(frame: Any, job: dict[str, Any]) -> tuple[Any, Any]:
    """The design and the targets, times the roots of any weights."""
    levels = {name: sorted(frame[name].unique()) for name in job["labels"]}
    a, y = design_matrix(frame, job["numbers"], levels), frame[job["targets"]].to_numpy()
    if not job["weights"]:
        return a, y.astype(float)
    roots = np.sqrt(frame[job["weights"]].to_numpy().astype(float))[:, None]
    return a * roots, y * roots


def summarise(a: Any, y: Any, x: Any, inverse: Any, robust: bool) -> Any:
    """The coefficients and their errors, classical or HC1, given the inverse of A^T A."""
    residuals, spare = y - a @ x, len(a) - len(x)
    if not robust:
        return np.array([x, np.sqrt(np.outer(inverse.diagonal(), (residuals**2).sum(0) / spare))])
    weighted = (a * column[:, None] for column in residuals.T)
    variances = [((inverse @ (rows.T @ rows)) * inverse).sum(1) for rows in weighted]
    return np.array([x, np.sqrt(np.transpose(variances) * len(a) / spare)])


def by_qr(frame: Any, job: dict[str, Any]) -> Any:
    a, y = problem_of(frame, job)
    count = a.shape[1]
    r: Any = np.linalg.qr(np.hstack([a, y]), mode="r")
    root = np.linalg.inv(r[:count, :count])
    return summarise(a, y, root @ r[:count, count:], root @ root.T, job["robust"])


def fit_file(path: str, job: dict[str, Any]) -> None:
    import polars

    print(json.dumps(by_qr(polars.read_csv(path).drop_nulls(), job).tolist()))


def predict(frame: Any, model: dict[str, Any]) -> Any:
    """The predictions, and with a covariance the ends of their intervals."""
    a = design_matrix(frame, model["numbers"], model["levels"])
    values = a @ model["x"]
    if "covariance" not in model:
        return values
    half = np.outer(np.sqrt(1 + ((a @ model["covariance"]) * a).sum(1)), model["widths"])
    return np.hstack([values, values - half, values + half])


def predict_file(model: str, path: str, output: str) -> None:
    import polars

    values = predict(polars.read_csv(path), json.loads(Path(model).read_text()))
    polars.DataFrame(values, orient="row").write_csv(output)
