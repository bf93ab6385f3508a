"""Sparse matrices and operators."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.io
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg
import sketchfit
from trial import Entry, Outcome, Trial

MOST_DENSE_WORK = 5e8  # multiply-adds that a dense peer may take
MOST_PEER_PRODUCTS = 4e7  # with entries, that an iterative peer may take


class Problem(NamedTuple):
    name: str
    a: Any
    b: Any
    x: Any  # exact, by construction
    tolerance: float

    def error(self, x: Any) -> Any:
        return np.linalg.norm(np.reshape(x, self.x.shape) - self.x) / np.linalg.norm(self.x)


def draw_matrix(trial: Trial, rows: int, cols: int, per_row: int) -> tuple[str, Any]:
    """Tall, with full rank. Entries lie anywhere, or in a band as those of splines do, or one in
    each group of columns as a table's levels do."""
    pattern = trial.choose(["scattered", "banded", "levels"])
    per_row = min(per_row, cols)
    row = np.repeat(np.arange(rows), per_row)
    place = np.tile(np.arange(per_row), rows)
    if pattern == "scattered":
        row, col = (
            trial.random.integers(rows, size=len(row)),
            trial.random.integers(cols, size=len(row)),
        )
    elif pattern == "banded":
        col = row * (cols - per_row + 1) // rows + place
    else:
        col = place * (cols // per_row) + trial.random.integers(cols // per_row, size=len(row))
    a = scipy.sparse.csr_matrix((trial.normal(len(row)), (row, col)), (rows, cols))
    diagonal = np.arange(cols) * rows // cols, np.arange(cols)
    return pattern, a + scipy.sparse.csr_matrix((np.full(cols, 2, a.dtype), diagonal), a.shape)


def draw_problem(
    trial: Trial, rows: int, cols: int, per_row: int, wide: bool = False, hardest: float = 1e3
) -> Problem:
    """Every row comes twice, with opposite noise, which is then orthogonal to the columns. Each
    odd column may be nearly its neighbour, which no scaling mends. A wide A is the adjoint."""
    pattern, half = draw_matrix(trial, rows // 2, cols, per_row)
    condition = trial.choose([1, 1, min(hardest, 30) if trial.eps > 1e-10 else hardest])
    if condition > 1:
        odd = np.arange(cols) % 2
        gaps = np.where(odd, np.geomspace(1 / condition, 1, cols), 1)
        half = half @ scipy.sparse.diags([gaps, odd[1:] * 1.0], [0, 1]).astype(trial.real)
    a = scipy.sparse.vstack([half, half], "csr")
    a.sort_indices()
    targets = trial.choose([1, 1, 1, 3])
    x = trial.normal(cols, targets)
    exact = a.astype(np.result_type(a.dtype, float))
    if wide:
        a, x = a.conj().T, exact @ x
        b = exact.conj().T @ x
    else:
        noise = trial.normal(rows // 2, targets) / 100
        b = exact @ x + np.vstack([noise, -noise])
    a = a.asformat(trial.choose(["csr", "csr", "csc", "coo"]))
    name = f"{a.shape[0]} x {a.shape[1]} + {targets} {a.dtype} {a.format}, {a.nnz} {pattern}"
    tolerance = max(1e-10, 30 * trial.eps * condition ** (1 + wide))
    b = np.asarray(b, trial.dtype, trial.order)
    return Problem(f"{name}, condition {condition:.0e}", a, b, x, tolerance)


def iterative_peers(p: Problem, a: Any) -> dict[str, Entry]:
    """Each stops at the loosest of a few tolerances that is accurate, as no user could know to."""
    most = int(min(MOST_PEER_PRODUCTS / (p.a.nnz + sum(a.shape)) / p.b.shape[1], 3000))

    def run(solver: Callable[..., Any], tolerance: float) -> Any:
        limits = tolerance, tolerance, 0, most
        return np.column_stack([solver(a, b, 0, *limits)[0] for b in np.ascontiguousarray(p.b.T)])

    tolerance = p.tolerance
    for _ in range(2):
        if (miss := p.error(run(scipy.sparse.linalg.lsqr, tolerance)) / p.tolerance) <= 0.5:
            break
        tolerance /= 8 * miss
    return {
        f"scipy {solver.__name__}": functools.partial(run, solver, tolerance)
        for solver in (scipy.sparse.linalg.lsmr, scipy.sparse.linalg.lsqr)
    }


def solve_augmented(a: Any, b: Any) -> Any:
    """SuperLU on [I A; A^H 0], or on that of the adjoint for a wide A."""
    rows, cols = a.shape
    tall = a if rows >= cols else a.conj().T
    identity = scipy.sparse.identity(max(rows, cols), a.dtype)
    system = scipy.sparse.bmat([[identity, tall], [tall.conj().T, None]], "csc")
    zeros = np.zeros((cols, b.shape[1]), b.dtype)
    found = scipy.sparse.linalg.splu(system).solve(
        np.vstack([b, zeros][:: 1 if rows >= cols else -1])
    )
    return found[rows:] if rows >= cols else found[:cols]


def all_peers(p: Problem) -> dict[str, Entry]:
    peers = iterative_peers(p, p.a)
    if max(p.a.shape) * min(p.a.shape) ** 2 <= MOST_DENSE_WORK:
        peers["dense gelsy"] = lambda: scipy.linalg.lstsq(
            p.a.toarray(), p.b, lapack_driver="gelsy"
        )[0]
    if max(p.a.shape) < (2e4 if "banded" in p.name else 2e3):
        peers["scipy splu"] = lambda: solve_augmented(p.a, p.b)
    return peers


def draw_shape(trial: Trial) -> tuple[int, int, int]:
    cols = trial.size(tiny=(2, 40), ragged=(20, 2500), large=(20, 4000))
    entries = trial.size(tiny=(50, 3e3), ragged=(1e4, 2e5), large=(3e5, 1.5e6))
    per_row = trial.between(2, 30)
    return max(entries // per_row, 4 * cols), cols, per_row


def solve(trial: Trial, wide: bool) -> Outcome:
    p = draw_problem(trial, *draw_shape(trial), wide)
    ours = functools.partial(sketchfit.lstsq, p.a, p.b, device=trial.device)
    return trial.race(p.name, lambda: ours().x, all_peers(p), p.error, p.tolerance)


def iterate(trial: Trial) -> Outcome:
    cols = trial.size(tiny=(5, 100), ragged=(300, 1e4), large=(5e3, 2e4))
    rows = cols * trial.between(6, 16)
    p = draw_problem(
        trial, rows, cols, trial.between(2, 8), trial.chance(0.25), 10 if cols < 2000 else 1
    )
    as_operator = trial.chance(0.5)
    a = scipy.sparse.linalg.aslinearoperator(p.a) if as_operator else p.a

    def ours() -> Any:
        return sketchfit.lstsq(a, p.b, method="lsmr", tolerance=p.tolerance, device=trial.device).x

    name = p.name + ", as an operator" * as_operator
    return trial.race(name, ours, iterative_peers(p, a), p.error, p.tolerance)


def leverage(trial: Trial) -> Outcome:
    rows, cols, per_row = draw_shape(trial)
    cols = min(cols, 1000)
    p = draw_problem(trial, min(rows, 10**7 // cols), cols, per_row)

    def by_gram(a: Any) -> Any:
        r = scipy.linalg.cholesky((a.conj().T @ a).toarray())
        q = a @ scipy.linalg.solve_triangular(r, np.eye(cols, dtype=r.dtype))
        return np.einsum("ij,ij->i", q.conj(), q).real

    def by_qr() -> Any:
        q = scipy.linalg.qr(p.a.toarray("F"), overwrite_a=True, mode="economic")[0]
        return np.einsum("ij,ij->i", q.conj(), q).real

    exact = by_gram(p.a.astype(np.result_type(trial.dtype, float)))
    peers = {"scipy Cholesky": lambda: by_gram(p.a)}
    if p.a.shape[0] * cols**2 <= MOST_DENSE_WORK:
        peers["dense QR"] = by_qr
    return trial.race(
        p.name,
        lambda: sketchfit.leverage(p.a, device=trial.device),
        peers,
        lambda scores: abs(scores - exact).max() / exact.max(),
        100 * p.tolerance,
    )


def sketch(trial: Trial) -> Outcome:
    rows, cols, per_row = draw_shape(trial)
    p = draw_problem(trial, rows, min(cols, 500), per_row)
    count, nonzeros = max(4 * p.a.shape[1], 200), trial.choose([1, 8])
    image = p.a @ p.x[:, 0]

    def by_product() -> Any:
        entries = nonzeros * p.a.shape[0]
        signs = (trial.random.integers(2, size=entries) * 2 - 1).astype(trial.real) / nonzeros**0.5
        places = trial.random.integers(count, size=entries), np.arange(0, entries + 1, nonzeros)
        return (scipy.sparse.csc_matrix((signs, *places), (count, p.a.shape[0])) @ p.a).toarray()

    return trial.race(
        f"{p.name}, to {count} rows with {nonzeros} nonzeros",
        lambda: sketchfit.sketch(p.a, count, nonzeros=nonzeros, device=trial.device),
        {"scipy product": by_product},
        lambda small: abs(np.linalg.norm(small @ p.x[:, 0]) / np.linalg.norm(image) - 1),
        0.35,
    )


READ_AND_ITERATE = """
import numpy, scipy.io, scipy.sparse.linalg
a, b = scipy.io.mmread("a.mtx").tocsr(), scipy.io.mmread("b.mtx")
x = [scipy.sparse.linalg.lsqr(a, column, 0, 1e-12, 1e-12, 0, 300)[0] for column in b.T]
numpy.save("x.npy", numpy.column_stack(x))
"""


def market(trial: Trial) -> Outcome:
    p = draw_problem(trial, *draw_shape(trial), trial.chance(0.25))
    scipy.io.mmwrite(trial.folder / "a.mtx", p.a)
    scipy.io.mmwrite(trial.folder / "b.mtx", p.b)

    def answer(_: str) -> Any:
        return np.load(trial.folder / "x.npy")

    return trial.race(
        p.name,
        lambda: answer(trial.command("solve", "a.mtx", "b.mtx", "-o", "x.npy")),
        {"scipy mmread, lsqr": lambda: answer(trial.script(READ_AND_ITERATE))},
        p.error,
        p.tolerance,
    )


FEATURES = {
    "sparse solve, Python": functools.partial(solve, wide=False),
    "wide sparse solve, Python": functools.partial(solve, wide=True),
    "LSMR, Python": iterate,
    "sparse leverage, Python": leverage,
    "sketch of a sparse matrix, Python": sketch,
    "sparse solve, command": market,
}
