"""The recovery algorithms that no package has, written in NumPy as their users would."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import scipy.optimize

Function = Callable[[Any], Any]
LEAST_PROGRESS = 1e-6
norm = np.linalg.norm


@dataclass
class Sensing:
    """Measurements with columns of about equal length. A peer that needs the entries of a sparse
    matrix or a transform must form them: `dense` does, and is None if they would be too many."""

    name: str
    shape: tuple[int, int]
    ours: Any
    apply: Function
    adjoint: Function
    dense: Callable[[], Any] | None


def goal_for(b: Any, noise: float = 0) -> float:
    return max(noise, float(norm(b)) * (1e-10 if np.finfo(b.dtype).bits == 64 else 1e-5))


def largest(sizes: Any, count: int) -> Any:
    return np.argpartition(sizes, -count)[..., -count:]


def fit_support(a: Sensing, support: Any, b: Any, start: Any) -> tuple[Any, Any]:
    """The fit and its residual: by the normal equations, or by a few conjugate gradients."""
    x = np.zeros_like(start)
    if isinstance(a.ours, np.ndarray) and len(support) <= 200:
        taken = a.ours[:, support]
        adjoint = taken.conj().T
        x[support] = np.linalg.solve(adjoint @ taken, adjoint @ b)
        return x, b - taken @ x[support]
    x[support] = start[support]
    residual, direction, square = b - a.apply(x), np.zeros_like(x), np.inf
    for _ in range(5):
        gradient = a.adjoint(residual)[support]
        before, square = square, float(norm(gradient)) ** 2
        if square == 0:
            break
        direction[support] = gradient + square / before * direction[support]
        image = a.apply(direction)
        step = square / norm(image) ** 2
        x[support] += step * direction[support]
        residual -= step * image
    return x, residual


def pursuit(a: Sensing, b: Any, choose: Function, x: Any = None) -> tuple[Any, float]:
    """Subspace pursuit. `choose` gives the support that holds most of some squares."""

    def best_of(values: Any) -> Any:
        return choose((abs(values) ** 2).reshape(len(values), -1).sum(1))

    x = np.zeros((a.shape[1], *b.shape[1:]), b.dtype) if x is None else x
    support = np.flatnonzero(x.reshape(len(x), -1)[:, 0])
    residual, left, goal = b - a.apply(x) if len(support) else b, np.inf, goal_for(b)
    while left > goal:
        wide = np.union1d(support, best_of(a.adjoint(residual)))
        trial, residual = fit_support(a, wide, b, x)
        if len(support):
            wide = best_of(trial)
            trial, residual = fit_support(a, wide, b, trial)
        if not norm(residual) < (1 - 1e-3) * left:
            break
        x, support, left = trial, wide, float(norm(residual))
    return x, left


def growing_pursuit(a: Sensing, b: Any, noise: float) -> Any:
    """Doubles the sparsity until the fit meets the noise, or an information criterion rises."""
    rows, cols = a.shape
    best, least, count = None, np.inf, 1
    while count <= rows // 2:
        x, left = pursuit(a, b, lambda sizes, count=count: largest(sizes, count), best)  # type: ignore[misc]
        if left <= goal_for(b, noise):
            return x
        criterion = rows * np.log(left**2) + 2 * count * np.log(cols)
        if criterion > least and left < 0.1 * norm(b):
            break
        best, least, count = x, criterion, 2 * count
    return best


def batch_pursuit(a: Sensing, b: Any, nonzeros: int) -> Any:
    """Subspace pursuit on all members at once, through the Gram matrix."""
    matrix = cast(Callable[[], Any], a.dense)()
    gram = matrix.conj().T @ matrix
    products, active = a.adjoint(b).T, np.arange(b.shape[1])
    x, best = np.zeros(products.shape, b.dtype), np.zeros(len(active))

    def fit(supports: Any) -> tuple[Any, Any]:
        right = products[active[:, None], supports]
        grams = gram[supports[:, :, None], supports[:, None]]
        values = np.linalg.solve(grams, right[..., None])[..., 0]
        return values, (values.conj() * right).sum(1).real

    supports, whole = largest(abs(products), nonzeros), norm(b, axis=0) ** 2
    slack = 16 * np.finfo(b.dtype).eps
    while True:
        values, explained = fit(supports)
        better = explained > best[active] * (1 + slack)
        active, supports, values = active[better], supports[better], values[better]
        x[active], best[active] = 0, explained[better]
        x[active[:, None], supports] = values
        going = best[active] < (1 - slack) * whole[active]
        active, supports = active[going], supports[going]
        if not len(active):
            return x.T
        sizes = abs(products[active] - x[active] @ gram.T)
        np.put_along_axis(sizes, supports, np.inf, 1)
        wide = largest(sizes, 2 * nonzeros)
        supports = np.take_along_axis(wide, largest(abs(fit(wide)[0]), nonzeros), 1)


def fista(a: Sensing, b: Any, penalty: float, accuracy: float) -> Any:
    """With restarts. The columns of b, if it has any, run together."""
    step, probe = 1.0, b.reshape(len(b), -1)[:, 0]
    for _ in range(8 if a.name.startswith(("dense", "sparse")) else 0):
        probe = a.apply(a.adjoint(probe / norm(probe)))
        step = 0.9 / float(norm(probe))
    x = ahead = np.zeros((a.shape[1], *b.shape[1:]), b.dtype)
    threshold, run = step * penalty, 0
    for _ in range(20000):
        moved = ahead - step * a.adjoint(a.apply(ahead) - b)
        moved *= 1 - threshold / np.maximum(abs(moved), threshold)
        change, x = moved - x, moved
        if (abs(x - ahead).max(0) <= accuracy * threshold).all():
            break
        run = 0 if np.vdot(ahead - x, change).real > 0 else run + 1
        ahead = x + run / (run + 3) * change
    return x


def projected_gradient(a: Sensing, b: Any, project: Function) -> Any:
    """Each step's length comes from the curvature along the last, and halves until it gains."""
    gradient = a.adjoint(b)
    x, residual, left = np.zeros_like(gradient), b, np.inf
    step, goal = float(norm(gradient) / norm(a.apply(gradient))) ** 2, goal_for(b)
    for _ in range(2000):
        trial = project(x + step * gradient)
        after = b - a.apply(trial)
        if (size := float(norm(after))) > left:
            step /= 2
            continue
        if size <= goal or size >= (1 - LEAST_PROGRESS) * left:
            return trial
        step = float(norm(trial - x) / norm(after - residual)) ** 2
        x, residual, left, gradient = trial, after, size, a.adjoint(after)
    return x


