"""Scores, sketches, draws, jobs, and the solves that rest on them."""

import json
import math
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
import sketchfit
from trial import Entry, Outcome, Trial

from cases.batches import adjoint, stacked_peers

# For the peers of commands.
LEVERAGE_SCRIPT = """import numpy as np
a = np.load("a.npy")
scores = (abs(np.linalg.qr(a)[0]) ** 2).sum(axis=1, dtype=float)
"""


def tall_shape(trial: Trial, shrinkage: int = 4) -> tuple[int, int]:
    cols = trial.size(tiny=(1, 12), ragged=(3, 100), large=(4, 400))
    entries = trial.size(tiny=(50, 5e3), ragged=(2e4, 5e5), large=(1e6, 4e6))
    return max(entries // cols, shrinkage * cols), cols


def tall_matrix(trial: Trial, shrinkage: int = 4) -> tuple[Any, str]:
    """Its rows differ in size, so that scores matter."""
    rows, cols = tall_shape(trial, shrinkage)
    a = trial.normal(rows, cols)
    a *= trial.random.lognormal(0, 0.5, (rows, 1)).astype(trial.real)
    return a, f"{rows} x {cols} {trial.dtype} {trial.order}"


def row_squares(a: Any) -> Any:
    return np.einsum("ij,ij->i", a, a.conj()).real


def leverage_by_qr(a: Any) -> Any:
    return row_squares(scipy.linalg.qr(a, mode="economic", check_finite=False)[0])


def true_leverage(a: Any) -> Any:
    return leverage_by_qr(a.astype(np.promote_types(a.dtype, float)))


def work_in_c(trial: Trial, work: str) -> Outcome:
    rows, cols = tall_shape(trial, 16)
    error, tolerance = "error", 1e-10
    options: list[object] = []
    if work == "sketch":
        count = trial.between(2 * cols, rows // 4)
        options = ["--count", count, "--nonzeros", min(trial.choose([1, 4, 8]), count)]
    elif work == "draws":
        rows, cols, count = rows * cols, 1, trial.between(10, rows * cols)
        options, tolerance = ["--count", count], 3 / math.sqrt(count)
    elif work == "jobs":
        cols = min(cols, 60)
        count = trial.between(20, 60) * cols
        replicates = max(trial.size(tiny=(1e3, 1e4), ragged=(1e5, 1e6), large=(1e6, 4e6)), 1)
        options = ["--count", count, "--replicates", 2 + replicates // (count * cols)]
        error, tolerance = "excess", 2
    words = ["--work", work, "--shape", f"{rows}x{cols}", *options]
    words += ["--layout", "row" if trial.order == "C" else "column"]
    return trial.in_c(" ".join(map(str, words[3:])), words, error, tolerance)


def scores(trial: Trial) -> Outcome:
    a, name = tall_matrix(trial)
    kind = trial.choose(["leverage", "leverage", "approximate", "norm"])
    truth = row_squares(a.astype(complex)) if kind == "norm" else true_leverage(a)

    def by_triangle() -> Any:
        r = scipy.linalg.qr(a, mode="raw", check_finite=False)[1]
        return row_squares(a @ np.linalg.inv(r))

    peers: dict[str, Entry] = {"scipy qr": lambda: leverage_by_qr(a), "R's inverse": by_triangle}
    return trial.race(
        f"{name}, {kind}",
        lambda: sketchfit.scores(a, kind, device=trial.device).values,
        {"einsum": lambda: row_squares(a)} if kind == "norm" else peers,
        lambda found: np.mean(abs(found / truth - 1)),
        0.3 if kind == "approximate" else 100 * trial.eps,
    )


def distortion(a: Any, sketched: Any) -> float:
    """Of the squared lengths of the columns, in standard deviations of a Gaussian sketch's."""
    ratios = row_squares(sketched.T) / row_squares(a.T)
    return float(np.mean(abs(ratios - 1)) * math.sqrt(len(sketched) / 2))


def sparse_signs(rows: int, cols: int, nonzeros: int, dtype: Any) -> Any:
    random, band = np.random.default_rng(0), rows // nonzeros
    places = random.integers(band, size=(cols, nonzeros), dtype=np.int32)
    places += band * np.arange(nonzeros, dtype=np.int32)
    values = (np.array([-1, 1]) / math.sqrt(nonzeros)).astype(dtype)
    signs = values[random.integers(2, size=places.size, dtype=np.int8)]
    starts = np.arange(0, places.size + 1, nonzeros, dtype=np.int32)
    return scipy.sparse.csc_matrix((signs, places.ravel(), starts), (rows, cols))


def sparse_sketch(trial: Trial) -> Outcome:
    a, name = tall_matrix(trial, 16)
    rows = trial.between(max(2 * a.shape[1], 8), max(len(a) // 4, 8))
    nonzeros = trial.choose([1, 4, 8, 8])
    peers: dict[str, Entry] = {
        "scipy sparse product": lambda: sparse_signs(rows, len(a), nonzeros, trial.real) @ a
    }
    if nonzeros == 1:
        peers["scipy CountSketch"] = lambda: scipy.linalg.clarkson_woodruff_transform(a, rows, 0)
    return trial.race(
        f"{name} to {rows} rows, {nonzeros} nonzeros",
        lambda: sketchfit.sketch(a, rows, nonzeros, device=trial.device),
        peers,
        partial(distortion, a),
        5,
    )


def gaussian_sketch(trial: Trial) -> Outcome:
    a, _ = tall_matrix(trial)
    rows = trial.between(a.shape[1] + 8, 4 * a.shape[1] + 8)
    a = a[: 4_000_000 // rows].copy(trial.order)
    random = np.random.default_rng(0)
    return trial.race(
        f"{a.shape[0]} x {a.shape[1]} {trial.dtype} {trial.order} to {rows} rows",
        lambda: sketchfit.sketch(a, rows, kind="gaussian", device=trial.device),
        {"numpy": lambda: random.standard_normal((rows, len(a)), trial.real) @ a / rows**0.5},
        partial(distortion, a),
        5,
    )


def draws(trial: Trial) -> Outcome:
    outcomes = trial.size(tiny=(10, 1e3), ragged=(1e3, 1e5), large=(1e5, 3e6))
    count, scheme = trial.between(5, outcomes // 2), trial.choose(["iid", "iid", "bernoulli"])
    given = trial.random.uniform(0.01, 1, outcomes).astype(trial.real)
    given *= np.linspace(0.5, 1, outcomes)
    group, random = sketchfit.Group(count, given, scheme), np.random.default_rng(0)

    def ours() -> Any:
        sample = sketchfit.draw(group, device=trial.device)
        return sample.rows, sample.weights

    def by_numpy() -> Any:
        chances = given / given.sum(dtype=float)
        if scheme == "iid":
            rows = random.choice(outcomes, count, p=chances)
        else:
            rows = np.flatnonzero(random.random(outcomes) < count * chances)
        return rows, 1 / np.minimum(count * chances[rows], count if scheme == "iid" else 1)

    def error(drawn: Any) -> Any:
        """Of the estimate of the scores' sum of squares, in rough standard deviations."""
        rows, weights = drawn
        return abs(weights @ given[rows] ** 2 / (given @ given) - 1) * math.sqrt(count)

    name = f"{count} of {outcomes} {trial.real}, {scheme}"
    return trial.race(name, ours, {"numpy": by_numpy}, error, 5)


def excess_of(a: Any, b: Any) -> Any:
    """Judges x by its squared residual over the least one, less 1."""
    best = np.linalg.norm(b - a @ np.linalg.lstsq(a, b, rcond=None)[0])
    return lambda x: (np.linalg.norm(b - a @ x.ravel()) / best) ** 2 - 1


def job(trial: Trial) -> Outcome:
    bootstrap = trial.chance(0.5)
    a, name = tall_matrix(trial, 40)
    b, (rows, cols) = trial.normal(len(a)), a.shape
    count = rows if bootstrap else trial.between(20, 40) * cols
    work = trial.size(tiny=(1e4, 1e6), ragged=(1e7, 1e8), large=(1e8, 4e8))
    replicates = 2 + work // (count * cols * (cols + 30))
    group = sketchfit.Group(count, scheme="bootstrap")
    if not bootstrap:
        group = sketchfit.Group(count, "leverage")
    ours = sketchfit.Job(a, b, group, replicates=replicates, each=True)
    random = np.random.default_rng(0)

    def stack() -> tuple[Any, Any]:
        if bootstrap:
            drawn = random.integers(rows, size=(replicates, count))
            return a[drawn], b[drawn, None]
        chances = leverage_by_qr(a).astype(float)
        drawn = random.choice(rows, (replicates, count), p=chances / chances.sum())
        roots = (chances[drawn, None] ** -0.5).astype(trial.real)
        return a[drawn] * roots, b[drawn, None] * roots

    excess = excess_of(a, b)
    return trial.race(
        f"{name}, {replicates} " + ("bootstraps" if bootstrap else f"samples of {count}"),
        lambda: sketchfit.run(ours, device=trial.device).each,
        stacked_peers(trial, stack, True),
        lambda each: excess(each.mean(axis=0)),
        0.5,
    )


def approximate(trial: Trial, method: str) -> Outcome:
    """The peer does not measure its excess, as sketchfit does."""
    a, name = tall_matrix(trial, 60)
    b, epsilon, forced = trial.normal(len(a)), trial.choose([0.1, 0.5]), trial.chance(0.5)
    rows, nonzeros = sketchfit.plan_sketch(a.shape[1], epsilon)
    count = rows * (1 if method == "sketch" else 2)
    forced &= count < len(a)
    options: Any = {"method": method, "epsilon": epsilon, "count": count if forced else 0}

    def solve(design: Any, target: Any) -> Any:
        return scipy.linalg.lstsq(design, target, check_finite=False, lapack_driver="gelsy")[0]

    def by_sketch() -> Any:
        signs = sparse_signs(rows, len(a), nonzeros, trial.real)
        return solve(signs @ a, signs @ b)

    def by_sample() -> Any:
        r = np.linalg.cholesky(adjoint(a) @ a)
        chances = row_squares(a @ adjoint(np.linalg.inv(r))).astype(float)
        drawn = np.random.default_rng(0).choice(len(a), count, p=chances / chances.sum())
        roots = (chances[drawn] ** -0.5).astype(trial.real)
        return solve(a[drawn] * roots[:, None], b[drawn] * roots)

    return trial.race(
        f"{name}, epsilon {epsilon}" + ", forced" * forced,
        lambda: sketchfit.lstsq(a, b, device=trial.device, **options).x,
        {
            "scipy gelsy": lambda: solve(a, b),
            f"scipy {method}": by_sketch if method == "sketch" else by_sample,
        },
        excess_of(a, b),
        epsilon * (1 + forced),
    )


def command(trial: Trial) -> Outcome:
    """One of the four commands, each of which leaves its answer in out.npy."""
    a, name = tall_matrix(trial, 40)
    b, count = trial.normal(len(a)), 20 * a.shape[1]
    which = trial.choose(["leverage", "sample", "sketch", "run"])
    np.save(trial.folder / "a.npy", a)
    np.save(trial.folder / "b.npy", b)
    words: list[object] = [which, "a.npy", "-o", "out.npy"]
    choice = f"np.random.default_rng(0).choice(len(a), {count}, p=scores / scores.sum())"
    if which == "leverage":
        script, tolerance = LEVERAGE_SCRIPT + "out = scores", 100 * trial.eps
    elif which == "sample":
        words += ["--count", count, "--scores", "leverage"]
        script, tolerance = LEVERAGE_SCRIPT + f"rows = {choice}\n", 5
        script += f"out = np.column_stack([rows, scores.sum() / scores[rows] / {count}])"
    elif which == "sketch":
        words += ["--rows", count, "--nonzeros", 1]
        script, tolerance = "import numpy as np, scipy.linalg\n", 5
        script += f"out = scipy.linalg.clarkson_woodruff_transform(np.load('a.npy'), {count}, 0)"
    else:
        entry = {"a": "a.npy", "b": "b.npy", "count": count, "scores": "leverage"}
        entry |= {"replicates": 10, "each": "out.npy"}
        (trial.folder / "jobs.json").write_text(json.dumps({"version": 1, "jobs": [entry]}))
        words, tolerance = ["run", "jobs.json"], 0.5
        script = (
            LEVERAGE_SCRIPT
            + f"""b, out = np.load("b.npy"), []
for rows in {choice.replace(str(count), f"(10, {count})")}:
    roots = scores[rows] ** -0.5
    out.append(np.linalg.lstsq(a[rows] * roots[:, None], b[rows] * roots, rcond=None)[0])"""
        )

    def error(_: str) -> Any:
        out = np.load(trial.folder / "out.npy")
        if which == "leverage":
            return np.mean(abs(out / true_leverage(a) - 1))
        if which == "sample":
            out = a[out[:, 0].astype(int)] * np.sqrt(out[:, 1:])
        return excess_of(a, b)(out.mean(axis=0)) if which == "run" else distortion(a, out)

    peers = {"numpy": lambda: trial.script(script + "\nnp.save('out.npy', out)")}
    return trial.race(f"{which}, {name}", lambda: trial.command(*words), peers, error, tolerance)


FEATURES = {
    "leverage, C": partial(work_in_c, work="leverage"),
    "draws, C": partial(work_in_c, work="draws"),
    "jobs, C": partial(work_in_c, work="jobs"),
    "sparse sketch, C": partial(work_in_c, work="sketch"),
    "scores, Python": scores,
    "sparse sketch, Python": sparse_sketch,
    "Gaussian sketch, Python": gaussian_sketch,
    "draws, Python": draws,
    "jobs, Python": job,
    "sketch-and-solve, Python": partial(approximate, method="sketch"),
    "sample-and-solve, Python": partial(approximate, method="sample"),
    "scores, samples, sketches and jobs, command": command,
}
