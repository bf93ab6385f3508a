"""The planner: how many samples a model class needs, and where best to take them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._arrays import FLOAT64
from ._call import Call
from ._design import Design, Group, call_for, count_outcomes, describe_design, groups_of, read_pairs
from ._native import Names, ffi, lib, text

MODELS = Names("skf_model_class", "SKF_MODEL_", lib.skf_model_name)
MEASUREMENTS = Names("skf_measurement", "SKF_MEASURE_")

# An argument that would be ignored is more likely a mistake, such as a forgotten `model`.
_ARGUMENTS = {
    "subspace": {"dimension", "epsilon"},
    "union": {"dimension", "pieces", "vectors"},
    "sparse": {"dimension", "sparsity"},
    "blocks": {"dimension", "sparsity", "width"},
    "levels": {"levels"},
    "lowrank": {"shape", "rank"},
    "network": {"dimension", "vectors"},
    "tones": {"sparsity"},
    "projection": {"dimension", "pieces"},
}
_COUNTS = ("practical", "guaranteed", "two_sided")
_FIGURES = ("variation", "best_variation", "coherence", "alpha", "beta", "dimension", "log_pieces")


@dataclass(slots=True, eq=False)
class Plan:
    """A count is None where there is none, and `note` then says why."""

    practical: int | None  # found to be enough in experiments: the count to use
    guaranteed: int | None  # proved to be enough
    two_sided: int | None  # proved to bound the largest eigenvalue too
    variation: float
    best_variation: float  # under the best probabilities
    coherence: float
    alpha: float
    beta: float
    dimension: float  # differences of members lie in exp(log_pieces) subspaces of this dimension
    log_pieces: float
    note: str
    best: Any = None  # the best probabilities of the group's outcomes


def _read_plan(found: Any) -> Plan:
    fields = {name: getattr(found, name) or None for name in _COUNTS}
    fields |= {name: getattr(found, name) for name in _FIGURES}
    return Plan(**fields, note=text(found.note))  # type: ignore[arg-type]


def describe_model(call: Call, model: str, given: dict[str, Any]) -> Any:
    """An `skf_model *`, without its vectors, from the arguments of `plan` that are not None."""
    described = call.struct("skf_model", kind=MODELS.code(model, "model"))
    if unused := given.keys() - _ARGUMENTS[model]:
        raise ValueError(f"the model {model!r} takes no {' or '.join(sorted(unused))}")
    call.fill(
        described, **{name: given.get(name, 0) for name in ("dimension", "sparsity", "width")}
    )
    if "pieces" in given:
        if not 1 <= given["pieces"] < math.inf:
            raise ValueError(f"pieces is {given['pieces']}, but must be finite and at least 1")
        described.pieces = min(int(given["pieces"]), 2**62)
        described.log_pieces = math.log(given["pieces"])
    pairs = given.get("levels", ())
    if model == "lowrank":
        shape, ranks = given.get("shape", ()), given.get("rank", ())
        ranks = ranks if hasattr(ranks, "__len__") else [ranks] * len(shape)
        if not len(shape) or len(ranks) != len(shape):
            raise ValueError("lowrank needs `shape`, and one `rank` or one for each side")
        pairs = list(zip(shape, ranks, strict=True))
    if len(pairs):
        columns = read_pairs(call, pairs, "levels" if model == "levels" else "shape with rank")
        sizes, ranks = (ffi.new("int64_t[]", column) for column in columns)
        call.fill(described, parts=len(pairs), sizes=sizes, ranks=ranks)
    return described


def plan(
    model: str = "subspace",
    *,
    dimension: int | None = None,
    sparsity: int | None = None,
    width: int | None = None,
    pieces: float | None = None,
    levels: Sequence[tuple[int, int]] | None = None,
    shape: Sequence[int] | None = None,
    rank: int | Sequence[int] | None = None,
    vectors: Any = None,
    epsilon: float | None = None,
    failure: float = 0.05,
    variation: float = 0.0,
    coherence: float = 0.0,
    alpha: float = 0.0,
    beta: float = 0.0,
    outcomes: int = 0,
    measurement: str = "rows",
    matrix: Any = None,
    profile: Any = None,
    design: Design | None = None,
    orthonormal: bool = False,
    device: Any = "auto",
) -> Any:
    """Says how many samples a model class needs, as a `Plan`.

    The classes are "subspace" (`dimension`), "union" and "projection" (`dimension`, `pieces`),
    "sparse" (`dimension`, `sparsity`), "blocks" (those and `width`), "levels" (`levels`),
    "lowrank" (`shape`, `rank`), "network" (`dimension`) and "tones" (`sparsity`).

    Args:
        epsilon: For a subspace, the aim for the squared residual's excess. It is 0.1 by default,
            and 0 asks only for a stable fit, as the other classes do.
        variation, coherence, alpha, beta: What is known of the rows; 0 assumes the best.
        measurement: "rows", "gaussian", "subgaussian" or "entries".
        matrix: The rows themselves, which determine those figures and the best probabilities.
            "union" and "network" then need `vectors`.
        profile: In place of `matrix`, a bound on |row u|^2 / |u|^2 for each row.
        design: Over those rows; one uniform group by default. A design that is a list, or has
            `fixed` or `levels`, gives a list of plans, one for each part.
    """
    names = ("dimension", "sparsity", "width", "pieces", "levels", "shape", "rank", "vectors")
    values = (dimension, sparsity, width, pieces, levels, shape, rank, vectors, epsilon)
    named = zip((*names, "epsilon"), values, strict=True)
    given = {name: value for name, value in named if value is not None}
    groups = groups_of(Group(1) if design is None else design)
    call = call_for(groups, matrix, profile, device=device)
    described = describe_model(call, model, given)
    described.orthonormal = bool(orthonormal)
    if not failure > 0:
        raise ValueError(f"failure is {failure}, but must be positive")
    options = call.struct(
        "skf_plan_options",
        epsilon=given.get("epsilon", 0.1 if model == "subspace" else 0),
        failure=failure,
        variation=variation,
        coherence=coherence,
        alpha=alpha,
        beta=beta,
        outcomes=outcomes,
        measurement=MEASUREMENTS.code(measurement, "measurement"),
    )
    if matrix is None and profile is None:
        if design is not None or vectors is not None:
            raise ValueError("`design` and `vectors` need `matrix` or `profile`")
        found = call.struct("skf_plan")
        call.run(lib.skf_plan_counts, described, options, found)
        return _read_plan(found)
    if variation or (coherence and matrix is not None):
        raise ValueError("`variation` and `coherence` cannot go with rows, which determine them")
    plans = _plan_rows(call, described, options, groups, matrix, vectors, profile)
    return plans if isinstance(design, Sequence) or len(plans) > 1 else plans[0]


def _plan_rows(
    call: Call, model: Any, options: Any, groups: list[Group], a: Any, vectors: Any, profile: Any
) -> list[Plan]:
    a, vectors = call.inputs(matrix=a, vectors=vectors)
    profile = call.input(profile, "profile", FLOAT64)
    model.vectors, options.profile = vectors.view, profile.view
    if a and not model.dimension and not vectors:
        model.dimension = a.view.cols
    design = describe_design(call, groups, (a or profile).view.rows)
    best = call.empty((max(count_outcomes(design), 0),), FLOAT64)
    options.best = best.view
    found = ffi.new("skf_plan[]", design.count)
    found[0].size = ffi.sizeof("skf_plan")
    call.run(lib.skf_plan_design, model, a.view, design, options, found)
    plans, probabilities, start = [_read_plan(entry) for entry in found], best.result(), 0
    for index, planned in enumerate(plans):
        end = start + design.groups[index].outcomes
        planned.best, start = probabilities[start:end], end
    return plans
