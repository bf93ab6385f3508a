"""`lstsq`, which chooses between the solvers by the shapes of its arguments."""

from typing import Any

import numpy as np

from . import _batch
from ._arrays import ABSENT, Array
from ._batch import Request, solve_members
from ._call import Call
from ._draws import Sample, row_lists
from ._fit import METHODS, Fit
from ._iterative import iterate, operator_for
from ._native import lib
from ._operator import is_operator
from ._ranks import together
from ._single import check_right_sides, mismatch, solve_single
from ._small import solve_small
from ._sparse import split_sparse

# One solve serves a shared design and has more to report, but the batch solver is made for more
# right-hand sides than this.
_MOST_SOLVED_TOGETHER = 64


def lstsq(
    a: Any,
    b: Any,
    weights: Any = None,
    ridge: Any = 0.0,
    method: str = "exact",
    epsilon: float = 0.1,
    seed: int = 0,
    statistics: bool = False,
    check: bool = False,
    device: Any = "auto",
    *,
    intercept: bool = False,
    failure: float = 0.05,
    count: int = 0,
    full_pass: bool = True,
    memory: int | str | None = None,
    rows: Any = None,
    factor: bool = False,
    wait: bool = True,
    tolerance: float = 0.0,
    max_iterations: int = 0,
    condition: float = 0.0,
    scale: bool = True,
    comm: Any = None,
) -> Fit:
    """Minimises `sum(weights * |b - a @ x|**2) + ridge * |x|**2`, and among the minimisers `|x|`.

    ==============  ==========================  ================  ==========================
    a               b                           weights           x
    ==============  ==========================  ================  ==========================
    (m, n)          (m,)                        (m,)              (n,)
    (m, n)          (m, k)                      (m,) or (m, k)    (n, k): k members
    (batch, m, n)   (batch, m), (batch, m, k)   (m,), (batch, m)  (batch, n), (batch, n, k)
    ==============  ==========================  ================  ==========================

    A matrix `a` may be sparse, or an operator: one of `sketchfit.operators`, or SciPy's
    `LinearOperator`. Operators, and sparse matrices with both sides beyond 4,096, go to "lsmr".
    A smaller one reports that method too, if iterating reached a factorisation's accuracy sooner.

    Args:
        ridge: A number, or in a batch one for each member. It leaves the intercept alone.
        method: "exact" is as accurate as "qr", which is Householder QR. "sketch" and "sample"
            promise a squared residual within 1 + `epsilon` of the best, except with probability
            `failure`. They solve exactly where that is cheaper, unless `count` fixes their rows.
            `full_pass=False` saves the read that measures their residual.
        statistics: Also find the standard errors.
        check: Solve again by LAPACK, and compare.
        device: "auto", "cpu", "cuda" or "cuda:N".
        intercept: A column of ones precedes `a`, so `x` has one more row, its first.
        memory: The most scratch memory, in bytes or as "512M".
        rows: Makes a batch whose members are lists of rows of `a` and `b`: an integer array of
            shape (batch, length), or a `Sample`.
        factor: In a batch, also return each member's triangular factor.
        wait: False returns as soon as a batch of PyTorch or CuPy arrays is queued on the stream.
        tolerance: For "lsmr", the relative error wanted in scaled x; by default 1e-10, or 1e-5 in
            single precision. `max_iterations` is 10,000 by default. `condition`, a bound on the
            scaled condition number, saves finding one. `scale=False` leaves the columns alone, so
            that a rank-deficient problem gets the shortest x.
        comm: An mpi4py communicator, whose ranks each pass their own rows.

    Raises:
        ValueError: The input is bad.
        Error: A single problem failed. A batch reports each member's fate in `status` instead.
    """
    if comm is not None:
        return together(lstsq, locals())
    if a is None or b is None:
        raise ValueError("a and b must be arrays, not None")
    if type(a) is np.ndarray and method == "exact" and type(ridge) is float and seed == 0:
        asks = check or count or factor or tolerance or max_iterations or condition
        if not asks and scale and rows is None and memory is None:
            if fit := solve_small(a, b, weights, ridge, bool(intercept), statistics, device):
                return fit
    pattern = op = None
    if method == "lsmr" or type(a) is not np.ndarray and is_operator(a):
        op = operator_for(a, b)
        call = op.new_call(b, weights, device=device, memory=memory)
    elif tolerance or max_iterations or condition or not scale:
        raise ValueError(
            "`tolerance`, `max_iterations`, `condition` and `scale` need method='lsmr'"
        )
    else:
        pattern, a = split_sparse(a)
        call = Call(a, b, weights, device=device, memory=memory)
    options = call.struct("skf_lstsq_options")
    options.method = code = METHODS.code(method, "method")
    options.intercept, options.check = bool(intercept), bool(check)
    if code > lib.SKF_METHOD_QR or count:
        call.fill(options, epsilon=epsilon, failure=failure, count=count)
        options.skip_full_pass = not full_pass
        if not (epsilon > 0 and failure > 0):
            raise ValueError(f"epsilon ({epsilon}) and failure ({failure}) must be positive")
    one_ridge = isinstance(ridge, _batch.NUMBER) or not np.shape(ridge)
    call.fill(options, seed=seed, ridge=ridge if one_ridge else 0.0)

    if (op or pattern) and (rows is not None or factor or not one_ridge):
        raise ValueError("only a batch of dense matrices takes `rows`, `factor` or many ridges")
    if op:
        limits = {"tolerance": tolerance, "most_iterations": max_iterations, "condition": condition}
        return iterate(call, op, b, weights, options, statistics, unscaled=not scale, **limits)
    a, b, weights = call.inputs(a=a, b=b, weights=weights)
    if pattern:
        _check_shapes(pattern.shape, b, weights)
        if weights.shape[1:] not in ((), (1,)):
            raise ValueError("a sparse `a` is one problem, with one weight a row")
        csr, cols = pattern.describe(call, a), pattern.shape[1]
        return solve_single(call, lib.skf_lstsq_sparse, csr, cols, b, weights, options, statistics)
    if len(a.shape) == 2 and rows is None:
        _check_shapes(a.shape, b, weights)
        if b.shape[1:] in ((), (1,)):
            if factor or not one_ridge:
                raise ValueError("only a batch takes `factor`, or an array for `ridge`")
            return solve_single(
                call, lib.skf_lstsq, a.view, a.shape[1], b, weights, options, statistics
            )
        if one_ridge and wait and not factor and weights.shape != b.shape:
            if fit := _solve_together(call, a, b, weights, options, statistics):
                return fit
    elif len(a.shape) != (3 if rows is None else 2):
        wanted = "(m, n) or (batch, m, n)" if rows is None else "(m, n) with `rows`"
        raise ValueError(f"a has shape {a.shape}, but must be {wanted}")
    request = Request(ridge, statistics, bool(check), factor, wait)
    return _solve_batch(call, a, b, weights, rows, options, request)


