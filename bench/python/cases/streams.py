"""Rows that arrive a block at a time."""

import gzip
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import sketchfit
import streaming_peers
from trial import Outcome, Trial


class Problem(NamedTuple):
    name: str
    a: Any
    b: Any
    weights: Any
    x: Any  # by LAPACK, in double precision
    tolerance: float

    def error(self, x: Any) -> Any:
        return np.linalg.norm(np.reshape(x, self.x.shape) - self.x) / np.linalg.norm(self.x)


def draw_problem(trial: Trial, rows: int, cols: int, plain: bool = False) -> Problem:
    """A `plain` one has one right-hand side and no weights."""
    condition = trial.choose([1, 1, 1e2 if trial.eps > 1e-10 else 1e6])
    targets = 1 if plain else trial.choose([1, 1, 1, 2, 7])
    weighted = not plain and trial.chance(0.25)
    a = trial.normal(rows, cols)
    if condition > 1:
        a[:, -1] = a[:, 0] + a[:, -1] / condition
    b = a @ trial.normal(cols, targets) + trial.normal(rows, targets) / (10 * condition)
    b = np.asarray(b, order=trial.order)
    weights = trial.random.uniform(0.5, 2, rows).astype(trial.real) if weighted else None
    roots = np.ones(1) if weights is None else np.sqrt(weights, dtype=float)[:, None]
    x = scipy.linalg.lstsq(roots * a, roots * b, lapack_driver="gelsy", check_finite=False)[0]
    name = f"{rows} x {cols} + {targets} {trial.dtype} {trial.order}, condition {condition:.0e}"
    return Problem(name + ", weights" * weighted, a, b, weights, x, 100 * condition * trial.eps)


def accumulator(trial: Trial) -> Outcome:
    cols = trial.size(tiny=(2, 12), ragged=(3, 300), large=(2, 1000))
    entries = trial.size(tiny=(50, 5e3), ragged=(1e4, 1e6), large=(2e6, 6e6))
    rows = max(entries // cols, 4 * cols)
    most_blocks = min(5000, 10**8 // cols**2)
    height = trial.between(-(-rows // most_blocks), rows)
    p = draw_problem(trial, rows, cols)
    parts = [slice(first, first + height) for first in range(0, rows, height)]
    blocks = [(p.a[at], p.b[at], None if p.weights is None else p.weights[at]) for at in parts]

    def ours() -> Any:
        kept = sketchfit.Accumulator(cols, p.b.shape[1], dtype=trial.dtype, device=trial.device)
        for block in blocks:
            kept.add(*block)
        return kept.solve().x

    peers = {"scipy tpqrt": lambda: streaming_peers.update(blocks)}
    if height >= cols / 4:
        peers["scipy qr"] = lambda: streaming_peers.stack_and_factor(blocks)
    name = f"{p.name}, blocks of {height}"
    return trial.race(name, ours, peers, p.error, p.tolerance, lambda: p.b[:, 0] @ p.a)


def save(folder: Path, name: str, array: Any) -> None:
    with gzip.open(folder / name, "wb", 1) if ".gz" in name else (folder / name).open("wb") as file:
        if ".npy" in name:
            np.save(file, array)
        else:
            np.savetxt(file, array, delimiter=",")


def read_through(folder: Path, names: list[str]) -> None:
    room = bytearray(256 << 10)
    for name in names:
        with gzip.open(folder / name) if ".gz" in name else (folder / name).open("rb") as file:
            while file.readinto(room):
                pass


def streamed_file(trial: Trial) -> Outcome:
    form = trial.choose(["npy", "npy", "piped npy", "npy.gz", "csv"])
    cols = trial.size(tiny=(2, 12), ragged=(3, 100), large=(2, 400))
    entries = trial.size(tiny=(2e3, 2e4), ragged=(1e5, 2e6), large=(6e6, 1.5e7))
    rows = max(entries // {"npy.gz": 5, "csv": 20}.get(form, 1) // cols, 16 * cols)
    p = draw_problem(trial, rows, cols, plain=True)
    names = [f"{letter}.{form.split()[-1]}" for letter in "ab"]
    save(trial.folder, names[0], p.a)
    save(trial.folder, names[1], p.b)
    memory = max(p.a.nbytes // trial.choose([2, 8]), 4 << 20, 400 * cols**2)

    def run(*words: object) -> Any:
        pipe = f"cat {names[0]} | " if "piped" in form else ""
        line = pipe + '"$@" ' + " ".join(["-" if pipe else names[0], names[1]])
        subprocess.check_output(["sh", "-c", line, "sh", *map(str, words)], cwd=trial.folder)
        return np.load(trial.folder / "x.npy")

    program = trial.options.programs / "sketchfit"
    options = "--memory", memory, "--device", trial.device, "-o", "x.npy"
    return trial.race(
        f"{p.name}, {form}, in {memory >> 20} MiB",
        lambda: run(program, "solve", *options),
        {"scipy tpqrt": lambda: run(sys.executable, streaming_peers.__file__, trial.dtype)},
        p.error,
        p.tolerance,
        lambda: read_through(trial.folder, names),
    )


FEATURES = {"accumulator, Python": accumulator, "streamed solve, command": streamed_file}
