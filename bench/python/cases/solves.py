"""One dense problem."""

import numpy as np
import scipy.linalg
import sketchfit
from trial import Outcome, Trial


def tall_shape(trial: Trial) -> tuple[int, int]:
    cols = trial.size(tiny=(1, 12), ragged=(3, 200), large=(2, 600))
    entries = trial.size(tiny=(20, 2e3), ragged=(1e4, 1e6), large=(2e6, 1e7))
    return max(entries // cols, 3 * cols), cols


def tall_in_c(trial: Trial) -> Outcome:
    rows, cols = tall_shape(trial)
    layout = "row" if trial.order == "C" else "column"
    words = ["--shape", f"{rows}x{cols}", "--dtype", trial.dtype, "--layout", layout]
    problem = f"{rows} x {cols} {trial.dtype} {trial.order}"
    return trial.in_c(problem, words, "backward_error", 16 * trial.eps)


def tall_in_python(trial: Trial) -> Outcome:
    rows, cols = tall_shape(trial)
    a, b = trial.normal(rows, cols), trial.normal(rows)
    return trial.race(
        f"{rows} x {cols} {trial.dtype} {trial.order}",
        lambda: sketchfit.lstsq(a, b, device=trial.device).x,
        {
            "numpy lstsq": lambda: np.linalg.lstsq(a, b, rcond=None)[0],
            "scipy gelsy": lambda: scipy.linalg.lstsq(a, b, lapack_driver="gelsy")[0],
        },
        lambda x: np.linalg.norm((b - a @ x).conj() @ a) / np.linalg.norm(b.conj() @ a),
        1000 * trial.eps,
    )


FEATURES = {"tall solve, C": tall_in_c, "tall solve, Python": tall_in_python}
