"""One problem, with one or several right-hand sides."""

from typing import Any

import numpy as np

from ._arrays import ABSENT, FLOAT64, INT32, Array
from ._call import UNTRUSTED, Call
from ._fit import Fit, fit_from_report
from ._native import lib


def mismatch(shape: tuple[int, ...], other: Array, rule: str) -> ValueError:
    return ValueError(
        f"the shapes do not match: a is {shape} and {other.name} is {other.shape}, but {rule}"
    )


def check_right_sides(shape: tuple[int, ...], b: Array) -> None:
    if len(b.shape) not in (1, 2) or b.shape[0] != shape[0]:
        raise mismatch(shape, b, "b must be a vector or matrix with as many rows as a")


def solve_single(
    call: Call,
    solver: Any,
    a: Any,
    cols: int,
    b: Array,
    weights: Array,
    options: Any,
    statistics: bool,
) -> Fit:
    """Runs a `solver` with the signature of skf_lstsq, whose A is `a`. It completes `options`.
    Several right-hand sides are reported as the members of a batch."""
    shape = (cols + options.intercept, *b.shape[1:])
    x = call.empty(shape)
    errors = ABSENT
    if statistics:
        errors = call.empty(shape, call.real)
        options.standard_errors = errors.view
    if weights is not ABSENT:
        options.weights = weights.view
    report = call.struct("skf_lstsq_report")
    several = shape[1:] not in ((), (1,))
    if several:
        norms, estimates = (call.empty(shape[1:], FLOAT64, host=True) for _ in range(2))
        options.residual_norms, options.error_estimates = norms.pointer, estimates.pointer
    call.run(solver, a, b.view, options, x.view, report, allow=UNTRUSTED)
    fit = fit_from_report(report, x.result(), errors.result() if statistics else None)
    if several:
        _share_among_members(call, fit, shape[1])
        fit.residual_norm, fit.error_estimate = norms.result(), estimates.result()
    return call.finish(fit)


def _share_among_members(call: Call, fit: Fit, members: int) -> None:
    def repeated(value: Any, dtype: Any) -> Any:
        return call.kind.from_numpy(np.full(members, value, dtype))

    fit.members = members
    fit.members_deficient = members if call.status == lib.SKF_RANK_DEFICIENT else 0
    fit.members_failed = members if call.status in UNTRUSTED else 0
    fit.status = repeated(call.status, INT32)
    fit.rank = repeated(fit.rank, INT32)
    fit.minimum_norm = repeated(fit.minimum_norm, INT32)
    fit.condition = repeated(fit.condition, FLOAT64)
