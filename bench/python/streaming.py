"""An accumulator with blocks of several heights, beside a solve of the whole matrix."""

import functools
from typing import Any

import numpy as np
import sketchfit
from harness import Bench
from numpy.typing import NDArray
from streaming_peers import update


def stream(a: NDArray[Any], b: NDArray[Any], height: int) -> Any:
    accumulator = sketchfit.Accumulator(a.shape[1], device="cpu")
    for first in range(0, len(a), height):
        accumulator.add(a[first : first + height], b[first : first + height])
    return accumulator.solve().x


def measure(bench: Bench, rows: int, cols: int, heights: list[int]) -> None:
    random = np.random.default_rng(0)
    a = random.normal(size=(rows, cols))
    a[:, 1] = a[:, 0] + 1e-6 * a[:, 1]
    b = a.sum(axis=1)
    entries = {"lstsq": lambda: sketchfit.lstsq(a, b, device="cpu").x}
    for height in heights:
        entries[f"blocks of {height}"] = functools.partial(stream, a, b, height)
    parts = [slice(first, first + heights[0]) for first in range(0, rows, heights[0])]
    blocks = [(a[part], b[part, None], None) for part in parts]
    entries[f"scipy tpqrt, {heights[0]}"] = lambda: update(blocks)
    bench.compare(f"{rows} x {cols}", entries, error=lambda x: float(abs(x - 1).max()))


def main() -> None:
    bench = Bench("Streamed rows, at condition 1e6")
    full = [(10**6, 32, [10**4, 10**5, 1000, 100]), (50000, 256, [10**4, 1000]), (5000, 32, [1])]
    for rows, cols, heights in bench.sizes(quick=[(2000, 4, [500, 10])], full=full):
        measure(bench, rows, cols, heights)
    bench.finish()


if __name__ == "__main__":
    main()