def _check_shapes(shape: tuple[int, ...], b: Array, weights: Array) -> None:
    check_right_sides(shape, b)
    if weights is not ABSENT and weights.shape not in (shape[:1], (shape[0], 1), b.shape):
        raise mismatch(shape, weights, "there must be one for each row of a, or each entry of b")


def _solve_together(
    call: Call, a: Array, b: Array, weights: Array, options: Any, statistics: bool
) -> Fit | None:
    """None leaves a shared design to the batch solver, in which a member can fail alone."""
    only_here = call.ranks or options.count or (options.intercept and options.ridge)
    few = 0 < b.shape[1] <= _MOST_SOLVED_TOGETHER
    if not (few or only_here or options.method != lib.SKF_METHOD_EXACT):
        return None
    try:
        return solve_single(
            call, lib.skf_lstsq, a.view, a.shape[1], b, weights, options, statistics
        )
    except (ValueError, RuntimeError):
        if only_here or call.status not in (lib.SKF_NON_FINITE, lib.SKF_NOT_CONVERGED):
            raise
    call.message = ""
    return None


def _solve_batch(
    call: Call, a: Array, b: Array, weights: Array, rows: Any, options: Any, request: Request
) -> Fit:
    if call.ranks:
        raise ValueError(
            "`comm` shares one problem; for a batch, let each rank solve its own members"
        )
    if options.count:
        raise ValueError("a batch is solved exactly, so it takes no `count`")
    if call.kind.gpu is not None:
        a, b, weights = map(call.beside_outputs, (a, b, weights))
    design = a
    if options.intercept:
        if options.ridge or np.shape(request.ridge):
            raise ValueError(
                "a batch cannot take both `intercept` and `ridge`; centre the data, or add a "
                "column of ones, which the ridge then shrinks too"
            )
        design = _batch.with_ones(call, a)
    if rows is not None:
        members = _batch.listed_members(design, b, weights, *row_lists(call, rows))
    elif len(a.shape) == 3:
        members = _batch.stacked_members(design, b, weights)
    else:
        members = _batch.column_members(design, b, weights)
    fit = solve_members(call, members, request)
    if fit.members_failed and fit.members_failed == fit.members and rows is None:
        if a.ndim == 2:
            _batch.check_shared(a)
        if weights and not members.weights.member_stride:
            _batch.check_shared(weights)
    return fit


def lstsq_groups(a: Any, b: Any, starts: Any, weights: Any = None, **options: Any) -> Fit:
    """Fits each run of rows `starts[p]:starts[p + 1]`, such as the groups of a sorted table, as a
    member of one batch. `options` are those of `lstsq`."""
    return lstsq(a, b, weights, rows=Sample(None, None, starts), **options)
