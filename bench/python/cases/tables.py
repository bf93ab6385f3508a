"""Regression on tables, and the scikit-learn regressor."""

import gzip
import json
from pathlib import Path
from typing import Any

import frames
import numpy as np
import pandas
import polars
import scipy.stats
import sketchfit
import statsmodels.api
from sketchfit.sklearn import SketchfitRegressor
from sklearn.linear_model import LinearRegression, Ridge
from trial import Outcome, Trial

TOLERANCE = 1e-8
MOST_WORK = 1e10  # rows times terms squared, which keeps the peers to a second or so


def distance(found: Any, wanted: Any) -> Any:
    return np.abs(np.reshape(found, wanted.shape) - wanted).max() / np.abs(wanted).max()


class Table:
    """A Polars frame, what to fit in it, and the answer from the normal equations, which is
    accurate since the columns are independent."""

    def __init__(self, trial: Trial) -> None:
        numbers = trial.size(tiny=(1, 8), ragged=(2, 150), large=(3, 800))
        most_levels = {"tiny": 4, "ragged": 60, "large": 600}[trial.scale]
        counts = [trial.between(2, most_levels) for _ in range(trial.choose([0, 0, 1, 2, 3]))]
        terms = 1 + numbers + sum(counts)
        cells = trial.size(tiny=(100, 3e3), ragged=(2e4, 4e5), large=(1e6, 4e6))
        rows = max(min(cells // numbers, int(MOST_WORK / terms**2), 10**7 // terms), 5 * terms)
        self.job: dict[str, Any] = {
            "numbers": [f"x{j}" for j in range(numbers)],
            "labels": [f"g{j}" for j in range(len(counts))],
            "targets": [f"y{j}" for j in range(trial.choose([1, 1, 1, 2, 5]))],
            "weights": "w" if trial.chance(0.25) else None,
            "robust": trial.chance(0.25),
        }
        self.frame = polars.DataFrame(self.draw_columns(trial, rows, counts))
        self.a, self.y = frames.problem_of(self.frame, self.job)
        self.inverse = np.linalg.inv(self.a.T @ self.a)
        x = self.inverse @ (self.a.T @ self.y)
        x += self.inverse @ (self.a.T @ (self.y - self.a @ x))
        self.answer = frames.summarise(self.a, self.y, x, self.inverse, self.job["robust"])
        self.words = [f"{rows} x {numbers}", f"{len(self.job['targets'])} targets"]
        self.words += [f"levels {counts}"] * bool(counts)
        self.words += [name for name in ("weights", "robust") if self.job[name]]

    def draw_columns(self, trial: Trial, rows: int, counts: list[int]) -> dict[str, Any]:
        random, job = trial.random, self.job
        values = random.normal(trial.choose([0, 3]), 1, (len(job["numbers"]), rows))
        columns = dict(zip(job["numbers"], values, strict=True))
        signal = random.normal(size=len(values)) @ values
        for name, count in zip(job["labels"], counts, strict=True):
            codes = random.permutation(rows) % count
            spelling = trial.choose(["site_{}", "Town {}, North"])
            columns[name] = polars.Series([spelling.format(i) for i in range(count)])[codes]
            signal += random.normal(size=count)[codes]
        columns |= {name: signal + random.normal(size=rows) for name in job["targets"]}
        if job["weights"]:
            columns["w"] = random.uniform(1, 3, rows)
        if digits := trial.choose([0, 2, 6, 6]):
            for name in columns.keys() - job["labels"]:
                columns[name] = columns[name].round(digits)
        return columns

    def write(self, trial: Trial) -> str:
        style = trial.choose(["necessary", "necessary", "non_numeric", "always"])
        text = self.frame.write_csv(quote_style=style).encode()
        name = "t.csv.gz" if trial.chance(0.2) else "t.csv"
        (trial.folder / name).write_bytes(gzip.compress(text, 1) if "gz" in name else text)
        self.words += [f"{len(text) / 1e6:.2g} MB {name}", f"quotes {style}"]
        return name

    def in_memory(self, trial: Trial) -> Any:
        library = trial.choose(["pandas", "Polars"])
        self.words.append(library)
        if library == "Polars":
            return self.frame
        return pandas.DataFrame({column.name: column.to_numpy() for column in self.frame})

    def fit(self, trial: Trial, frame: Any, robust: bool) -> sketchfit.Regression:
        targets, weights = self.job["targets"], self.job["weights"]
        return sketchfit.fit(frame, targets, weights=weights, robust=robust, device=trial.device)

    def error(self, found: Any) -> Any:
        """Of the coefficients and their standard errors, as arrays or by sketchfit's keys."""
        if isinstance(found, dict):
            parts = [found["coefficients"], found["standard_errors"]]
            several = len(self.job["targets"]) > 1
            by_target = [part.values() if several else [part] for part in parts]
            found = [np.transpose([list(of.values()) for of in part]) for part in by_target]
        return max(map(distance, found, self.answer))

    def model(self, intervals: bool) -> dict[str, Any]:
        """What frames.predict needs."""
        levels = {name: sorted(self.frame[name].unique()) for name in self.job["labels"]}
        model = {"numbers": self.job["numbers"], "levels": levels, "x": self.answer[0]}
        if intervals:
            self.words.append("intervals")
            spare = len(self.a) - len(self.inverse)
            deviations = np.linalg.norm(self.y - self.a @ model["x"], axis=0) / np.sqrt(spare)
            model["widths"] = deviations * scipy.stats.t.ppf(0.975, spare)
            model["covariance"] = self.inverse
        return model

    def __str__(self) -> str:
        return ", ".join(self.words)


def peer_process(trial: Trial, call: str) -> str:
    folder = str(Path(frames.__file__).parent)
    return trial.script(f"import sys; sys.path.append({folder!r}); import frames; frames.{call}")


def fit_by_command(trial: Trial) -> Outcome:
    table = Table(trial)
    name, job = table.write(trial), table.job
    words = ["--target", ",".join(job["targets"]), "--json"]
    words += ["--weights", "w"] * bool(job["weights"]) + ["--robust"] * job["robust"]
    return trial.race(
        str(table),
        lambda: trial.command("fit", name, *words),
        {"Polars + NumPy QR": lambda: peer_process(trial, f"fit_file({name!r}, {job!r})")},
        lambda printed: table.error(json.loads(printed)),
        TOLERANCE,
    )


def fit_in_python(trial: Trial) -> Outcome:
    table = Table(trial)
    frame, job = table.in_memory(trial), table.job

    def by_statsmodels() -> Any:
        a, y = frames.problem_of(frame, job)
        fit = statsmodels.api.OLS(y, a).fit("qr", "HC1" if job["robust"] else "nonrobust")
        return fit.params, fit.bse

    peers = {"NumPy QR": lambda: frames.by_qr(frame, job)}
    if len(job["targets"]) == 1 and trial.scale != "large":
        peers["statsmodels"] = by_statsmodels
    return trial.race(
        str(table),
        lambda: vars(table.fit(trial, frame, job["robust"])),
        peers,
        table.error,
        TOLERANCE,
    )


def table_to_predict(trial: Trial) -> tuple[Table, sketchfit.Regression, dict[str, Any], Any]:
    """Also the fit, the peer's model and the predictions."""
    table = Table(trial)
    fit, model = table.fit(trial, table.frame, False), table.model(trial.chance(0.4))
    table.frame = table.frame.with_columns(w=1.0)
    return table, fit, model, frames.predict(table.frame, model)


def predict_by_command(trial: Trial) -> Outcome:
    table, fit, model, wanted = table_to_predict(trial)
    name, words = table.write(trial), ["--interval"] * ("covariance" in model)
    fit.save(trial.folder / "ours.json")
    (trial.folder / "theirs.json").write_text(json.dumps(model, default=np.ndarray.tolist))
    call = f"predict_file('theirs.json', {name!r}, 'out.csv')"
    return trial.race(
        str(table),
        lambda: trial.command("predict", "ours.json", name, "-o", "out.csv", *words),
        {"Polars + NumPy": lambda: peer_process(trial, call)},
        lambda _: distance(polars.read_csv(trial.folder / "out.csv").to_numpy(), wanted),
        TOLERANCE,
    )


def predict_in_python(trial: Trial) -> Outcome:
    table, fit, model, wanted = table_to_predict(trial)
    frame, interval = table.in_memory(trial), "prediction" if "covariance" in model else None
    return trial.race(
        str(table),
        lambda: fit.predict(frame, interval=interval),
        {"NumPy": lambda: frames.predict(frame, model)},
        lambda found: distance(
            np.column_stack(found) if type(found) is not np.ndarray else found, wanted
        ),
        TOLERANCE,
    )


def regressor(trial: Trial) -> Outcome:
    cols = trial.size(tiny=(1, 12), ragged=(3, 200), large=(2, 600))
    entries = trial.size(tiny=(20, 2e3), ragged=(1e4, 1e6), large=(2e6, 1e7))
    rows, targets = max(entries // cols, 3 * cols + 3), trial.choose([1, 1, 4])
    a = trial.normal(rows, cols, dtype=trial.real)
    y = (a.sum(1, keepdims=True) + trial.normal(rows, targets, dtype=trial.real)).squeeze()
    weights = trial.random.uniform(1, 3, rows) if trial.chance(0.3) else None
    ridge = trial.choose([0.0, 0.0, 1.0])
    peer = Ridge(ridge) if ridge else LinearRegression()
    ours = SketchfitRegressor(ridge=ridge, device=trial.device)

    def gradient(fitted: Any) -> Any:
        x, scale = fitted.coef_.T.astype(float), 1 if weights is None else weights
        left = (y - a @ x - fitted.intercept_).T * scale @ a - ridge * x.T
        return np.linalg.norm(left) / np.linalg.norm(y.T * scale @ a)

    return trial.race(
        f"{rows} x {cols} {trial.real} {trial.order}, {targets} targets, ridge {ridge}"
        + ", weights" * (weights is not None),
        lambda: ours.fit(a, y, weights),
        {type(peer).__name__: lambda: peer.fit(a, y, weights)},
        gradient,
        1000 * trial.eps,
    )


FEATURES = {
    "regression, command": fit_by_command,
    "regression, Python": fit_in_python,
    "regression's prediction, command": predict_by_command,
    "regression's prediction, Python": predict_in_python,
    "scikit-learn regressor, Python": regressor,
}