def truncation(shape: tuple[int, ...], rank: int) -> Function:
    """A step of subspace iteration for each side, from the last call's bases."""
    bases: dict[int, Any] = {}

    def project(x: Any) -> Any:
        tensor = x.reshape(shape)
        for side in range(len(shape) if len(shape) > 2 else 1):
            moved = np.moveaxis(tensor, side, 0)
            flat = moved.reshape(shape[side], -1)
            if side in bases:
                bases[side] = np.linalg.qr(flat @ (bases[side].conj().T @ flat).conj().T)[0]
            else:
                bases[side] = np.linalg.eigh(flat @ flat.conj().T)[1][:, -rank:]
            flat = bases[side] @ (bases[side].conj().T @ flat)
            tensor = np.moveaxis(flat.reshape(moved.shape), 0, side)
        return tensor.ravel()

    return project


def best_piece(a: Sensing, b: Any, vectors: Any, pieces: int) -> Any:
    bases = vectors.reshape(len(vectors), pieces, -1).transpose(1, 0, 2)
    q, r = np.linalg.qr(a.apply(vectors).reshape(len(b), pieces, -1).transpose(1, 0, 2))
    parts = q.conj().transpose(0, 2, 1) @ b.reshape(len(b), -1)
    best = norm(parts, axis=1).argmax(0)
    values = np.linalg.solve(r[best], parts[best, :, np.arange(len(best))][..., None])
    return (bases[best] @ values)[..., 0].T.reshape(len(vectors), *b.shape[1:])


def tones(points: Any, b: Any, count: int, highest: float) -> Any:
    """Each starts at the best of a grid, and Gauss-Newton steps then refine them all."""
    grid = np.arange(0, highest, np.pi / 2 / np.ptp(points))
    table = np.exp(-1j * np.outer(grid, points).astype(np.float32))
    found, residual = np.zeros(0), b
    for _ in range(count):
        found = np.append(found, grid[abs(table @ residual.astype(table.dtype)).argmax()])
        for _ in range(20 if len(found) == count else 2):
            waves = np.exp(1j * np.outer(points, found))
            q, r = np.linalg.qr(waves)
            amplitudes = np.linalg.solve(r, q.conj().T @ b)
            residual = b - waves @ amplitudes
            slopes = 1j * points[:, None] * waves * amplitudes
            slopes -= q @ (q.conj().T @ slopes)
            change = np.linalg.solve(
                (slopes.conj().T @ slopes).real, (residual.conj() @ slopes).real
            )
            found += change
            if abs(change).max() * np.ptp(points) < 1e-9:
                break
    return b - residual


def invert_network(a: Sensing, b: Any, first: Any, second: Any) -> Any:
    """For the outputs second @ tanh(first @ z), from up to ten starts."""
    seen, random = a.apply(second.astype(b.dtype)), np.random.default_rng(0)
    if b.dtype.kind == "c":
        seen, b = np.vstack([seen.real, seen.imag]), np.hstack([b.real, b.imag])
    fits: list[Any] = []
    while len(fits) < 10 and all(norm(fit.fun) > goal_for(b) for fit in fits):
        fit = scipy.optimize.least_squares(
            lambda z: seen @ np.tanh(first @ z) - b,
            random.normal(size=first.shape[1]),
            lambda z: seen @ (first / np.cosh(first @ z)[:, None] ** 2),
            method="lm",
        )
        fits.append(fit)
    return second @ np.tanh(first @ min(fits, key=lambda fit: fit.cost).x)
