"""Two MPI ranks of one thread each. The floor is half the time of one such process."""

import json
import statistics
from pathlib import Path

import numpy as np
from trial import Outcome, Timing, Trial

from cases.streams import draw_problem

LAUNCH = Path(__file__).resolve().parents[3] / "tests/mpi/launch"


def draw_shape(trial: Trial) -> tuple[int, int]:
    cols = trial.size(tiny=(2, 12), ragged=(3, 100), large=(8, 300))
    entries = trial.size(tiny=(200, 5e3), ragged=(1e5, 1e6), large=(2e6, 5e6))
    return max(entries // cols, 8 * cols), cols


def in_c(trial: Trial) -> Outcome | None:
    program = trial.options.programs / "sketchfit-bench-mpi"
    if not program.exists():
        return None
    rows, cols = draw_shape(trial)
    condition = trial.choose([1, 1, 1e3, 1e5])
    timings = {}
    for line in trial.program(str(LAUNCH), 2, program, rows, cols, condition).splitlines()[1:]:
        name, (ranks, milliseconds, _, error, *_) = line[:22].strip(), line[22:].split()
        timings[name, int(ranks)] = Timing(name, float(milliseconds) / 1000, float(error))
    return Outcome(
        f"{rows} x {cols} float64 F, condition {condition:.0e}",
        timings["exact", 2],
        [timings["LAPACK tall QR", 2]],
        1e-14 * condition * (1 + condition / cols),  # the first column is that much shorter
        timings["exact, without MPI", 1].seconds / 2,
    )


def in_command(trial: Trial) -> Outcome | None:
    """The times are the reports', since starting MPI takes longer than most of these solves."""
    if not (trial.options.programs / "sketchfit-bench-mpi").exists():
        return None
    p = draw_problem(trial, *draw_shape(trial), plain=True)
    np.save(trial.folder / "a.npy", p.a)
    np.save(trial.folder / "b.npy", p.b)
    words = "solve", "a.npy", "b.npy", "-o", "x.npy", "--json", "--device", trial.device

    def timed(name: str, ranks: int) -> Timing:
        line = str(LAUNCH), ranks, trial.options.programs / "sketchfit", *words
        runs = range(1 if trial.options.quick else 3)
        seconds = statistics.median(json.loads(trial.program(*line))["seconds"] for _ in runs)
        return Timing(name, seconds, p.error(np.load(trial.folder / "x.npy")))

    alone = timed("one process", 1)
    return Outcome(p.name, timed("sketchfit", 2), [alone], p.tolerance, alone.seconds / 2)


FEATURES = {"two ranks, C": in_c, "two ranks, command": in_command}
