"""Batches whose members differ in size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import DTYPE_CODES, INT64, REAL
from ._batch import Members, Request, solve_members
from ._call import Call
from ._fit import Fit
from ._native import ffi, lib
from ._single import mismatch

Lists = dict[str, Sequence[Any]]  # "a", "b" and perhaps "weights"
_POINTER, _from_buffer = ffi.typeof("void *"), ffi.from_buffer
_ROW_MAJOR, _COLUMN_MAJOR = lib.SKF_ROW_MAJOR, lib.SKF_COLUMN_MAJOR


def lstsq_ragged(
    a: Sequence[Any],
    b: Sequence[Any],
    weights: Sequence[Any] | None = None,
    ridge: Any = 0.0,
    *,
    statistics: bool = False,
    check: bool = False,
    factor: bool = False,
    device: Any = "auto",
    memory: int | str | None = None,
) -> Fit:
    """Solves a batch whose members differ in size, given as lists of arrays, without copying them.
    `x`, `standard_errors` and `r` come back as lists. The other arguments are those of `lstsq`."""
    given = {"a": a, "b": b} if weights is None else {"a": a, "b": b, "weights": weights}
    if not len(a) or any(len(arrays) != len(a) for arrays in given.values()):
        raise ValueError(f"{', '.join(given)} must be lists of one length, and not empty")
    call = Call(*a, *b, *given.get("weights", ()), device=device, memory=memory)
    shapes, views = _as_they_are(call, given) or _converted(call, given)
    sides = shapes["b"][0][1:]
    rows, cols = map(max, zip(*shapes["a"], strict=True))
    widths = {"a": cols, "b": sides[0] if sides else 1, "weights": 1}
    batches = {name: _describe(call, own, rows, widths[name]) for name, own in views.items()}
    members = Members(
        len(a), rows, cols, sides, batches["a"], batches["b"], batches.get("weights", ffi.NULL)
    )
    fit = solve_members(call, members, Request(ridge, statistics, bool(check), factor))
    fit.x = [fit.x[p, :n] for p, (_, n) in enumerate(shapes["a"])]
    if statistics:
        fit.standard_errors = [fit.standard_errors[p, :n] for p, (_, n) in enumerate(shapes["a"])]
    if factor:
        fit.r = [fit.r[p, :n, :n] for p, (_, n) in enumerate(shapes["a"])]
    return fit


def _converted(call: Call, given: Lists) -> tuple[Lists, Lists]:
    """The shapes and the `skf_matrix` views of the members. Sets the call's dtype."""
    lists = {
        name: [call.read(value, f"{name}[{p}]") for p, value in enumerate(values)]
        for name, values in given.items()
    }
    call.adopt_dtype([array for arrays in lists.values() for array in arrays])
    sides = lists["b"][0].shape[1:]
    for design, right, *own in zip(*lists.values(), strict=True):
        if design.ndim != 2 or len(sides) > 1 or right.shape != (design.shape[0], *sides):
            raise mismatch(design.shape, right, "each a must be (m, n), and b (m,) or (m, k)")
        if own and own[0].shape != design.shape[:1]:
            raise mismatch(design.shape, own[0], "there must be one for each row")
    views: Lists = {}
    for name, arrays in lists.items():
        dtype = call.real if name == "weights" else call.dtype
        views[name] = [call.beside_outputs(array.convert(dtype)).view[0] for array in arrays]
    return {name: [array.shape for array in arrays] for name, arrays in lists.items()}, views


def _as_they_are(call: Call, given: Lists) -> tuple[Lists, Lists] | None:
    """The same, several times as fast, or None unless all are NumPy arrays that need no change."""
    first = given["a"][0]
    if type(first) is not np.ndarray or first.dtype not in DTYPE_CODES:
        return None
    shapes: Lists = {}
    views: Lists = {}
    for name, arrays in given.items():
        dtype = REAL[first.dtype] if name == "weights" else first.dtype
        if not all([type(m) is np.ndarray and m.dtype is dtype for m in arrays]):
            return None
        shapes[name] = own = [m.shape for m in arrays]
        if name == "a":
            fits = set(map(len, own)) == {2}
        else:
            sides = own[0][1:2] if name == "b" else ()
            fits = own == [(rows, *sides) for rows, _ in shapes["a"]]
        flags = [m.flags for m in arrays]
        if not (fits and all([found.aligned and found.forc for found in flags])):
            return None
        code, one = DTYPE_CODES[dtype], (1,) if len(own[0]) == 1 else ()
        views[name] = [
            (_from_buffer(_POINTER, m), *shape, *one, 0, _ROW_MAJOR, code)
            if found.c_contiguous
            else (_from_buffer(_POINTER, m.T), *shape, 0, _COLUMN_MAJOR, code)
            for m, shape, found in zip(arrays, own, flags, strict=True)
        ]
    call.dtype = first.dtype
    call.kept.append(views)
    return shapes, views


def _describe(call: Call, views: Sequence[Any], rows: int, cols: int) -> Any:
    structs = ffi.new("skf_matrix[]", views)
    table = call.read(np.frombuffer(ffi.buffer(structs), INT64), "the views")
    return call.struct(
        "skf_batch",
        rows=rows,
        cols=cols,
        views=call.beside_outputs(table).pointer,
        dtype=structs[0].dtype,
        memory=call.memory,
    )
