"""Sketches: random matrices S with few rows, for which |S y| is close to |y|."""

from typing import Any, NamedTuple

from ._call import Call
from ._design import Design, Group, call_for, describe_design, groups_of
from ._native import Names, lib
from ._ranks import together
from ._sparse import split_sparse

SKETCH_KINDS = Names("skf_sketch_kind", "SKF_SKETCH_", lib.skf_sketch_kind_name)


class SketchSize(NamedTuple):
    rows: int
    nonzeros: int


def sketch(
    a: Any,
    rows: int,
    nonzeros: int = 0,
    *,
    kind: str = "sparse",
    design: Design | None = None,
    seed: int = 0,
    first_row: int = 0,
    total_rows: int = 0,
    device: Any = "auto",
    memory: int | str | None = None,
    comm: Any = None,
) -> Any:
    """Returns `S @ a`, in one read of `a`, which may be sparse. The same arguments give the
    same S for any array.

    Args:
        kind: "sparse" has `nonzeros` random signs in each column, 8 by default. "gaussian" is
            dense. "sample" picks the rows that `design` draws, by default uniformly.
        first_row, total_rows: Say that `a` is a block of a larger matrix. The sketches of the
            blocks add up to that of the whole.
        comm: An mpi4py communicator, whose ranks each pass their own rows.
    """
    if comm is not None:
        return together(sketch, locals())
    code = SKETCH_KINDS.code(kind, "kind")
    if design is not None and kind != "sample" or nonzeros and kind != "sparse":
        raise ValueError("`design` needs kind='sample', and `nonzeros` needs kind='sparse'")
    groups = groups_of(Group(rows) if design is None and kind == "sample" else design)
    pattern, a = split_sparse(a)
    call = call_for(groups, a, device=device, memory=memory)
    described = call.struct("skf_sketch", seed=seed, rows=rows, nonzeros=nonzeros, kind=code)
    options = call.struct("skf_sketch_options", first_row=first_row, total_rows=total_rows)
    (a,) = call.inputs(a=a)
    shape = pattern.shape if pattern else a.shape
    if len(shape) not in (1, 2) or not 0 < rows < 2**31:
        raise ValueError(f"cannot sketch an array of shape {shape} to {rows} rows")
    described.design = describe_design(call, groups, total_rows or first_row + shape[0])
    result = call.empty((rows, *shape[1:]))
    apply = lib.skf_sketch_apply_sparse if pattern else lib.skf_sketch_apply
    call.run(
        apply, described, pattern.describe(call, a) if pattern else a.view, options, result.view
    )
    return result.result()


def plan_sketch(
    unknowns: int, epsilon: float = 0.1, failure: float = 0.05, *, kind: str = "sparse"
) -> SketchSize:
    """The size at which solving a sketch gives a squared residual within 1 + `epsilon` of the
    best, failing with probability about `failure` or less: `sketch(a, *plan_sketch(n))`."""
    if not (epsilon > 0 and failure > 0):
        raise ValueError(f"epsilon ({epsilon}) and failure ({failure}) must be positive")
    call = Call()
    described = call.struct("skf_sketch", kind=SKETCH_KINDS.code(kind, "kind"))
    call.run(lib.skf_sketch_plan, unknowns, epsilon, failure, described)
    return SketchSize(described.rows, described.nonzeros if kind == "sparse" else 0)
