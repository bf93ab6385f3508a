"""Shortcuts for a small problem or block in NumPy arrays that need no conversion, where preparing a
`Call` would take longer than the work. They check nothing themselves: whatever they cannot pass on,
or the library refuses, is left to the general route, which has the messages."""

from typing import Any

import numpy as np

from ._arrays import DTYPE_CODES, FLOAT64, REAL
from ._context import Context, find_target, idle_shortcuts
from ._fit import Fit, fit_from_report
from ._native import ffi, lib

# Too little work to need Ctrl-C, or to mind doing it twice.
MOST_ENTRIES = 2**14

_POINTER = ffi.typeof("void *")
_from_buffer, _solve, _RANK_DEFICIENT = ffi.from_buffer, lib.skf_lstsq, lib.SKF_RANK_DEFICIENT
_add, _in_rows = lib.skf_accumulator_add, np.ascontiguousarray
_ROW_MAJOR, _COLUMN_MAJOR = lib.SKF_ROW_MAJOR, lib.SKF_COLUMN_MAJOR


class _Arguments:
    """Those of skf_lstsq, kept from call to call."""

    def __init__(self, device: str) -> None:
        self.context = Context(find_target(device, None, None))
        self.views = [ffi.new("skf_matrix *", {"cols": 1}) for _ in range(5)]
        self.options = ffi.new("skf_lstsq_options *", [ffi.sizeof("skf_lstsq_options")])
        self.report = ffi.new("skf_lstsq_report *", [ffi.sizeof("skf_lstsq_report")])


def _take(idle: list[_Arguments], device: str) -> _Arguments:
    try:
        return idle.pop()
    except IndexError:
        return _Arguments(device)


def _is_vector(value: Any, dtype: Any, length: int) -> bool:
    return (
        type(value) is np.ndarray
        and value.dtype is dtype
        and value.shape == (length,)
        and value.flags.c_contiguous
    )


def solve_small(
    a: Any, b: Any, weights: Any, ridge: Any, intercept: Any, statistics: Any, device: Any
) -> Fit | None:
    if a.ndim != 2 or a.size > MOST_ENTRIES or device not in ("auto", "cpu"):
        return None
    dtype, flags, (rows, cols) = a.dtype, a.flags, a.shape
    code = DTYPE_CODES.get(dtype)
    if code is None or not (flags.forc and _is_vector(b, dtype, rows)):
        return None
    if not (weights is None or _is_vector(weights, REAL[dtype], rows)):
        return None
    idle = idle_shortcuts[device]
    own = _take(idle, device)
    a_view, b_view, x_view, weights_view, errors_view = own.views
    options, by_rows = own.options, flags.c_contiguous
    options.ridge, options.intercept, options.weights = ridge, intercept, ffi.NULL
    x = np.empty(cols + intercept, dtype)
    a_view.data = _from_buffer(_POINTER, a if by_rows else a.T)
    b_view.data, x_view.data = _from_buffer(_POINTER, b), _from_buffer(_POINTER, x)
    a_view.rows, a_view.cols, b_view.rows, x_view.rows = rows, cols, rows, len(x)
    a_view.layout = _ROW_MAJOR if by_rows and cols > 1 else _COLUMN_MAJOR
    a_view.dtype = b_view.dtype = x_view.dtype = code
    if weights is not None:
        weights_view.data, weights_view.rows = _from_buffer(_POINTER, weights), rows
        weights_view.dtype, options.weights = DTYPE_CODES[weights.dtype], weights_view
    errors, options.standard_errors = None, ffi.NULL
    if statistics:
        errors = np.empty(len(x), REAL[dtype])
        errors_view.data, errors_view.rows = _from_buffer(_POINTER, errors), len(x)
        errors_view.dtype, options.standard_errors = DTYPE_CODES[errors.dtype], errors_view
    status = _solve(own.context.pointer, a_view, b_view, options, x_view, own.report)
    fit = fit_from_report(own.report, x, errors) if status <= _RANK_DEFICIENT else None
    idle.append(own)
    return fit


class SmallBlocks:
    """The views for one accumulator's blocks, for one thread at a time."""

    def __init__(self, pointer: Any, dtype: Any, cols: int, targets: int) -> None:
        self.pointer, self.dtype, self.cols, self.targets = pointer, dtype, cols, targets
        # A block may set off the reduction of a few rows for each column, with no Ctrl-C.
        self.most_rows = 4 * MOST_ENTRIES // (cols + targets) if cols + targets <= 1024 else 0
        self.views = [
            ffi.new("skf_matrix *", {"cols": n, "layout": _ROW_MAJOR, "dtype": DTYPE_CODES[kind]})
            for n, kind in ((cols, dtype), (targets, dtype), (1, REAL[dtype]))
        ]

    def add(self, a: Any, b: Any, weights: Any, device: Any) -> bool:
        shape, dtype = a.shape, self.dtype
        if a.dtype is not dtype or device not in ("auto", "cpu") or len(shape) not in (1, 2):
            return False
        lead = shape[:-1]  # nothing for a single row
        rows = shape[0] if lead else 1
        if rows > self.most_rows or shape[-1] != self.cols:
            return False
        if 8 * rows > self.most_rows and not a.flags.c_contiguous:  # the copy would cost more
            return False
        b = _as_block(b, dtype, lead, self.targets)
        a_view, b_view, weights_view = self.views
        if weights is None:
            weights_view = ffi.NULL
        elif (weights := _as_block(weights, REAL[dtype], lead, 1)) is None:
            return False
        else:
            weights_view.data, weights_view.rows = _from_buffer(_POINTER, weights), rows
        if b is None:
            return False
        a = _in_rows(a)
        a_view.data, b_view.data = _from_buffer(_POINTER, a), _from_buffer(_POINTER, b)
        a_view.rows = b_view.rows = rows
        idle = idle_shortcuts[device]
        own = _take(idle, device)
        status = _add(own.context.pointer, self.pointer, a_view, b_view, weights_view)
        idle.append(own)
        return not status


def _as_block(value: Any, dtype: Any, lead: tuple[int, ...], cols: int) -> Any:
    """`value` in C order, if it has the rows `lead`, these columns and this dtype."""
    if type(value) is np.ndarray:
        if value.dtype is not dtype:
            return None
    elif type(value) is not dtype.type and (type(value) is not float or dtype is not FLOAT64):
        return None
    else:
        value = np.array(value)
    shape = value.shape
    return _in_rows(value) if (cols == 1 and shape == lead) or shape == (*lead, cols) else None
