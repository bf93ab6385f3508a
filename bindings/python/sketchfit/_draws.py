"""Draws from designs, and how good they turned out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._arrays import ABSENT, DTYPE_CODES, FLOAT64, INT64, Array
from ._call import Call
from ._design import Design, Group, call_for, count_outcomes, describe_design, groups_of
from ._native import ffi, lib
from ._ranks import together
from ._scores import SCORE_KINDS, count_blocks
from ._scores import scores as find_scores
from ._sparse import split_sparse


@dataclass(slots=True, eq=False)
class Sample:
    """Drawn rows and their weights w (not its root), one replicate after another. Replicate r has
    the positions `starts[r]:starts[r + 1]`, and its group g starts at
    `group_starts[r * groups + g]`."""

    rows: Any
    weights: Any
    starts: Any
    group_starts: Any = None


class Distortion(NamedTuple):
    """The extremes of |weighted drawn rows of A times u|^2 / |u|^2, for each draw."""

    smallest: Any  # 0 if the draw lost rank; 1/2 or more is good
    largest: Any
    distortion: Any  # the farther of the two from 1


def row_lists(call: Call, rows: Any) -> tuple[int, Any]:
    """The number of lists in a `Sample` or an array of indices, and their `skf_row_lists *`."""
    is_sample = isinstance(rows, Sample)
    indices = call.input(rows.rows if is_sample else rows, "rows", INT64)
    weights = starts = ABSENT
    if is_sample:
        weights = call.input(rows.weights, "the sample's weights", call.real)
        starts = call.input(rows.starts, "starts", INT64)
        if starts.ndim != 1 or not starts.shape[0] or (indices and indices.ndim != 1):
            raise ValueError("rows and starts must be vectors, and starts may not be empty")
        if weights and weights.shape != indices.shape:
            raise ValueError(f"the sample has {indices.shape} rows, but {weights.shape} weights")
        bounds = starts.numpy()
        lengths = bounds[1:] - bounds[:-1]
        if bounds[0] < 0 or lengths.min(initial=0) < 0:
            raise ValueError("starts may not be negative, nor decrease")
        count, longest = len(bounds) - 1, int(lengths.max(initial=0))
        total = indices.shape[0] if indices else int(bounds[-1])
    elif indices.ndim == 2:
        count, longest = indices.shape
        total = count * longest
    else:
        raise ValueError(f"rows has shape {indices.shape}, but must be (batch, length) or a Sample")
    arrays = {"indices": indices, "weights": weights, "starts": starts}
    pointers = {name: _beside_outputs(call, array).pointer for name, array in arrays.items()}
    return count, call.struct("skf_row_lists", longest=longest, total=total, **pointers)


def _beside_outputs(call: Call, array: Array) -> Array:
    if array.on_gpu and call.kind.gpu is None:
        return call.read(array.numpy(), array.name)
    return call.beside_outputs(array)


def draw(
    design: Design,
    *,
    seed: int = 0,
    replicates: int = 1,
    first_replicate: int = 0,
    like: Any = None,
    device: Any = "auto",
    memory: int | str | None = None,
    comm: Any = None,
) -> Sample:
    """Draws a design. Equal scores and seeds give equal rows and weights on every device.

    Args:
        first_replicate: So that a series can be drawn in parts.
        like: The matrix that the rows belong to. It gives the default number of outcomes, the
            precision of the weights, and the kind and device of the result.
        comm: An mpi4py communicator, whose ranks each pass their own rows.
    """
    if comm is not None:
        return together(draw, locals())
    groups = groups_of(design)
    pattern, like = split_sparse(like)
    call = call_for(groups, like, device=device, memory=memory)
    matrix = call.read(like, "like")
    call.adopt_dtype([matrix])
    height = (pattern.shape if pattern else matrix.matrix_shape)[0] if matrix else None
    described = describe_design(call, groups, height)
    options = call.struct(
        "skf_draw_options", seed=seed, replicates=replicates, first_replicate=first_replicate
    )
    if replicates < 1:
        raise ValueError(f"replicates is {replicates}, but must be at least 1")
    capacity = ffi.new("int64_t *")
    call.run(lib.skf_sample_capacity, described, replicates, capacity)
    outputs = {
        "rows": call.empty((capacity[0],), INT64),
        "weights": call.empty((capacity[0],), call.real),
        "starts": call.empty((replicates + 1,), INT64),
        "group_starts": call.empty((replicates * described.count + 1,), INT64),
    }
    sample = call.struct(
        "skf_sample",
        capacity=capacity[0],
        dtype=DTYPE_CODES[call.dtype],
        memory=call.memory,
        **{name: array.pointer for name, array in outputs.items()},
    )
    lists = call.struct("skf_row_lists")
    call.run(lib.skf_draw, described, options, sample, lists)
    rows, weights, starts, group_starts = (array.result() for array in outputs.values())
    if lists.total < capacity[0]:
        rows, weights = rows[: lists.total], weights[: lists.total]
    return Sample(rows, weights, starts, group_starts)


def sample(
    a: Any,
    count: int = 0,
    scores: Any = "uniform",
    *,
    target: Any = None,
    scheme: str = "iid",
    fixed: int = 0,
    levels: Sequence[tuple[int, int]] = (),
    block_rows: int = 1,
    allow_zeros: bool = False,
    seed: int = 0,
    replicates: int = 1,
    device: Any = "auto",
    memory: int | str | None = None,
    comm: Any = None,
) -> Sample:
    """Draws rows of `a`, with the weights that make them stand for all.

    `scores` is "uniform", "norm", "leverage", "approximate", an array or a `Distribution`.
    Computed scores are those of [a target]. The other arguments are those of `Group` and `draw`.
    With `comm`, an mpi4py communicator, each rank passes its own rows.
    """
    if comm is not None:
        return together(sample, locals())
    shared = {"seed": seed, "device": device, "memory": memory}
    if isinstance(scores, str) and scores != "uniform":
        SCORE_KINDS.code(scores, "scores, unless 'uniform',")
        scores = find_scores(a, scores, target=target, block_rows=block_rows, **shared).values
        allow_zeros = True
    elif target is not None:
        raise ValueError("`target` needs the scores 'leverage', 'approximate' or 'norm'")
    group = Group(
        count,
        scores,
        scheme,
        outcomes=count_blocks(a.shape[0] if hasattr(a, "tocsr") else len(a), block_rows),
        fixed=fixed,
        levels=levels,
        allow_zeros=allow_zeros,
        block_rows=block_rows,
    )
    return draw(group, replicates=replicates, like=a, **shared)


def expected_draws(design: Design, *, device: Any = "auto") -> Any:
    """How often one replicate draws each outcome on average, group after group."""
    groups = groups_of(design)
    call = call_for(groups, device=device)
    described = describe_design(call, groups)
    expected = call.empty((max(count_outcomes(described), 0),), FLOAT64)
    call.run(lib.skf_expected_draws, described, expected.view)
    return expected.result()


def measure_draws(
    a: Any,
    rows: Any,
    design: Design | None = None,
    *,
    orthonormal: bool = False,
    device: Any = "auto",
    memory: int | str | None = None,
) -> Distortion:
    """Measures each replicate of a `Sample` against all of `a`, into NumPy arrays.

    `design` gives the rows' masses, which are 1 by default. The norm of u is that of `a @ u` in
    this measure, or with `orthonormal` the Euclidean one.
    """
    groups = groups_of(design)
    pattern, a = split_sparse(a)
    call = call_for(groups, a, device=device, memory=memory)
    if pattern and call.kind.gpu is not None and not call.kind.includes(a):
        raise ValueError("the design is on a GPU, so the sparse matrix must be there too")
    a = call.beside_outputs(*call.inputs(a=a))
    described = describe_design(call, groups, (pattern.shape if pattern else a.matrix_shape)[0])
    count, lists = row_lists(call, rows)
    results = ffi.new("skf_distortion[]", count)
    measure = lib.skf_measure_draws_sparse if pattern else lib.skf_measure_draws
    matrix = pattern.describe(call, a) if pattern else a.view
    call.run(measure, matrix, bool(orthonormal), described, count, lists, results)
    return Distortion(
        *(np.array([getattr(result, name) for result in results]) for name in Distortion._fields)
    )
