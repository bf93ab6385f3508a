"""Designs: which rows to draw."""

import functools
import weakref
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ._arrays import FLOAT32, FLOAT64, INT64, Array
from ._call import Call
from ._context import Context, Handle, Target
from ._native import Names, ffi, lib
from ._scores import count_blocks

RULES = Names("skf_rule", "SKF_RULE_", lib.skf_rule_name)
SCORINGS = Names("skf_scoring", "SKF_SCORING_")
SCORINGS.codes["uniform"] = SCORINGS.codes.pop("given")
RESAMPLINGS = {"bootstrap": "iid", "subsample": "bernoulli"}

# A distribution serves only its own context, and one design may name several.
_contexts: weakref.WeakValueDictionary[Target, Context] = weakref.WeakValueDictionary()


def _destroy(context: Context, distribution: Any) -> None:
    with context.lock:
        lib.skf_distribution_destroy(distribution)


class Distribution:
    """Scores that are copied, checked and summed once, to serve any number of draws."""

    def __init__(self, scores: Any, *, device: Any = "auto") -> None:
        call = Call(scores, device=device)
        given = _read_vector(call, scores, "scores")
        self._scores = own = Array(
            given.kind.copy(given.data, given.dtype), "scores", call.kind, call.stream
        )
        context = _contexts.get(call.target) or Context(call.target)
        self._context = call.context = _contexts.setdefault(call.target, context)
        created = ffi.new("skf_distribution **")
        call.run(lib.skf_distribution_create, own.view, created)
        self._handle = Handle(created[0], functools.partial(_destroy, self._context), own)

    def __len__(self) -> int:
        return self._scores.shape[0]


@dataclass(frozen=True, eq=False)
class Group:
    """Outcomes, which are blocks of rows, and a rule for choosing among them. A design is a group
    or a list of groups.

    Outcome t has the rows `first_row + t * block_step + j * row_step`, for j below `block_rows`.
    A drawn row has the weight (mass of its outcome) / (expected draws of that outcome).

    Attributes:
        count: Of outcomes to draw; on average, for "bernoulli".
        scores: One for each outcome, or a `Distribution`; None is uniform. A job also takes
            "leverage", "approximate" and "norm".
        scheme: "iid", "bernoulli" or "every". A job also takes "bootstrap" and "subsample".
        outcomes: By default, as many as there are scores, or as cover the matrix at hand.
        fixed: The first outcomes, which are always taken. They count towards `count`.
        levels: Pairs (outcomes, draws), for consecutive runs that cover the outcomes.
        allow_zeros: Accept scores of 0, and the bias of never drawing those outcomes.
        mass, measure: Outcome t has the mass `mass * measure[t]`.
        blocks: Outcome t is block `blocks[t]`, in place of block t.
        family: Groups with one nonzero family are weighted as a single group.
    """

    count: int = 0
    scores: Any = None
    scheme: str = "iid"
    _: KW_ONLY
    outcomes: int | None = None
    fixed: int = 0
    levels: Sequence[tuple[int, int]] = ()
    allow_zeros: bool = False
    mass: float = 1.0
    measure: Any = None
    first_row: int = 0
    block_rows: int = 1
    block_step: int = 0
    row_step: int = 1
    blocks: Any = None
    family: int = 0


Design = Group | Sequence[Group]


def groups_of(design: Design | None) -> list[Group]:
    if design is None:
        return []
    groups = list(design) if isinstance(design, Sequence) else [design]
    if not groups or not all(isinstance(group, Group) for group in groups):
        raise ValueError("a design must be a sketchfit.Group, or a list of them")
    return groups


def call_for(groups: Sequence[Group], *arrays: Any, **options: Any) -> Call:
    """A call that follows `arrays` and then the groups' own, on the context of any distribution."""
    vectors, contexts = [], set()
    for group in groups:
        if isinstance(group.scores, Distribution):
            contexts.add(group.scores._context)
            vectors.append(group.scores._scores.result())
        else:
            vectors += group.scores, group.measure
    if len(contexts) > 1:
        raise ValueError("the distributions of one call must be made for one device")
    return Call(*arrays, *vectors, context=next(iter(contexts), None), **options)


