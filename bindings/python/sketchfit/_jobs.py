"""Jobs: draw rows by a design, solve each draw, and sum up the answers."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, overload

from ._arrays import ABSENT, INT32, Array, DType
from ._call import Call
from ._context import device_name
from ._design import RESAMPLINGS, Design, call_for, describe_design, groups_of
from ._draws import Distortion
from ._errors import exception
from ._native import STATUSES, ffi, lib, text
from ._single import check_right_sides

_FIGURES = ("x", "mean", "deviations", "lower", "upper")
_COPIED = (
    *("rows", "cols", "rank", "replicates", "used", "lost_rank", "failed", "drawn_rows", "scale"),
    *("residual_norm", "check_difference", "check_backward_error", "reads", "seconds"),
)


@dataclass(frozen=True, eq=False)
class Job:
    """Data, and a design that is drawn from it `replicates` times.

    With the schemes "bootstrap" and "subsample", the answer is the exact fit, and the spread is how
    that would vary with fresh data. Otherwise the answer is the mean of the replicates, and the
    spread is how they vary.

    Attributes:
        parts: Further tuples (a, b) or (a, b, weights), whose rows follow those of `a`.
        confidence: The share of replicates between `lower` and `upper`.
        score_target: Computed scores are those of [a b].
        residual: False saves the read of all rows that finds it.
        distortion: Measure each draw against the whole problem.
        check: Draw again on the CPU, solve by LAPACK, and compare.
        each: Return every replicate's x.
    """

    a: Any
    b: Any
    design: Design
    _: KW_ONLY
    weights: Any = None
    parts: Sequence[tuple[Any, ...]] = ()
    ridge: float = 0.0
    seed: int = 0
    replicates: int = 1
    confidence: float = 0.95
    score_target: bool = False
    residual: bool = True
    distortion: bool = False
    check: bool = False
    each: bool = False


@dataclass(slots=True, eq=False)
class JobResult:
    """The first five arrays have the shape of x, and are None if no replicate was used."""

    x: Any
    mean: Any
    deviations: Any
    lower: Any
    upper: Any
    each: Any  # (replicates, *x.shape), with NaN for those left out
    statuses: Any  # of the replicates, as indices into STATUSES; 1 means that it lost rank
    status: str
    message: str  # why the job failed, or that replicates were left out
    spread: str  # "draws" or "data"
    distortion: Distortion  # the extremes over all replicates
    device: str
    rows: int
    cols: int
    rank: int
    replicates: int
    used: int
    lost_rank: int
    failed: int
    drawn_rows: float  # in a replicate, on average
    scale: float  # that the deviations and intervals were given
    residual_norm: float
    check_difference: float
    check_backward_error: float
    reads: int
    seconds: float


class _Inputs:
    """Reads each array once, since the library shares work between jobs with equal views."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.given: dict[int, Array] = {}
        self.converted: dict[tuple[int, DType], Array] = {}

    def _read(self, value: Any, name: str) -> Array:
        if id(value) not in self.given:
            self.given[id(value)] = self.call.read(value, name)
        return self.given[id(value)]

    def _convert(self, value: Any, name: str, dtype: DType) -> Array:
        if (id(value), dtype) not in self.converted:
            array = self.call.read(self._read(value, name).data, name)
            self.converted[id(value), dtype] = array.convert(dtype)
        return self.converted[id(value), dtype]

    def of(self, job: Job) -> list[list[Array]]:
        """A, B and the weights of each part. Sets the call's dtype."""
        parts = [dict(zip(("a", "b", "weights"), part, strict=False)) for part in _parts(job)]
        if any(part.get(name) is None for part in parts for name in "ab"):
            raise ValueError("each part of a job needs `a` and `b`")
        call = self.call
        call.adopt_dtype(
            [self._read(value, name) for part in parts for name, value in part.items()]
        )
        dtypes = {"a": call.dtype, "b": call.dtype, "weights": call.real}
        return [
            [self._convert(part.get(name), name, dtype) for name, dtype in dtypes.items()]
            for part in parts
        ]


def _parts(job: Job) -> list[tuple[Any, ...]]:
    return [(job.a, job.b, job.weights), *job.parts]


