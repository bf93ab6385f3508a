"""Tall problems and batches in host memory, beside NumPy."""

from typing import Any

import numpy as np
import sketchfit
from harness import Bench


def make_problem(shape: tuple[int, ...], order: Any = "C") -> tuple[Any, Any]:
    """A well-conditioned A, and a b whose residual is a tenth of it."""
    random = np.random.default_rng(0)
    a = np.asarray(random.standard_normal(shape), order=order)
    noise = 0.1 * np.sqrt(shape[-1]) * random.standard_normal(shape[:-1])
    return a, a.sum(-1) + noise


def relative_gradient(a: Any, b: Any, x: Any) -> float:
    """|A^T r| / |A^T b|, which is 0 at the answer. It takes arrays and tensors, and batches."""
    residual = b - (a @ x[..., None])[..., 0]
    gradient, start = (float(((side[..., None, :] @ a) ** 2).sum()) for side in (residual, b))
    return float(np.sqrt(gradient / start))


def normal_equations(library: Any, a: Any, b: Any) -> Any:
    transposed = a.swapaxes(-1, -2)
    return library.linalg.solve(transposed @ a, transposed @ b[..., None])[..., 0]


def batched_qr(a: Any, b: Any) -> Any:
    r: Any = np.linalg.qr(np.concatenate([a, b[..., None]], -1), mode="r")
    return np.linalg.solve(r[:, :-1, :-1], r[:, :-1, -1:])[..., 0]


def compare(bench: Bench, shape: tuple[int, ...], order: str = "C") -> None:
    case = " x ".join(map(str, shape)) + f", order {order}"
    if not bench.wants(case):
        return
    a, b = make_problem(shape, order)
    entries = {"sketchfit": lambda: sketchfit.lstsq(a, b, device="cpu").x}
    if a.ndim == 2:
        entries["numpy.linalg.lstsq"] = lambda: np.linalg.lstsq(a, b, rcond=None)[0]
    else:
        entries["numpy.linalg.qr"] = lambda: batched_qr(a, b)
    entries["normal equations"] = lambda: normal_equations(np, a, b)
    bench.compare(case, entries, lambda x: relative_gradient(a, b, x))


def main() -> None:
    bench = Bench("Dense solves from Python")
    shrink = bench.sizes(quick=100, full=1)
    for order in "CF":
        compare(bench, (10**6 // shrink, 50), order)
    compare(bench, (10**4 // shrink, 10))
    compare(bench, (50_000 // shrink, 32, 8))
    compare(bench, (2000 // shrink, 128, 32))
    bench.finish()


if __name__ == "__main__":
    main()