def _read_vector(call: Call, value: Any, name: str) -> Array:
    vector = call.read(value, name)
    if not vector.shape or vector.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} has shape {vector.shape}, but must be a vector")
    return vector.convert(FLOAT32 if vector.dtype == FLOAT32 else FLOAT64)


def read_pairs(call: Call, pairs: Any, name: str) -> list[list[int]]:
    """The first integer of each pair, and the second."""
    table = call.input(pairs, name, INT64, host=True)
    if table.shape[1:] != (2,):
        raise ValueError(f"{name} must be a list of pairs, but has shape {table.shape}")
    return list(table.data.T.tolist())


def _describe_group(call: Call, group: Group, rows: int | None, in_job: bool) -> Any:
    scheme = RESAMPLINGS.get(group.scheme, group.scheme) if in_job else group.scheme
    if not group.mass > 0:
        raise ValueError(f"mass is {group.mass}, but must be positive")
    fields = ("count", "mass", "first_row", "block_rows", "block_step", "row_step", "family")
    whole = call.struct(
        "skf_group",
        rule=RULES.code(scheme, "scheme"),
        allow_zeros=bool(group.allow_zeros),
        **{name: getattr(group, name) for name in fields},
    )
    lengths = {} if group.outcomes is None else {"outcomes": group.outcomes}
    if isinstance(group.scores, Distribution):
        whole.distribution = group.scores._handle.pointer
        lengths["scores"] = len(group.scores)
    for name, value in ("scores", group.scores), ("measure", group.measure):
        if value is not None and not isinstance(value, str | Distribution):
            vector = _read_vector(call, value, name)
            setattr(whole, name, vector.view[0])
            lengths[name] = vector.shape[0]
    if group.blocks is not None:
        blocks = call.input(group.blocks, "blocks", INT64, host=True)
        whole.blocks, lengths["blocks"] = blocks.pointer, blocks.data.size
    if not lengths and len(group.levels):
        lengths["levels"] = sum(read_pairs(call, group.levels, "levels")[0])
    if not lengths and rows is not None:
        lengths["rows"] = count_blocks(rows - group.first_row, group.block_rows)
    if len(set(lengths.values())) != 1:
        raise ValueError(
            f"the lengths in a group differ: {lengths}" if lengths else "a group needs `outcomes`"
        )
    call.fill(whole, outcomes=next(iter(lengths.values())))
    if group.scheme == "bootstrap" and not group.count and not len(group.levels):
        whole.count = whole.outcomes
    return whole


def _split(call: Call, group: Group, whole: Any) -> list[Any]:
    if not group.fixed and not len(group.levels):
        return [whole[0]]
    parts = ffi.new("skf_group[]", len(group.levels) or 2)
    call.kept.append(parts)
    if not group.fixed:
        sizes, draws = read_pairs(call, group.levels, "levels")
        call.run(lib.skf_split_levels, whole, len(parts), sizes, draws, parts)
    elif len(group.levels):
        raise ValueError("give `fixed` or `levels`, not both; a level such as (8, 8) is fixed")
    else:
        call.run(lib.skf_split_fixed, whole, group.fixed, parts)
    return list(parts)


def describe_design(
    call: Call, groups: Sequence[Group], rows: int | None = None, scorings: list[int] | None = None
) -> Any:
    """An `skf_design *` over a matrix of `rows`, or NULL for no groups. Only a job passes
    `scorings`, which gains an entry for each of the library's groups."""
    parts: list[Any] = []
    for group in groups:
        name = group.scores if isinstance(group.scores, str) else "uniform"
        scoring = SCORINGS.code(name, "scores")
        if scoring and scorings is None:
            raise ValueError(f"only a job computes {name!r} scores; pass those of sketchfit.scores")
        split = _split(call, group, _describe_group(call, group, rows, scorings is not None))
        parts += split
        if scorings is not None:
            scorings += [scoring] * len(split)
    if not parts:
        return ffi.NULL
    return call.struct("skf_design", groups=ffi.new("skf_group[]", parts), count=len(parts))


def count_outcomes(design: Any) -> int:
    return sum(design.groups[index].outcomes for index in range(design.count))
