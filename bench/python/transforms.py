"""A subsampled transform and its adjoint, beside the same two products written with SciPy."""

import functools
from typing import Any

import numpy as np
import scipy.fft
from harness import Bench
from sketchfit import operators


def by_scipy(forward: Any, backward: Any, rows: Any, x: Any) -> Any:
    samples = forward(x, norm="ortho", workers=-1).ravel()[rows]
    filled = np.zeros(x.size, samples.dtype)
    filled[rows] = samples
    return backward(filled.reshape(x.shape), norm="ortho", workers=-1)


def distance(wanted: Any, found: Any) -> float:
    return float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))


def main() -> None:
    bench = Bench("A^H A x, for a quarter of a transform's rows")
    rng = np.random.default_rng(0)
    kinds = {
        "fourier": (scipy.fft.fftn, scipy.fft.ifftn, np.complex128),
        "cosine": (scipy.fft.dctn, scipy.fft.idctn, np.float64),
        "hadamard": (None, None, np.float64),
        "wavelets": (None, None, np.float64),
    }
    shapes: list[tuple[int, ...]] = [(16, 16), (2**16,), (256, 256), (128, 128, 64)]
    for shape in bench.sizes(quick=shapes[:1], full=shapes[1:]):
        for name, (forward, backward, dtype) in kinds.items():
            x: Any = rng.standard_normal(shape).astype(dtype)
            rows = np.sort(rng.choice(x.size, x.size // 4, replace=False))
            a = getattr(operators, name)(shape)[rows]
            entries: dict[str, Any] = {"sketchfit": functools.partial((a.H @ a).apply, x)}
            error = None
            if forward:
                entries["SciPy"] = functools.partial(by_scipy, forward, backward, rows, x)
                error = functools.partial(distance, entries["SciPy"]())
            bench.compare(f"{name} {' x '.join(map(str, shape))}", entries, error)
    bench.finish()


if __name__ == "__main__":
    main()
