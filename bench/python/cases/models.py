"""Surrogates: designs, fits with their errors and Sobol indices, and predictions."""

import json
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import polynomials
import sketchfit
from sklearn.linear_model import LarsCV, OrthogonalMatchingPursuitCV
from trial import Outcome, Trial

TOLERANCE = 1e-9
warnings.filterwarnings("ignore", category=RuntimeWarning, module=__name__)


def draw_space(trial: Trial, **terms: tuple[float, float]) -> sketchfit.Space:
    """The highest degree that stays within a drawn number of terms."""
    most = trial.size(**terms)
    inputs, degree = trial.between(1, min(20, math.isqrt(2 * most))), 1
    while math.comb(inputs + degree + 1, inputs) <= most and degree < 40:
        degree += 1
    return sketchfit.Space(["uniform:-1:1"] * inputs, degree)


def name_of(space: sketchfit.Space, points: Any, outputs: int) -> str:
    shape = f"{len(space.names)} inputs, degree {space.degree}, {space.terms} terms"
    return f"{shape}, {len(points)} points, {outputs} outputs"


def draw_study(trial: Trial, most_outputs: int) -> tuple[sketchfit.Space, Any, Any, Any]:
    """A space, and the points, weights and slightly noisy values to fit in it."""
    space = draw_space(trial, tiny=(3, 20), ragged=(20, 300), large=(100, 1200))
    ratio = trial.size(tiny=(4, 20), ragged=(3, 60), large=(3, 300))
    count = max(min(ratio * space.terms, 5 * 10**9 // space.terms**2), 3 * space.terms)
    points, weights = sketchfit.design(space, count=count, device=trial.device)
    outputs = trial.between(1, min(most_outputs, 5e6 / count)) if trial.chance(0.5) else 1
    values = polynomials.smooth(points, outputs) + trial.random.normal(0, 1e-3, (count, outputs))
    return (
        space,
        np.asarray(points, order=trial.order),
        weights,
        np.asarray(values, order=trial.order),
    )


def fit_in_python(trial: Trial) -> Outcome:
    space, points, weights, values = draw_study(trial, 1000)
    indices = space.indices
    wanted = polynomials.total_indices(points, values, weights, indices)
    return trial.race(
        name_of(space, points, values.shape[1]),
        lambda: (
            sketchfit.surrogate(
                points, values, space, weights=weights, device=trial.device
            ).sobol_total
        ),
        {"NumPy lstsq": lambda: polynomials.total_indices(points, values, weights, indices)},
        lambda found: np.abs(found - wanted).max(),
        TOLERANCE,
    )


def fit_by_command(trial: Trial) -> Outcome:
    space, points, weights, values = draw_study(trial, 12)
    targets = [f"y{k}" for k in range(values.shape[1])]
    header = ",".join([*space.names, "weight", *targets])
    table = np.column_stack([points, weights, values])
    np.savetxt(trial.folder / "runs.csv", table, "%.17g", ",", header=header, comments="")
    np.save(trial.folder / "indices.npy", space.indices)
    words = [f"--input={name}=uniform:-1:1" for name in space.names]
    words += [f"--degree={space.degree}", "--target=y*", "--weights=weight", "--json"]
    wanted = polynomials.total_indices(points, values, weights, space.indices)
    script = f"import sys; sys.path.append({str(Path(polynomials.__file__).parent)!r})\n"
    script += "import polynomials; polynomials.fit_file('runs.csv', 'indices.npy')"

    def error(printed: str) -> Any:
        found = json.loads(printed)
        if isinstance(found, dict):
            found = [list(of["sobol_total"].values()) for of in found["outputs"].values()]
        return np.abs(found - wanted).max()

    return trial.race(
        name_of(space, points, len(targets)),
        lambda: trial.command("surrogate", "runs.csv", *words),
        {"NumPy lstsq": lambda: trial.script(script)},
        error,
        TOLERANCE,
    )


def sparse_fit(trial: Trial) -> Outcome:
    """A few terms, with or without noise. An answer is accurate if it is as near as the noise."""
    space = draw_space(trial, tiny=(30, 80), ragged=(100, 800), large=(800, 4000))
    indices, random = space.indices, trial.random
    used = min(trial.size(tiny=(2, 4), ragged=(4, 20), large=(10, 50)), len(indices) // 4 + 1)
    count = trial.between(20 * used, 30 * used)
    if trial.chance(0.25):
        count = max(count, min(20 * len(indices), 3 * 10**6 // len(indices)))
    truth = np.zeros(len(indices))
    truth[random.choice(len(indices), used, replace=False)] = 1 + random.random(used)
    points = random.uniform(-1, 1, (count, indices.shape[1]))
    if len(space.names) < 4:
        points = np.cos(np.pi * random.random(points.shape))
    noise = trial.choose([0, 1e-3, 0.05])
    values = polynomials.design_matrix(np, points, indices) @ truth + random.normal(0, noise, count)
    places = {tuple(row): place for place, row in enumerate(indices.tolist())}

    def by_scikit_learn(solver: Any) -> Any:
        solver.fit(polynomials.design_matrix(np, points, indices)[:, 1:], values)
        return np.r_[solver.intercept_, solver.coef_]

    def error(found: Any) -> Any:
        if isinstance(found, sketchfit.Surrogate):
            model, found = found, np.zeros(len(indices))
            found[[places[tuple(row)] for row in model.indices.tolist()]] = model.coefficients
        return np.linalg.norm(found - truth)

    most = min(count // 3, len(indices) - 1)
    with warnings.catch_warnings(action="ignore"):
        return trial.race(
            f"{name_of(space, points, 1)}, {used} used, noise {noise}",
            lambda: sketchfit.surrogate(points, values, space, sparse=True, device=trial.device),
            {
                "OMP with CV": lambda: by_scikit_learn(OrthogonalMatchingPursuitCV(max_iter=most)),
                "LARS with CV": lambda: by_scikit_learn(LarsCV(max_iter=most)),
            },
            error,
            TOLERANCE + 2 * noise,
        )


def degree_choice(trial: Trial) -> Outcome:
    """An answer is accurate if, at fresh points, it is within twice the peer's error, and
    what sixteen needless terms take from the noise: near ties between degrees fall either way."""
    inputs = trial.size(tiny=(1, 2), ragged=(1, 6), large=(3, 8))
    count = trial.size(tiny=(30, 100), ragged=(200, 1500), large=(1500, 3000))
    points, fresh = (trial.random.uniform(-1, 1, (rows, inputs)) for rows in (count, 500))
    noise, laws = trial.choose([1e-6, 1e-4, 1e-2]), ["uniform:-1:1"] * inputs
    values = polynomials.smooth(points, 1)[:, 0] + trial.random.normal(0, noise, count)

    def by_numpy() -> Any:
        """Stops after two degrees that do not lower the leave-one-out error."""
        best, least, degree, failures = None, np.inf, 0, 0
        while failures < 2 and math.comb(inputs + degree + 1, inputs) < count:
            degree += 1
            indices = sketchfit.Space(laws, degree).indices
            q, r = np.linalg.qr(polynomials.design_matrix(np, points, indices))
            projected, failures = values @ q, failures + 1
            error = float(np.linalg.norm((values - q @ projected) / (1 - (q * q).sum(1))))
            if error < least:
                best, least, failures = (indices, np.linalg.solve(r, projected)), error, 0
        return best

    def error(found: Any) -> Any:
        if isinstance(found, sketchfit.Surrogate):
            found = found.indices, found.coefficients
        predicted = polynomials.design_matrix(np, fresh, found[0]) @ found[1]
        return np.linalg.norm(predicted - polynomials.smooth(fresh, 1)[:, 0]) / math.sqrt(
            len(fresh)
        )

    outcome = trial.race(
        f"{inputs} inputs, {count} points, noise {noise}",
        lambda: sketchfit.surrogate(points, values, laws, "auto", device=trial.device),
        {"NumPy QR": by_numpy},
        error,
        0,
    )
    outcome.tolerance = 2 * outcome.peers[0].error + noise * math.sqrt(16 / count)
    return outcome


def draw_count(trial: Trial, space: sketchfit.Space) -> int:
    entries = trial.size(tiny=(10, 1e3), ragged=(1e4, 1e6), large=(2e6, 1e7))
    return max(entries // space.terms, 1)


def prediction(trial: Trial) -> Outcome:
    space, points, weights, values = draw_study(trial, 200)
    model = sketchfit.surrogate(points, values, space, weights=weights, device=trial.device)
    indices, x = model.indices, model.coefficients
    fresh = trial.random.uniform(-1, 1, (draw_count(trial, space), points.shape[1]))
    fresh = np.asarray(fresh, order=trial.order)
    wanted = polynomials.design_matrix(np, fresh, indices) @ x
    return trial.race(
        name_of(space, fresh, x.shape[1]),
        lambda: model.predict(fresh, device=trial.device),
        {"NumPy": lambda: polynomials.design_matrix(np, fresh, indices) @ x},
        lambda found: np.abs(found - wanted).max() / np.abs(wanted).max(),
        TOLERANCE,
    )


def design(trial: Trial) -> Outcome:
    """The weights must be those of the points, and their mean 1 but for chance."""
    space = draw_space(trial, tiny=(3, 20), ragged=(20, 300), large=(100, 1200))
    indices, count = space.indices, max(draw_count(trial, space), 3 * space.terms)

    def error(found: Any) -> Any:
        points, weights = found
        shares = weights / weights.mean()
        wanted = 1 / (polynomials.design_matrix(np, points, indices) ** 2).mean(1)
        biased = abs(wanted.mean() - 1) > 6 * max(wanted.std(), 0.5) / math.sqrt(count)
        return np.abs(shares - wanted / wanted.mean()).max() + biased

    return trial.race(
        name_of(space, range(count), 0).removesuffix(", 0 outputs"),
        lambda: sketchfit.design(space, count=count, device=trial.device),
        {"NumPy": lambda: polynomials.christoffel_design(trial.random, indices, count)},
        error,
        TOLERANCE,
    )


FEATURES = {
    "surrogate's design, Python": design,
    "surrogate fit, Python": fit_in_python,
    "surrogate fit, command": fit_by_command,
    "sparse surrogate, Python": sparse_fit,
    "surrogate's degree, Python": degree_choice,
    "surrogate's prediction, Python": prediction,
}
