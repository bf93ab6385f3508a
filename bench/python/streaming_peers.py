"""Streamed least squares as a user would write it with SciPy. As a program, it takes DTYPE A B,
solves those files a block at a time, and writes x.npy."""

import gzip
import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import scipy.linalg

Block = tuple[Any, Any, Any]  # rows of A, of B, and their weights or None
BLOCK_ENTRIES = 1 << 17  # about the quickest for tpqrt


def joined(block: Block, above: int) -> Any:
    """The weighted [A B] by columns, below some rows that are left to fill."""
    a, b, weights = block
    rows = np.empty((above + len(a), a.shape[1] + b.shape[1]), a.dtype, "F")
    rows[above:, : a.shape[1]], rows[above:, a.shape[1] :] = a, b
    if weights is not None:
        rows[above:] *= np.sqrt(weights)[:, None]
    return rows


def solve_triangle(r: Any, cols: int) -> Any:
    return scipy.linalg.solve_triangular(r[:cols, :cols], r[:cols, cols:], check_finite=False)


def update(blocks: Iterable[Block]) -> Any:
    """LAPACK's QR of a triangle on top of a block."""
    r = None
    for block in blocks:
        rows = joined(block, 0)
        if r is None:
            width = rows.shape[1]
            r = np.zeros((width, width), rows.dtype, "F")
            tpqrt = scipy.linalg.get_lapack_funcs("tpqrt", [r])
        r = tpqrt(0, min(width, 8 if width < 200 else 32), r, rows, True, True)[0]
    return solve_triangle(r, block[0].shape[1])


def stack_and_factor(blocks: Iterable[Block]) -> Any:
    r: Any = ()
    for block in blocks:
        rows = joined(block, len(r))
        if len(r):
            rows[: len(r)] = r
        r = scipy.linalg.qr(rows, overwrite_a=True, mode="raw", check_finite=False)[1]
    return solve_triangle(r, block[0].shape[1])


def npy_blocks(name: str, file: IO[bytes], heights: list[int]) -> Iterator[Any]:
    """The first file sets the height. One in Fortran's order is mapped, or else read whole."""
    np.lib.format.read_magic(file)
    (rows, cols), fortran, dtype = np.lib.format.read_array_header_1_0(file)
    heights.append(max(BLOCK_ENTRIES // cols, 2 * cols))
    whole = np.load(name, "r") if name.endswith(".npy") else None
    if fortran and whole is None:
        whole = np.frombuffer(file.read(), dtype).reshape(cols, rows).T
    for first in range(0, rows, heights[0]):
        if whole is not None:
            yield whole[first : first + heights[0]]
        else:
            data = file.read(heights[0] * cols * dtype.itemsize)
            yield np.frombuffer(data, dtype).reshape(-1, cols)


def file_blocks(name: str, dtype: str, heights: list[int]) -> Iterator[Any]:
    opener: Any = gzip.open if name.endswith(".gz") else open
    with sys.stdin.buffer if name == "-" else opener(name, "rb") as file:
        if not name.endswith(".csv"):
            yield from npy_blocks(name, file, heights)
        while name.endswith(".csv") and (lines := list(itertools.islice(file, 4096))):
            yield np.loadtxt(lines, dtype, delimiter=",", ndmin=2)


def main(dtype: str, *names: str) -> None:
    heights: list[int] = []
    a, b = (file_blocks(name, dtype, heights) for name in names)
    np.save("x.npy", update(zip(a, b, itertools.repeat(None))))


if __name__ == "__main__":
    main(*sys.argv[1:])
