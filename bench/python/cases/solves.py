"""One dense problem."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
import sketchfit
from trial import Entry, Outcome, Trial

Shape = tuple[int, int]
Solver = Callable[[Any, Any], Any]


def tall_shape(trial: Trial) -> Shape:
    cols = trial.size(tiny=(1, 12), ragged=(3, 200), large=(2, 600))
    entries = trial.size(tiny=(20, 2e3), ragged=(1e4, 1e6), large=(1e6, 4e6))
    return max(entries // cols, 4 * cols), cols


def squarish_shape(trial: Trial) -> Shape:
    cols = trial.size(tiny=(2, 20), ragged=(20, 250), large=(250, 800))
    return cols if trial.chance(0.25) else trial.between(cols + 1, 4 * cols), cols


def wide_shape(trial: Trial) -> Shape:
    cols, rows = trial.choose([tall_shape, squarish_shape])(trial)
    return rows, max(cols, rows + 1)


def any_shape(trial: Trial) -> Shape:
    return trial.choose([tall_shape, squarish_shape, squarish_shape, wide_shape])(trial)


def draw_targets(trial: Trial, shape: Shape) -> int:
    most = min(trial.size(tiny=(4, 20), ragged=(20, 500), large=(20, 500)), 2e6 / max(shape))
    return trial.between(2, most) if most > 2 and trial.chance(0.35) else 1


def draw_condition(trial: Trial) -> float:
    most = 1e4 if trial.real == np.float32 else 1e12
    return trial.between(10, most) if trial.chance(0.4) else 2


def title(trial: Trial, shape: Shape, targets: int, condition: float, *notes: str) -> str:
    words = [f"{shape[0]} x {shape[1]} {trial.dtype} {trial.order}"]
    words += [f"{targets} targets"] * (targets > 1)
    words += [f"condition {condition:.0e}"] * (condition > 2)
    return ", ".join([*words, *filter(None, notes)])


def in_c(draw_shape: Callable[[Trial], Shape], trial: Trial) -> Outcome:
    shape = draw_shape(trial)
    targets, condition = draw_targets(trial, shape), draw_condition(trial)
    words = ["--shape", "{}x{}".format(*shape), "--dtype", trial.dtype, "--rhs", targets]
    words += ["--layout", "row" if trial.order == "C" else "column", "--condition", condition]
    words += ["--residual", trial.choose([0.1, 0.1, 1e-5]) if shape[0] > shape[1] else 0]
    notes = ["weights"] if trial.chance(0.25) else []
    words += ["--weights"] * len(notes)
    if trial.device != "cpu":
        notes.append(trial.choose(["device", "pinned", "pageable"]))
        words += ["--data", notes[-1]]
    problem = title(trial, shape, targets, condition, *notes)
    return trial.in_c(problem, words, "backward_error", 16 * trial.eps)


def widened(array: Any) -> Any:
    return array.astype(np.result_type(array, np.float64))


def draw_matrix(trial: Trial, shape: Shape, rank: int, condition: float) -> Any:
    """Normal entries, or else singular values that fall evenly to 1 / condition and then stop."""
    if rank == min(shape) and condition <= 2:
        return trial.normal(*shape)
    left, right = (widened(trial.normal(side, rank)) for side in shape)
    left, right = (np.linalg.qr(m)[0] if len(m) < 8 * rank else m for m in (left, right))
    product = (left * np.geomspace(1, 1 / condition, rank)) @ right.T
    return np.asarray(product, trial.dtype, order=trial.order)


@dataclass
class Problem:
    name: str
    a: Any
    b: Any
    weights: Any = None
    ridge: float = 0
    intercept: bool = False

    def options(self) -> dict[str, Any]:
        return {"weights": self.weights, "ridge": self.ridge, "intercept": self.intercept}

    def solve_by(self, solver: Solver) -> Any:
        """Puts the weights, intercept and ridge into a plain problem, as a peer's user must."""
        a, b = self.a, self.b
        centred = self.intercept and self.ridge > 0
        if centred:
            means = [np.average(side, 0, self.weights) for side in (a, b)]
            a, b = a - means[0], b - means[1]
        elif self.intercept:
            a = np.hstack([np.ones((len(a), 1), a.dtype), a])
        if self.weights is not None:
            roots = np.sqrt(self.weights)[:, None]
            a, b = roots * a, roots * b
        if not self.ridge:
            return solver(a, b)
        rows, cols = a.shape
        penalty = self.ridge**0.5 * np.eye(min(rows, cols), dtype=a.dtype)
        if rows < cols:
            x = solver(np.hstack([a, penalty]), b)[:cols]
        else:
            x = solver(np.vstack([a, penalty]), np.vstack([b, np.zeros_like(b[:cols])]))
        return np.vstack([means[1] - means[0] @ x, x]) if centred else x


