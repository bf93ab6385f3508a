"""Many small problems in one call."""

from math import nan
from typing import Any, NamedTuple

import numpy as np

from ._arrays import ABSENT, DTYPE_CODES, FLOAT64, INT32, Array
from ._call import Call
from ._context import device_name
from ._errors import exception
from ._fit import Fit
from ._native import STATUSES, ffi, lib
from ._single import check_right_sides, mismatch

_BATCH, _NULL = ffi.typeof("skf_batch *"), ffi.NULL
NUMBER = float | int
_ANY_STATUS = range(len(STATUSES))


class Request(NamedTuple):
    """The caller's choices for a batch."""

    ridge: Any = 0.0
    statistics: bool = False
    check: bool = False
    factor: bool = False
    wait: bool = True


class Members(NamedTuple):
    """A batch as the library takes it. `sides` is () for a vector B, and otherwise (k,)."""

    total: int
    rows: int
    cols: int
    sides: tuple[int, ...]
    a: Any
    b: Any
    weights: Any
    lists: Any = ffi.NULL
    by_columns: bool = False  # members are the columns of X


def describe(array: Array, member_axis: int | None = 0) -> Any:
    """An `skf_batch *`. With no axis for the members, they all share the array."""
    if array is ABSENT:
        return _NULL
    shape = array.shape
    if array.packed and member_axis == 0:
        rows, cols = shape[1], shape[2] if len(shape) == 3 else 1
        apart, down, across = rows * cols, cols, 1
    else:
        strides = array.strides
        if member_axis is None:
            shape, strides = (1, *shape), (0, *strides)
        elif member_axis == 1:
            shape, strides = shape[::-1], strides[::-1]
        rows, cols = (*shape, 1)[1:3]
        apart, down, across = (*strides, 1)[:3]
    dtype, memory = DTYPE_CODES[array.dtype], array.memory
    fields = array.pointer, rows, cols, apart, down, across, _NULL, _NULL, dtype, memory
    return ffi.new(_BATCH, fields)


def stacked_members(a: Array, b: Array, weights: Array) -> Members:
    count, rows, cols = a.shape
    if b.shape[:2] != (count, rows) or len(b.shape) > 3:
        raise mismatch(a.shape, b, "with a (batch, m, n), b must be (batch, m) or (batch, m, k)")
    weighting = _NULL
    if weights is not ABSENT:
        if weights.shape not in ((count, rows), (rows,)):
            rule = "with a (batch, m, n), they must be (batch, m) or (m,)"
            raise mismatch(a.shape, weights, rule)
        weighting = describe(weights, 0 if weights.ndim == 2 else None)
    return Members(count, rows, cols, b.shape[2:], describe(a), describe(b), weighting)


def column_members(a: Array, b: Array, weights: Array) -> Members:
    """A shared design, with a member for each column of B."""
    own_weights = weights.shape == b.shape
    batches = describe(a, None), describe(b, 1), describe(weights, 1 if own_weights else None)
    return Members(b.shape[1], a.shape[0], a.shape[1], (), *batches, by_columns=True)


def listed_members(a: Array, b: Array, weights: Array, count: int, lists: Any) -> Members:
    check_right_sides(a.shape, b)
    if weights and weights.shape != a.shape[:1]:
        raise mismatch(a.shape, weights, "there must be one weight for each row of a")
    batches = describe(a, None), describe(b, None), describe(weights, None)
    return Members(count, a.shape[0], a.shape[1], b.shape[1:], *batches, lists)


def with_ones(call: Call, a: Array) -> Array:
    """The batch solver has no intercept of its own."""
    ones = np.ones((*a.shape[:-1], 1), a.dtype)
    joined = a.kind.join(a.kind.copy(ones, a.dtype), a.data)
    return call.read(joined, a.name).convert(a.dtype)


def check_shared(array: Array) -> None:
    """A fault in what all members share is bad input, not a failure of each."""
    values = array.numpy()
    sound = np.isfinite(values) & (values >= 0 if array.name == "weights" else True)
    if not sound.all():
        place = [int(index) for index in np.argwhere(~sound)[0]]
        raise ValueError(f"{array.name}{place} is {values[tuple(place)]}, which it may not be")


def _set_ridge(call: Call, options: Any, ridge: Any, count: int) -> None:
    if not isinstance(ridge, NUMBER):
        ridges = call.input(ridge, "ridge", FLOAT64)
        if ridges.shape == (count,):
            options.ridges = call.beside_outputs(ridges).pointer
            return
        if ridges.shape:
            raise ValueError(f"ridge is {ridges.shape}, but must be a number or ({count},)")
        ridge = float(ridges.numpy())
    options.ridge = ridge


def solve_members(call: Call, members: Members, request: Request) -> Fit:
    count, cols, sides = members.total, members.cols, members.sides
    shape, axis = ((cols, count), 1) if members.by_columns else ((count, cols, *sides), 0)
    x = call.empty(shape)
    errors = call.empty(shape, call.real) if request.statistics else ABSENT
    factors = call.empty((count, cols, cols)) if request.factor else ABSENT
    statuses = call.empty((count,), INT32)
    ranks = call.empty((count,), INT32)
    shortest = call.empty((count,), INT32)
    conditions, norms = call.empty((count,), FLOAT64), call.empty((count, *sides), FLOAT64)

    options = call.struct("skf_batched_options")
    options.weights, options.lists, options.check = members.weights, members.lists, request.check
    options.statuses, options.ranks = statuses.pointer, ranks.pointer
    options.minimum_norms, options.conditions = shortest.pointer, conditions.pointer
    options.residual_norms = norms.pointer
    if request.statistics or request.factor:
        call.fill(options, standard_errors=describe(errors, axis), r=describe(factors))
    _set_ridge(call, options, request.ridge, count)

    arguments = count, members.a, members.b, options, describe(x, axis)
    if request.wait or request.check or not call.may_return_early():
        report = call.struct("skf_batched_report")
        call.run(lib.skf_lstsq_batched, *arguments, report, allow=_ANY_STATUS)
        if not report.complete:
            raise exception(call.status, call.message)
        device = device_name(report.device, report.device_index)
        figures = report.seconds, report.check_difference, report.check_backward_error
        deficient, failed = report.deficient, report.failed
    else:
        _queue(call, members, arguments)
        device, figures, deficient, failed = f"cuda:{call.kind.gpu}", (nan, nan, nan), None, None
    fit = Fit(
        x.result(),
        statuses.result(),
        ranks.result(),
        conditions.result(),
        norms.result(),
        shortest.result(),
        errors.result(),
        members.rows,
        cols,
        "exact",
        device,
        *figures,
    )
    fit.members, fit.members_deficient, fit.members_failed = count, deficient, failed
    fit.message, fit.r = call.message, factors.result()
    return fit


def _queue(call: Call, members: Members, arguments: tuple[Any, ...]) -> None:
    """Past its limits the library waits after all, and only a report tells a member's failure
    from a refusal."""
    limits = ffi.new("int64_t[2]")
    call.run(lib.skf_batched_limits, call.memory, DTYPE_CODES[call.dtype], limits, limits + 1)
    rows = members.lists.longest if members.lists else members.rows
    if rows > limits[0] or members.cols + members.b.cols > limits[1]:
        raise ValueError(
            f"wait=False takes at most {limits[0]} rows, and {limits[1]} columns of a and b"
        )
    call.run(lib.skf_lstsq_batched, *arguments, ffi.NULL)
