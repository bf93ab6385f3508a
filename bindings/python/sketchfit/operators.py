"""Linear operators: measurements that solvers know only by their products.

sample = operators.draw((256, 256), sketchfit.Group(16384, scheme="bernoulli"))
a = sample @ operators.fourier((256, 256)) @ operators.wavelets((256, 256)).H
b = sample @ all_measurements
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import DTYPE_CODES, FLOAT64
from ._call import Call
from ._design import Design, call_for, describe_design, groups_of
from ._native import ffi, lib
from ._operator import (
    Operator,
    as_operator,
    callbacks,
    entries,
    matrix,
    packed_view,
    product,
    read_dtype,
    read_shape,
)

__all__ = [
    "Operator",
    "as_operator",
    "callbacks",
    "coils",
    "cosine",
    "diagonal",
    "draw",
    "entries",
    "fourier",
    "gaussian",
    "hadamard",
    "matrix",
    "product",
    "read_entries",
    "repeat",
    "signs",
    "stack",
    "system",
    "wavelets",
]

Sides = int | Sequence[int]


def _transform(kind: int, shape: Sides, **fields: Any) -> Operator:
    sides = read_shape(shape, 3)
    call = Call()
    described = call.struct("skf_transform", shape=sides, kind=kind, **fields)
    return Operator(call, lib.skf_operator_transform, described, shapes=(sides, sides))


def fourier(shape: Sides, *, centred: bool = False) -> Operator:
    """`fftn(x, norm="ortho")` in 1 to 3 dimensions; if centred, `fftshift(fftn(ifftshift(x)))`."""
    return _transform(lib.SKF_TRANSFORM_FOURIER, shape, centred=bool(centred))


def cosine(shape: Sides) -> Operator:
    """SciPy's `dctn(x, norm="ortho")`, in 1 to 3 dimensions."""
    return _transform(lib.SKF_TRANSFORM_COSINE, shape)


def hadamard(shape: Sides) -> Operator:
    """The unitary Hadamard transform in Sylvester's order. Lengths are powers of two."""
    return _transform(lib.SKF_TRANSFORM_HADAMARD, shape)


def wavelets(shape: Sides, taps: int = 4, levels: int = 0) -> Operator:
    """From a signal to its periodic Daubechies coefficients; `.H` goes back. `taps` is 2 (Haar),
    4, 6 or 8. By default the levels go on until one coarse entry is left."""
    return _transform(lib.SKF_TRANSFORM_WAVELET, shape, taps=taps, levels=levels)


def _random(kind: int, rows: int, cols: int, seed: int, dtype: Any) -> Operator:
    stored = read_dtype(dtype)
    arguments = kind, rows, cols, DTYPE_CODES[stored], seed
    return Operator(Call(), lib.skf_operator_random, *arguments, dtype=stored)


def gaussian(rows: int, cols: int, *, seed: int = 0, dtype: Any = np.float64) -> Operator:
    """Independent normal entries of variance 1 / rows."""
    return _random(lib.SKF_RANDOM_GAUSSIAN, rows, cols, seed, dtype)


def signs(rows: int, cols: int, *, seed: int = 0, dtype: Any = np.float64) -> Operator:
    """Independent entries +-1 / sqrt(rows)."""
    return _random(lib.SKF_RANDOM_SIGNS, rows, cols, seed, dtype)


def system(values: Any, weights: Any = None, *, alpha: float = 0.0, beta: float = 0.0) -> Operator:
    """A bounded orthonormal or Riesz system: `values[i, j]` is function j at point i, and row i
    gets the root of `weights[i]`, by default 1 / points. Unless the Riesz bounds are given, they
    are computed as the extreme eigenvalues of the Gram matrix."""
    call = Call(values, weights)
    (values,) = call.inputs(values=values)
    if values.ndim != 2:
        raise ValueError(f"values has shape {values.shape}, but must be (points, functions)")
    arguments = values.view, call.input(weights, "weights", FLOAT64).view, alpha, beta
    return Operator(call, lib.skf_operator_system, *arguments, dtype=call.dtype)


def diagonal(factors: Any) -> Operator:
    """Multiplies entry by entry with an array of any shape."""
    call = Call(factors)
    (factors,) = call.inputs(factors=factors)
    view = packed_view(factors.convert(call.dtype, contiguous=True), math.prod(factors.shape), 1)
    shapes = factors.shape, factors.shape
    return Operator(call, lib.skf_operator_diagonal, view, dtype=call.dtype, shapes=shapes)


def coils(maps: Any) -> Operator:
    """From an image to `maps * image`, for sensitivities of shape (coils, ...)."""
    call = Call(maps)
    (maps,) = call.inputs(maps=maps)
    if maps.ndim < 2:
        raise ValueError(f"maps has shape {maps.shape}, but must be (coils, ...)")
    maps.convert(call.dtype, contiguous=True)
    view = packed_view(maps, maps.shape[0], math.prod(maps.shape[1:]))
    shapes = maps.shape, maps.shape[1:]
    return Operator(call, lib.skf_operator_coils, view, dtype=call.dtype, shapes=shapes)


def draw(shape: Sides, design: Design, *, seed: int = 0) -> Operator:
    """Picks the entries that a design draws, each times the root of its weight. `draw(...) @ op`
    subsamples an operator, and `draw(...) @ y` the measurements."""
    sides = read_shape(shape)
    groups = groups_of(design)
    call = call_for(groups)
    arguments = math.prod(sides), describe_design(call, groups, math.prod(sides)), seed
    return Operator(call, lib.skf_operator_draw, *arguments, shapes=(None, sides))


def read_entries(op: Operator) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The flat indices and the weights of an operator from `entries` or `draw`."""
    indices, weights = np.empty(op.shape[0], np.int64), np.empty(op.shape[0])
    pointers = ffi.from_buffer("int64_t[]", indices), ffi.from_buffer("double[]", weights)
    Call().run(lib.skf_operator_read_entries, op.pointer, *pointers)
    return indices, weights


def stack(parts: Sequence[Any]) -> Operator:
    """The rows of each part in turn."""
    own = [as_operator(part) for part in parts]
    shapes = None, max((part.input_shape for part in own), key=len, default=None)
    pointers = [part.pointer for part in own]
    return Operator(Call(), lib.skf_operator_stack, len(own), pointers, parts=own, shapes=shapes)


def repeat(part: Any, copies: int) -> Operator:
    """Applies `part` to each of `copies` signals, such as the coils' images."""
    own = as_operator(part)
    shapes = (copies, *own.output_shape), (copies, *own.input_shape)
    create = lib.skf_operator_repeat
    return Operator(Call(), create, own.pointer, copies, parts=[own], shapes=shapes)
