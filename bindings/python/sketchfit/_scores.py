"""How much each row matters to a fit."""

from dataclasses import dataclass
from typing import Any

from ._arrays import FLOAT64
from ._call import Call
from ._context import device_name
from ._native import Names, lib
from ._ranks import together
from ._sparse import split_sparse

SCORE_KINDS = Names("skf_score_kind", "SKF_SCORES_", lib.skf_score_kind_name)


@dataclass(slots=True, eq=False)
class Scores:
    values: Any  # float64, one for each row or block
    rank: int  # what leverage adds up to; 0 for norms
    residuals: int  # columns of the target that added to the rank
    condition: float
    kind: str  # that was computed
    reads: int
    device: str
    seconds: float


def scores(
    a: Any,
    kind: str = "leverage",
    *,
    target: Any = None,
    weights: Any = None,
    intercept: bool = False,
    block_rows: int = 1,
    stacked: bool = False,
    sketch_rows: int = 0,
    seed: int = 0,
    device: Any = "auto",
    memory: int | str | None = None,
    comm: Any = None,
) -> Scores:
    """Scores each row of `a`, which may be sparse, and reports on the work.

    Args:
        kind: "leverage"; "approximate", which estimates that from a sketch where it is cheaper or
            `sketch_rows` is given; or "norm", for squared row norms.
        target: A vector or matrix b, for the scores of [a b].
        weights: Each row is multiplied by the root of its weight.
        block_rows: One score, their sum, for each block of this many rows: consecutive ones, or
            with `stacked` the rows t, t + blocks, and so on.
        comm: An mpi4py communicator, whose ranks each pass their own rows.
    """
    if comm is not None:
        return together(scores, locals())
    pattern, a = split_sparse(a)
    call = Call(a, target, weights, device=device, memory=memory)
    options = call.struct(
        "skf_scores_options",
        seed=seed,
        kind=SCORE_KINDS.code(kind, "kind"),
        block_rows=block_rows,
        sketch_rows=sketch_rows,
        intercept=bool(intercept),
        stacked=bool(stacked),
    )
    a, target, weights = call.inputs(a=a, target=target, weights=weights)
    options.target, options.weights = target.view, weights.view
    if pattern:
        csr = pattern.describe(call, a)
        return compute_scores(call, lib.skf_scores_sparse, csr, pattern.shape[0], options)
    return compute_scores(call, lib.skf_scores, a.view, a.matrix_shape[0], options)


def compute_scores(call: Call, scorer: Any, a: Any, rows: int, options: Any) -> Scores:
    """Runs a `scorer` with the signature of skf_scores, whose A is `a`."""
    values = call.empty((count_blocks(rows, options.block_rows),), FLOAT64)
    report = call.struct("skf_scores_report")
    call.run(scorer, a, options, values.view, report)
    return Scores(
        values.result(),
        report.rank,
        report.residuals,
        report.condition,
        SCORE_KINDS.words[report.kind],
        report.reads,
        device_name(report.device, report.device_index),
        report.seconds,
    )


def count_blocks(rows: int, block_rows: int) -> int:
    if block_rows < 1 or rows % block_rows:
        raise ValueError(f"block_rows is {block_rows}, but must divide the {rows} rows")
    return rows // block_rows


def leverage(a: Any, *, approximate: bool = False, **options: Any) -> Any:
    """The leverage of each row of `a`: numbers from 0 to 1 that add up to its rank. `options` are
    those of `scores`."""
    return scores(a, "approximate" if approximate else "leverage", **options).values
