"""Least squares by LSMR, for operators and for matrices that are too large to factor."""

from typing import Any

import numpy as np

from ._arrays import common_dtype
from ._call import Call
from ._errors import Error
from ._fit import Fit
from ._native import ffi, lib
from ._operator import Operator, as_operator, callbacks, is_operator
from ._single import check_right_sides, mismatch, solve_single


def operator_for(a: Any, b: Any) -> Operator:
    """SciPy's operators work in the type of the vectors that they get, which b may widen."""
    if isinstance(a, Operator) or not is_operator(a):
        return as_operator(a)
    dtype = common_dtype(np.dtype(a.dtype), Call(b).read(b, "b").dtype)
    return callbacks(a.shape, a.matvec, a.rmatvec, dtype)


def iterate(
    call: Call, op: Operator, b: Any, weights: Any, options: Any, statistics: bool, **limits: Any
) -> Fit:
    """`limits` are fields of skf_iterative_options."""
    b, weights = op.inputs(call, b=b, weights=weights)
    check_right_sides(op.shape, b)
    if weights and weights.shape not in (op.shape[:1], (op.shape[0], 1)):
        raise mismatch(op.shape, weights, "there must be one for each row of a")
    count = ffi.new("int64_t *")
    iterative = call.struct("skf_iterative_options", iterations=count, **limits)

    def solver(context: Any, a: Any, b: Any, options: Any, *outputs: Any) -> Any:
        return lib.skf_lstsq_operator(context, a, b, options, iterative, *outputs)

    try:
        fit = solve_single(call, solver, op.pointer, op.shape[1], b, weights, options, statistics)
    except Error as error:
        if isinstance(error.result, Fit):
            error.result.iterations = count[0]
        raise
    fit.iterations = count[0]
    return fit