def draw_problem(trial: Trial, shape: Shape, deficient: bool = False) -> Problem:
    side, targets, condition = min(shape), draw_targets(trial, shape), draw_condition(trial)
    nullity = min(trial.between(1, side), side - 1) if deficient else 0
    a = draw_matrix(trial, shape, side - nullity, condition)
    if nullity and shape[0] >= shape[1] and trial.chance(0.5):  # copies of columns, anywhere
        a[:, -nullity:] = a[:, trial.random.integers(side - nullity, size=nullity)]
        a[:] = a[:, trial.random.permutation(side)]
    b = a @ trial.normal(shape[1], targets)
    b += trial.choose([0.1, 0.1, 1e-5]) * b.std() * trial.normal(*b.shape)
    problem = Problem("", a, b, intercept=trial.chance(0.2))
    if trial.chance(0.25):
        problem.weights = trial.random.uniform(0.1, 2, shape[0]).astype(trial.real)
    if trial.chance(0.2) and not deficient:
        problem.ridge = float(1e-3 * np.linalg.norm(a[:, 0]) ** 2)
    if problem.intercept:
        a *= 1 / np.abs(a[0]).mean()
    notes = [name for name, value in problem.options().items() if np.any(value)]
    notes += [f"nullity {nullity}"] * (nullity > 0)
    problem.name = title(trial, shape, targets, condition, *notes)
    return problem


def gels(a: Any, b: Any) -> tuple[Any, Any]:
    """LAPACK's factored A, and its x above the residual's coordinates."""
    solve, query = scipy.linalg.get_lapack_funcs(("gels", "gels_lwork"), (a, b))
    rows, cols = a.shape
    if rows < cols:
        b = np.vstack([b, np.zeros((cols - rows, b.shape[1]), b.dtype)])
    factored, x, _ = solve(a, b, lwork=int(query(rows, cols, b.shape[1])[0].real))
    return factored, x


def solvers(trial: Trial, cutoff: float) -> dict[str, Solver]:
    def by_scipy(driver: str, a: Any, b: Any) -> Any:
        return scipy.linalg.lstsq(a, b, cutoff, check_finite=False, lapack_driver=driver)[0]

    found: dict[str, Solver] = {
        "numpy lstsq": lambda a, b: np.linalg.lstsq(a, b, cutoff)[0],
        "scipy gelsy": partial(by_scipy, "gelsy"),
        "scipy gels": lambda a, b: gels(a, b)[1][: a.shape[1]],
    }
    if trial.real == np.float32:  # NumPy calls gelsd too, but always in double precision
        found["scipy gelsd"] = partial(by_scipy, "gelsd")
    if not trial.options.quick:
        import torch

        def by_torch(a: Any, b: Any) -> Any:
            return torch.linalg.lstsq(torch.as_tensor(a), torch.as_tensor(b), driver="gels")[0]

        def by_torch_if_it_can(a: Any, b: Any) -> Any:
            try:
                return by_torch(a, b).numpy()
            except RuntimeError:  # an exact zero on R's diagonal
                return np.full((a.shape[1], b.shape[1]), np.nan)

        found["torch gels"] = by_torch_if_it_can
    return found


def judge_by_svd(problem: Problem, cutoff: float) -> Callable[[Any], float]:
    """The distance from the SVD's answer in double precision, over that answer's sensitivity."""
    sensitivity = 1.0

    def by_svd(a: Any, b: Any) -> Any:
        nonlocal sensitivity
        a, b = widened(a), widened(b)
        x, _, rank, values = np.linalg.lstsq(a, b, cutoff)
        condition = values[0] / values[rank - 1]
        misfit = np.linalg.norm(b - a @ x) / (values[0] * np.linalg.norm(x))
        sensitivity = condition * (1 + condition * misfit)
        return x

    best = problem.solve_by(by_svd)
    return lambda x: float(np.linalg.norm(x - best) / np.linalg.norm(best) / sensitivity)


