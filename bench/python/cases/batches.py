"""Many small problems in one call. Peers take no weights, ridge or lists of rows, so stacking such
members is part of their time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
import sketchfit
from trial import Entry, Outcome, Trial

Stack = Callable[[], tuple[Any, Any]]  # gives A (count, m, n) and B (count, m, k)
JUDGED = 6  # members


def batch_shape(trial: Trial) -> tuple[int, int, int]:
    """The count, and the longer and shorter sides."""
    short = trial.size(tiny=(1, 8), ragged=(2, 60), large=(3, 300))
    long = max(int(short * trial.between(13, 400) / 10), short + 1)
    work = trial.size(tiny=(2e2, 2e5), ragged=(1e6, 3e7), large=(3e7, 3e8))
    return (
        max(work // (long * short * (short + 30) + 2000 * (trial.scale != "tiny")), 2),
        long,
        short,
    )


def name_of(trial: Trial, count: int, rows: int, cols: int, **options: Any) -> str:
    given = "".join(f", {key} {value}" for key, value in options.items() if value)
    return f"{count} of {rows} x {cols} {trial.dtype} {trial.order}{given}"


def adjoint(a: Any) -> Any:
    return a.swapaxes(-1, -2).conj()


def plain(a: Any, b: Any, weights: Any = None, ridge: float = 0) -> tuple[Any, Any]:
    """The same members with no weights and no ridge."""
    if weights is not None:
        roots = np.sqrt(weights)[..., None]
        a, b = a * roots, b * roots
    if ridge:
        count, _, cols = a.shape
        penalty = np.broadcast_to(ridge**0.5 * np.eye(cols, dtype=a.dtype), (count, cols, cols))
        a, b = np.hstack([a, penalty]), np.pad(b, [(0, 0), (0, cols), (0, 0)])
    return a, b


def by_qr(a: Any, b: Any) -> Any:
    rows, cols = a.shape[-2:]
    if rows < cols:
        q, r = np.linalg.qr(adjoint(a))
        return q @ np.linalg.solve(adjoint(r), b)
    top: Any = np.linalg.qr(np.concatenate([a, b], axis=-1), mode="r")
    return np.linalg.solve(top[..., :cols, :cols], top[..., :cols, cols:])


def stacked_peers(trial: Trial, stack: Stack, full_rank: bool) -> dict[str, Entry]:
    cutoff = 200 * trial.eps

    def by_torch() -> Any:
        import torch

        driver = "gels" if full_rank else "gelsd"
        return torch.linalg.lstsq(*map(torch.from_numpy, stack()), cutoff, driver=driver)[0].numpy()

    def by_pinv(a: Any, b: Any) -> Any:
        return np.linalg.pinv(a, cutoff) @ b

    name, solve = ("numpy qr", by_qr) if full_rank else ("numpy pinv", by_pinv)
    peers: dict[str, Entry] = {name: lambda: solve(*stack())}
    if not trial.options.quick:
        by_torch()  # loads it
        peers["torch lstsq"] = by_torch
    return peers


def judge(trial: Trial, members: Any) -> Callable[[Any], float]:
    """Compares the first answers with an SVD's in double precision, over the condition number."""
    truths = []
    for a, b in members:
        x, _, rank, values = np.linalg.lstsq(a.astype(complex), b, rcond=200 * trial.eps)
        truths.append((x, np.linalg.norm(x) + np.linalg.norm(b) / values[0], values[:rank]))
    return lambda answers: max(
        float(np.linalg.norm(x - found.reshape(x.shape)) / size * (values[-1] / values[0]))
        for (x, size, values), found in zip(truths, answers, strict=False)
    )


def first_members(stack: Stack) -> Any:
    return zip(*(part[:JUDGED] for part in stack()), strict=True)


def race(trial: Trial, name: str, ours: Entry, stack: Stack, full_rank: bool = True) -> Outcome:
    peers = stacked_peers(trial, stack, full_rank)
    return trial.race(name, ours, peers, judge(trial, first_members(stack)), 50 * trial.eps)


def some_weights(trial: Trial, *shape: int) -> Any:
    return trial.random.uniform(0.5, 2, shape).astype(trial.real)


