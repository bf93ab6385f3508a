"""Products with operators. Each is made beforehand, as for an iteration."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft
import scipy.linalg
from sketchfit import operators
from transforms import distance
from trial import Outcome, Trial


def draw_shape(trial: Trial, size: int, powers_of_two: bool = False) -> tuple[int, ...]:
    """Sides are powers of two, or have small factors, or are any numbers at all."""
    dimensions = trial.choose([1, 1, 2, 2, 3])
    sides = [max(size ** (1 / dimensions) * trial.random.uniform(0.7, 1.4), 2) for _ in range(3)]
    kind = 0 if powers_of_two else trial.choose([0, 1, 2])
    exact = [2 ** round(math.log2(side)) if kind == 0 else round(side) for side in sides]
    return tuple(scipy.fft.next_fast_len(n, True) if kind == 1 else n for n in exact[:dimensions])


def draw_size(trial: Trial) -> int:
    return trial.size(tiny=(16, 2e3), ragged=(4e3, 2e5), large=(3e5, 2e6))


def hadamard(x: Any, axes: tuple[int, ...], **unused: Any) -> Any:
    """As a Kronecker product of small matrices, which lets BLAS do the work."""
    size, done = math.prod(x.shape[axis] for axis in axes), 1
    parts = np.ascontiguousarray(x).view(np.finfo(x.dtype).dtype)
    while done < size:
        side = min(32, size // done)
        factor = small_hadamard(side, parts.dtype)
        stacked = parts.reshape(done, side, -1)
        parts = factor @ stacked if stacked.shape[2] > 1 else stacked[..., 0] @ factor
        done *= side
    return parts.reshape(-1).view(x.dtype).reshape(x.shape)


@functools.cache
def small_hadamard(side: int, dtype: Any) -> Any:
    return (scipy.linalg.hadamard(side) / math.sqrt(side)).astype(dtype)


TRANSFORMS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "fourier": (scipy.fft.fftn, scipy.fft.ifftn),
    "cosine": (scipy.fft.dctn, scipy.fft.idctn),
    "hadamard": (hadamard, hadamard),
}


def by_peer(name: str, shape: tuple[int, ...], rows: Any, adjoint: bool, x: Any, **how: Any) -> Any:
    """Of a vector or a matrix of them. `rows` is None for the whole transform."""
    size, others = math.prod(shape), x.shape[1:]
    if adjoint and rows is not None:
        x, samples = np.zeros((size, *others), x.dtype), x
        x[rows] = samples
    axes = tuple(range(len(shape)))
    y = TRANSFORMS[name][adjoint](x.reshape(*shape, *others), axes=axes, norm="ortho", **how)
    y = y.reshape(size, *others)
    return y if adjoint or rows is None else y[rows]


def transform(name: str, trial: Trial) -> Outcome:
    size = draw_size(trial)
    count = trial.between(2, size**0.5) if trial.chance(0.3) else 1
    shape = draw_shape(trial, max(size // count, 4), name == "hadamard")
    a, rows, adjoint = getattr(operators, name)(shape), None, trial.chance(0.5)
    if trial.chance(0.5):
        rows = np.sort(trial.random.choice(a.shape[0], -(-a.shape[0] // 4), replace=False))
        a = a[rows]
    x = trial.normal(a.shape[not adjoint], *[count] * (count > 1))
    peer = functools.partial(by_peer, name, shape, rows, adjoint)
    peers = {"NumPy": functools.partial(peer, x)}
    if name != "hadamard":
        peers = {f"SciPy, workers={n}": functools.partial(peer, x, workers=n) for n in (1, -1)}
    words = "adjoint " * adjoint + "sampled " * (rows is not None)
    return trial.race(
        f"{words}{shape} x {count} {trial.dtype} {trial.order}",
        lambda: a.apply(x, adjoint=adjoint, device=trial.device),
        peers,
        functools.partial(distance, peer(x.astype(np.result_type(x, float)))),
        100 * trial.eps,
    )


def wavelets(trial: Trial) -> Outcome:
    """There and back, since the two libraries order their coefficients differently."""
    import pywt

    shape, taps = draw_shape(trial, draw_size(trial)), trial.choose([2, 4, 6, 8])
    name = f"db{taps // 2}"
    levels = max(min(trial.choose([3, 48]), pywt.dwtn_max_level(shape, name)), 1)
    x, a = trial.normal(*shape), operators.wavelets(shape, taps, levels)

    def by_pywt() -> Any:
        coefficients = pywt.wavedecn(x, name, "periodization", levels)
        return pywt.waverecn(coefficients, name, "periodization")[tuple(map(slice, shape))]

    return trial.race(
        f"{shape}, {taps} taps, {levels} levels {trial.dtype} {trial.order}",
        lambda: a.apply(a.apply(x, device=trial.device), adjoint=True, device=trial.device),
        {"PyWavelets": by_pywt},
        functools.partial(distance, x),
        100 * trial.eps,
    )


def sampling(trial: Trial) -> Outcome:
    """Weighted draws with repeats, and back."""
    size = draw_size(trial)
    rows = trial.random.integers(size, size=size // trial.choose([2, 4, 16]))
    weights = trial.random.uniform(0.5, 2, len(rows))
    a, x = operators.entries(size, rows, weights), trial.normal(size)
    normal, roots = a.H @ a, np.sqrt(weights).astype(trial.real)

    def by_numpy() -> Any:
        y = np.zeros_like(x)
        np.add.at(y, rows, x[rows] * roots * roots)
        return y

    return trial.race(
        f"{len(rows)} of {size} {trial.dtype}",
        lambda: normal.apply(x, device=trial.device),
        {"NumPy": by_numpy},
        functools.partial(distance, x * np.bincount(rows, weights, size)),
        100 * trial.eps,
    )


def product(trial: Trial) -> Outcome:
    """A^H A x for parallel MRI."""
    coils, dtype = trial.between(1, 12), np.result_type(trial.dtype, np.complex64)
    shape = draw_shape(trial, max(draw_size(trial) // coils, 4))
    maps, x = trial.normal(coils, *shape, dtype=dtype), trial.normal(*shape, dtype=dtype)
    mask, axes = trial.random.random(shape) < 0.3, range(1, 1 + len(shape))
    mask.flat[0] = True
    a = operators.repeat(operators.fourier(shape)[mask], coils) @ operators.coils(maps)
    normal, conjugates = a.H @ a, maps.conj()

    def by_scipy(x: Any, workers: int = 1) -> Any:
        how = {"axes": axes, "workers": workers, "overwrite_x": True}
        spectra = scipy.fft.fftn(maps * x, **how)
        spectra *= mask
        return np.einsum("c...,c...->...", conjugates, scipy.fft.ifftn(spectra, **how))

    return trial.race(
        f"{coils} coils of {shape} {dtype} {trial.order}",
        lambda: normal.apply(x, device=trial.device),
        {f"SciPy, workers={n}": functools.partial(by_scipy, x, n) for n in (1, -1)},
        functools.partial(distance, by_scipy(x.astype(complex))),
        100 * trial.eps,
    )


FEATURES = {
    "Fourier transform, Python": functools.partial(transform, "fourier"),
    "cosine transform, Python": functools.partial(transform, "cosine"),
    "Hadamard transform, Python": functools.partial(transform, "hadamard"),
    "wavelet transform, Python": wavelets,
    "sampling operator, Python": sampling,
    "product of operators, Python": product,
}