def our_solve(trial: Trial, problem: Problem, result: str, **options: Any) -> Entry:
    """On a GPU, half of the problems start and end there."""
    a, b, options = problem.a, problem.b, {**problem.options(), **options, "device": trial.device}
    if trial.device == "cpu" or trial.chance(0.5):
        return lambda: getattr(sketchfit.lstsq(a, b, **options), result)
    import torch

    problem.name += ", tensors"
    a, b = (torch.as_tensor(side, device=trial.device) for side in (a, b))
    if problem.weights is not None:
        options["weights"] = torch.as_tensor(problem.weights, device=trial.device)
    return lambda: getattr(sketchfit.lstsq(a, b, **options), result).cpu().numpy()


def in_python(draw_shape: Callable[[Trial], Shape], deficient: bool, trial: Trial) -> Outcome:
    problem = draw_problem(trial, draw_shape(trial), deficient)
    cutoff = (16 if trial.real == np.float32 else 128) * trial.eps
    ours = our_solve(trial, problem, "x")
    peers = {name: partial(problem.solve_by, by) for name, by in solvers(trial, cutoff).items()}
    return trial.race(problem.name, ours, peers, judge_by_svd(problem, cutoff), 64 * trial.eps)


def errors_by_qr(a: Any, b: Any) -> Any:
    rows, cols = a.shape
    factored, x = gels(a, b)
    inverse = scipy.linalg.get_lapack_funcs("trtri", (a,))(factored[:cols])[0]
    deviations = np.linalg.norm(np.triu(inverse), axis=1)
    return np.outer(deviations, np.linalg.norm(x[cols:], axis=0) / (rows - cols) ** 0.5)


def standard_errors(trial: Trial) -> Outcome:
    rows, cols = trial.choose([tall_shape, squarish_shape])(trial)
    problem = draw_problem(trial, (max(rows, cols + 4), cols))
    problem.ridge, problem.name = 0, problem.name.replace(", ridge", "")
    sensitivity = 1.0

    def by_svd(a: Any, b: Any) -> Any:
        nonlocal sensitivity
        u, values, v = np.linalg.svd(widened(a), full_matrices=False)
        residuals = np.linalg.norm(b - u @ (u.conj().T @ b), axis=0)
        sensitivity = values[0] / values[-1] + (np.linalg.norm(b, axis=0) / residuals).max()
        return np.outer(np.linalg.norm(v.T / values, axis=1), residuals / (len(a) - len(v)) ** 0.5)

    best = problem.solve_by(by_svd)
    ours = our_solve(trial, problem, "standard_errors", statistics=True)
    return trial.race(
        problem.name,
        ours,
        {"scipy gels and trtri": partial(problem.solve_by, errors_by_qr)},
        lambda errors: np.abs(errors / best - 1).max() / sensitivity,
        64 * trial.eps,
    )


def by_command(trial: Trial) -> Outcome:
    drawn = draw_problem(trial, any_shape(trial), deficient=trial.chance(0.25))
    name = ", ".join(word for word in drawn.name.split(", ") if word not in drawn.options())
    np.save(trial.folder / "a.npy", drawn.a)
    np.save(trial.folder / "b.npy", drawn.b)
    cutoff = (16 if trial.real == np.float32 else 128) * trial.eps
    judge = judge_by_svd(Problem(name, drawn.a, drawn.b), cutoff)
    source = f"np.save('x.npy', np.linalg.lstsq(np.load('a.npy'), np.load('b.npy'), {cutoff})[0])"
    return trial.race(
        name,
        lambda: trial.command("solve", "a.npy", "b.npy", "-o", "x.npy"),
        {"numpy lstsq": lambda: trial.script(f"import numpy as np; {source}")},
        lambda _: judge(np.load(trial.folder / "x.npy")),
        64 * trial.eps,
    )


FEATURES = {
    "tall solve, C": partial(in_c, tall_shape),
    "nearly square solve, C": partial(in_c, squarish_shape),
    "tall solve, Python": partial(in_python, tall_shape, False),
    "nearly square solve, Python": partial(in_python, squarish_shape, False),
    "wide solve, Python": partial(in_python, wide_shape, False),
    "deficient solve, Python": partial(in_python, any_shape, True),
    "standard errors, Python": standard_errors,
    "dense solve, command": by_command,
}
