"""A shortcut for one small problem in NumPy arrays that need no conversion, where preparing a
`Call` would take longer than the solve. It checks nothing of its own: whatever it cannot pass on,
or the library refuses, is left to the general route, which has the messages."""

from typing import Any

import numpy as np

from ._arrays import DTYPE_CODES, REAL
from ._context import Context, find_target, idle_shortcuts
from ._fit import Fit, fit_from_report
from ._native import ffi, lib

# Too little work to need Ctrl-C, or to mind doing it twice.
MOST_ENTRIES = 2**14

_POINTER = ffi.typeof("void *")
_from_buffer, _solve, _RANK_DEFICIENT = ffi.from_buffer, lib.skf_lstsq, lib.SKF_RANK_DEFICIENT
_ROW_MAJOR, _COLUMN_MAJOR = lib.SKF_ROW_MAJOR, lib.SKF_COLUMN_MAJOR


class _Arguments:
    """Those of skf_lstsq, kept from call to call."""

    def __init__(self, device: str) -> None:
        self.context = Context(find_target(device, None, None))
        self.views = [ffi.new("skf_matrix *", {"cols": 1}) for _ in range(4)]
        self.options = ffi.new("skf_lstsq_options *", [ffi.sizeof("skf_lstsq_options")])
        self.report = ffi.new("skf_lstsq_report *", [ffi.sizeof("skf_lstsq_report")])


def _is_vector(value: Any, dtype: Any, length: int) -> bool:
    return (
        type(value) is np.ndarray
        and value.dtype is dtype
        and value.shape == (length,)
        and value.flags.c_contiguous
    )


def solve_small(
    a: Any, b: Any, weights: Any, ridge: Any, intercept: Any, device: Any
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
    try:
        own = idle.pop()
    except IndexError:
        own = _Arguments(device)
    a_view, b_view, x_view, weights_view = own.views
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
    status = _solve(own.context.pointer, a_view, b_view, options, x_view, own.report)
    fit = fit_from_report(own.report, x) if status <= _RANK_DEFICIENT else None
    idle.append(own)
    return fit