def _describe_job(inputs: _Inputs, job: Job) -> tuple[Any, dict[str, Array], tuple[int, ...]]:
    """The `skf_job *`, its outputs, and the shape of x."""
    call, parts, groups = inputs.call, inputs.of(job), groups_of(job.design)
    data = ffi.new("skf_job_data[]", len(parts))
    for entry, (a, b, weights) in zip(data, parts, strict=True):
        check_right_sides(a.matrix_shape, b)
        entry.a, entry.b = a.view[0], b.view[0]
        if weights:
            entry.weights = weights.view[0]
    resampled = {group.scheme in RESAMPLINGS for group in groups}
    if len(resampled) != 1:
        raise ValueError("a job needs a design, whose groups are all resampled or none")
    if not (0 < job.replicates <= 2**32 and job.confidence > 0):
        raise ValueError("replicates must be from 1 to 2**32, and confidence positive")
    scorings: list[int] = []
    design = describe_design(call, groups, sum(entry.a.rows for entry in data), scorings)
    described = call.struct(
        "skf_job",
        data=data,
        parts=len(parts),
        design=design[0],
        scoring=ffi.new("skf_scoring[]", scorings),
        spread=lib.SKF_SPREAD_DATA if True in resampled else lib.SKF_SPREAD_DRAWS,
        skip_residual=not job.residual,
        **{name: getattr(job, name) for name in ("ridge", "seed", "replicates", "confidence")},
        **{name: bool(getattr(job, name)) for name in ("score_target", "distortion", "check")},
    )
    shape = (parts[0][0].shape[1], *parts[0][1].shape[1:])
    outputs = {name: call.empty(shape) for name in _FIGURES}
    outputs["each"] = call.empty((job.replicates, math.prod(shape))) if job.each else ABSENT
    for name, array in outputs.items():
        if array:
            setattr(described, name, array.view[0])
    outputs["statuses"] = call.empty((job.replicates,), INT32, host=True)
    described.statuses = outputs["statuses"].pointer
    return described, outputs, shape


def _read_result(
    found: Any, job: Any, outputs: dict[str, Array], shape: tuple[int, ...]
) -> JobResult:
    finished = found.used + found.lost_rank + found.failed == job.replicates
    each = outputs["each"].result() if finished else None
    fields = {name: outputs[name].result() if found.used else None for name in _FIGURES}
    fields |= {name: getattr(found, name) for name in _COPIED}
    return JobResult(
        each=None if each is None else each.reshape((job.replicates, *shape)),
        statuses=outputs["statuses"].result() if finished else None,
        status=STATUSES[found.status],
        message=text(found.message),
        spread="data" if job.spread == lib.SKF_SPREAD_DATA else "draws",
        distortion=Distortion(*(getattr(found.distortion, name) for name in Distortion._fields)),
        device=device_name(found.device, found.device_index),
        **fields,
    )


@overload
def run(jobs: Job, *, device: Any = ..., memory: int | str | None = ...) -> JobResult: ...


@overload
def run(
    jobs: Sequence[Job], *, device: Any = ..., memory: int | str | None = ...
) -> list[JobResult]: ...


def run(
    jobs: Job | Sequence[Job], *, device: Any = "auto", memory: int | str | None = None
) -> JobResult | list[JobResult]:
    """Runs one job, and raises if it fails; or a list of them, in which each fails alone and says
    so in its `status`. Jobs on the same arrays share uploads, scores and the exact fit."""
    listed = [jobs] if isinstance(jobs, Job) else list(jobs)
    if not listed:
        return []
    groups = [group for job in listed for group in groups_of(job.design)]
    arrays = [array for job in listed for part in _parts(job) for array in part]
    call = call_for(groups, *arrays, device=device, memory=memory)
    inputs = _Inputs(call)
    described = [_describe_job(inputs, job) for job in listed]
    structs = ffi.new("skf_job[]", [job[0] for job, _, _ in described])
    found = ffi.new("skf_job_result[]", len(listed))
    found[0].size = ffi.sizeof("skf_job_result")
    call.run(lib.skf_run_jobs, len(listed), structs, found, allow=range(len(STATUSES)))
    if call.status > lib.SKF_RANK_DEFICIENT and not any(result.status for result in found):
        raise exception(call.status, call.message)
    results = [_read_result(entry, *made) for entry, made in zip(found, described, strict=True)]
    if not isinstance(jobs, Job):
        return results
    call.message = results[0].message
    return call.finish(results[0])