def some_mask(trial: Trial, count: int, rows: int) -> Any:
    """It hides up to a fifth of each member's rows."""
    mask = np.ones((count, rows), trial.real)
    np.put_along_axis(mask, trial.random.integers(rows, size=(count, rows // 5)), 0, axis=1)
    return mask


def batch_in_c(trial: Trial) -> Outcome:
    count, rows, cols = batch_shape(trial)
    layout = "row" if trial.order == "C" else "column"
    rhs, weights, mixed = trial.choose([1, 1, 3]), trial.chance(0.3), trial.chance(0.3)
    words = ["--shape", f"{rows}x{cols}", "--batch", count, "--dtype", trial.dtype, "--rhs", rhs]
    words += ["--layout", layout, *["--weights"] * weights, *["--mixed"] * mixed]
    name = name_of(trial, count, rows, cols, rhs=rhs, weights=weights, mixed=mixed)
    return trial.in_c(name, words, "backward_error", 16 * trial.eps)


def stacked(trial: Trial, wide: bool = False, deficient: bool = False) -> Outcome:
    count, rows, cols = batch_shape(trial)
    if wide:
        rows, cols = cols, rows
    rhs, weighting = trial.choose([1, 1, 2, 10]), trial.choose(["", "", "weights", "mask"])
    ridge = 0 if deficient else trial.choose([0, 0, 0.1])
    a, b = trial.normal(count, rows, cols), trial.normal(count, rows, rhs)
    share = trial.choose([0.1, 1]) if deficient and cols > 1 else 0
    if share:
        a[:: int(1 / share), :, -1] = a[:: int(1 / share), :, 0]
    weights = some_weights(trial, count, rows) if weighting else None
    if weighting == "mask":
        weights = some_mask(trial, count, rows)
    return race(
        trial,
        name_of(trial, count, rows, cols, rhs=rhs, ridge=ridge, by=weighting, deficient=share),
        lambda: sketchfit.lstsq(a, b, weights, ridge, device=trial.device).x,
        lambda: plain(a, b, weights, ridge),
        full_rank=not deficient and not (wide and weighting == "mask" and not ridge),
    )


def shared_design(trial: Trial) -> Outcome:
    count, rows, cols = batch_shape(trial)
    masked = trial.chance(0.5)
    count *= 1 if masked else 1 + cols // 2
    a, b = trial.normal(rows, cols), trial.normal(rows, count)
    mask = some_mask(trial, count, rows).T if masked else None
    name = name_of(trial, count, rows, cols, masked=masked)

    def ours() -> Any:
        return sketchfit.lstsq(a, b, mask, device=trial.device).x.T

    def by_factor() -> Any:
        q, r = scipy.linalg.qr(a, mode="economic", check_finite=False)
        return scipy.linalg.solve_triangular(r, adjoint(q) @ b, check_finite=False).T

    if mask is not None:
        return race(trial, name, ours, lambda: plain(a, b.T[..., None], mask.T))
    peers = {"scipy qr": by_factor, "numpy lstsq": lambda: np.linalg.lstsq(a, b, rcond=None)[0].T}
    error = judge(trial, [(a, column) for column in b.T[:JUDGED]])
    return trial.race(name, ours, peers, error, 50 * trial.eps)


def row_lists(trial: Trial) -> Outcome:
    count, rows, cols = batch_shape(trial)
    if trial.chance(0.3):
        rows, cols = cols, rows
    total = rows * trial.between(2, 100)
    a, b = trial.normal(total, cols), trial.normal(total, 1)
    lists = trial.random.integers(total // rows, size=(count, rows)) * rows + np.arange(rows)
    return race(
        trial,
        name_of(trial, count, rows, cols, among=total),
        lambda: sketchfit.lstsq(a, b, rows=lists, device=trial.device).x,
        lambda: (a[lists], b[lists]),
    )


def uneven(trial: Trial, grouped: bool) -> Outcome:
    """Groups of a table differ in their rows, and ragged members in their columns too."""
    count, rows, cols = batch_shape(trial)
    count = min(count, 3000)
    starts = np.cumsum([0, *trial.random.integers(rows, 2 * rows, count)])
    a, b = trial.normal(starts[-1], cols), trial.normal(starts[-1])
    designs, targets = np.split(a, starts[1:-1]), np.split(b, starts[1:-1])
    if not grouped:
        designs = [own[:, : trial.between(1, cols)].copy(trial.order) for own in designs]
    members = list(zip(designs, targets, strict=True))
    (gels,) = scipy.linalg.get_lapack_funcs(["gels"], [a])

    def ours() -> Any:
        if grouped:
            return sketchfit.lstsq_groups(a, b, starts, device=trial.device).x
        return sketchfit.lstsq_ragged(designs, targets, device=trial.device).x

    peers = {
        "numpy lstsq loop": lambda: [np.linalg.lstsq(*own, rcond=None)[0] for own in members],
        "gels loop": lambda: [gels(*own)[1][: own[0].shape[1]] for own in members],
    }
    error = judge(trial, members[:JUDGED])
    return trial.race(name_of(trial, count, rows, cols), ours, peers, error, 50 * trial.eps)


def batch_command(trial: Trial) -> Outcome:
    count, rows, cols = batch_shape(trial)
    a, b = trial.normal(count, rows, cols), trial.normal(count, rows)
    np.save(trial.folder / "a.npy", a)
    np.save(trial.folder / "b.npy", b)
    script = f"""import numpy as np
r = np.linalg.qr(np.dstack([np.load("a.npy"), np.load("b.npy")]), mode="r")[:, :{cols}]
np.save("x.npy", np.linalg.solve(r[..., :-1], r[..., -1:]))"""
    error = judge(trial, first_members(lambda: (a, b)))
    return trial.race(
        name_of(trial, count, rows, cols),
        lambda: trial.command("solve", "a.npy", "b.npy", "-o", "x.npy"),
        {"numpy qr": lambda: trial.script(script)},
        lambda _: error(np.load(trial.folder / "x.npy")),
        50 * trial.eps,
    )


FEATURES = {
    "batch, C": batch_in_c,
    "batch, Python": stacked,
    "batch, command": batch_command,
    "wide members, Python": partial(stacked, wide=True),
    "deficient members, Python": partial(stacked, deficient=True),
    "shared design, Python": shared_design,
    "row lists, Python": row_lists,
    "groups, Python": partial(uneven, grouped=True),
    "ragged batch, Python": partial(uneven, grouped=False),
}
