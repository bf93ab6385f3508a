"""Sparse problems in host memory, beside SciPy's lsmr."""

from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import sketchfit
from harness import Bench

PER_ROW = 5


def make_problem(rows: int, cols: int, condition: float) -> tuple[Any, Any, Any]:
    """A, b and the exact answer. A row has an entry in each fifth of the columns, or for a larger
    condition, five in one group of neighbours. Each group is mixed by a matrix of its own, so that
    the singular values spread over the decades and no scaling of the columns helps."""
    random = np.random.default_rng(0)
    values = random.standard_normal((rows // 2, PER_ROW))
    groups = cols // PER_ROW
    if condition == 1:
        columns = random.integers(0, groups, values.shape) + groups * np.arange(PER_ROW)
    else:
        group = np.sort(random.integers(0, groups, len(values)))
        spectrum = np.geomspace(1, np.geomspace(1, 1 / condition, groups), PER_ROW, axis=1)
        edges = np.searchsorted(group, np.arange(groups + 1))
        for singular, first, end in zip(spectrum, edges, edges[1:], strict=False):
            rotation = np.linalg.qr(random.standard_normal((PER_ROW, PER_ROW)))[0]
            values[first:end] = values[first:end] * singular @ rotation
        order = random.permutation(len(values))
        values, columns = values[order], PER_ROW * group[order, None] + np.arange(PER_ROW)
    offsets = np.arange(0, values.size + 1, PER_ROW)
    half = scipy.sparse.csr_matrix((values.ravel(), columns.ravel(), offsets), (rows // 2, cols))
    # Every row comes twice, with opposite noise, which is then orthogonal to the columns.
    x = random.standard_normal(cols)
    fit, noise = half @ x, 0.01 * random.standard_normal(rows // 2)
    return scipy.sparse.vstack([half, half], "csr"), np.concatenate([fit + noise, fit - noise]), x


def compare(bench: Bench, rows: int, cols: int, condition: float) -> None:
    case = f"{rows} x {cols}, condition 1e{np.log10(condition):02.0f}"
    if not bench.wants(case):
        return
    a, b, exact = make_problem(rows, cols, condition)
    entries = {
        "sketchfit": lambda: sketchfit.lstsq(a, b, device="cpu").x,
        "scipy lsmr, defaults": lambda: scipy.sparse.linalg.lsmr(a, b)[0],
    }
    if condition == 1:
        entries["scipy lsmr, 1e-10"] = lambda: scipy.sparse.linalg.lsmr(a, b, 0, 1e-10, 1e-10)[0]
    length = np.linalg.norm(exact)
    bench.compare(case, entries, lambda x: float(np.linalg.norm(x - exact) / length))


def main() -> None:
    bench = Bench("Sparse least squares, with five entries in a row")
    for rows, cols, condition in bench.sizes(
        quick=[(20000, 50, 1), (20000, 50, 1e4), (40000, 5000, 1)],
        full=[
            (10**7, 200, 1),
            (10**7, 200, 1e4),
            (10**6, 200, 1e10),
            (10**6, 2000, 1),
            (10**6, 2000, 1e10),
            (2 * 10**6, 20000, 1),
        ],
    ):
        compare(bench, rows, cols, condition)
    bench.finish()


if __name__ == "__main__":
    main()
