"""Polynomial surrogates in NumPy alone, for inputs that are uniform from -1 to 1."""

import json
import math
from typing import Any

import numpy as np


def design_matrix(library: Any, points: Any, indices: Any) -> Any:
    """Orthonormal Legendre products. A term is a row until the end, so that gathers are whole."""
    x = points.T
    powers = [library.ones_like(x), x]
    for k in range(1, int(indices.max())):
        powers.append(((2 * k + 1) * x * powers[k] - k * powers[k - 1]) / (k + 1))
    table = library.stack([math.sqrt(2 * k + 1) * p for k, p in enumerate(powers)], 1)
    matrix = table[0][indices[:, 0]]
    for j in range(1, len(x)):
        matrix *= table[j][indices[:, j]]
    return matrix.T


def total_indices(points: Any, values: Any, weights: Any, indices: Any) -> Any:
    """Sobol's, from a weighted fit."""
    roots = np.sqrt(weights)[:, None]
    matrix = roots * design_matrix(np, points, indices)
    energy = np.linalg.lstsq(matrix, roots * values, rcond=None)[0][1:] ** 2
    return (energy.T @ (indices[1:] > 0)) / energy.sum(0)[:, None]


def smooth(points: Any, outputs: int) -> Any:
    slopes = np.random.default_rng(1).uniform(0, 0.4, (points.shape[1], outputs))
    return np.exp(points @ slopes)


def fit_file(path: str, indices_path: str) -> None:
    """The columns are the inputs, the weights and the outputs."""
    table, indices = np.loadtxt(path, delimiter=",", skiprows=1), np.load(indices_path)
    points, weights, values = np.hsplit(table, [indices.shape[1], indices.shape[1] + 1])
    print(json.dumps(total_indices(points, values, weights[:, 0], indices).tolist()))


def christoffel_design(random: Any, indices: Any, count: int) -> tuple[Any, Any]:
    """Draws a term, and then each input from its factor's square, by a table of the integral."""
    grid = -np.cos(np.linspace(0, np.pi, 64 * int(indices.max()) + 1))
    middles, degrees = (grid[1:] + grid[:-1]) / 2, np.arange(indices.max() + 1)
    masses = design_matrix(np, middles[:, None], degrees[:, None]).T ** 2 * np.diff(grid)
    levels = np.cumsum(np.insert(masses / masses.sum(1)[:, None], 0, 0, axis=1))
    chosen = indices[random.integers(len(indices), size=count)]
    points = np.interp(chosen + random.random(chosen.shape), levels, np.tile(grid, len(degrees)))
    return points, 1 / (design_matrix(np, points, indices) ** 2).mean(1)
