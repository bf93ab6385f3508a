"""Recovery: the member of a model class that best explains linear measurements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import COMPLEX64, COMPLEX128, FLOAT64, INT32, INT64, Array, common_dtype, host_array
from ._call import Call
from ._context import device_name
from ._errors import exception
from ._native import STATUSES, Names, ffi, lib
from ._network import Function, Network, write_returned
from ._operator import Operator, as_operator, entries
from ._plan import describe_model

STOPS: tuple[str, ...] = tuple(Names("skf_recover_stop", "SKF_RECOVER_").words.values())

# The arguments that the fields of "name:field:field" stand for, as on the command line.
_FIELDS = {
    "sparse": ("sparsity",),
    "joint": ("sparsity",),
    "blocks": ("sparsity", "width"),
    "levels": ("levels",),
    "l1": (),
    "lowrank": ("rank", "shape"),
    "union": ("pieces",),
    "subspace": (),
    "tones": ("sparsity", "frequencies"),
    "network": (),
    "projection": (),
}
_BY_MEMBER = {
    "statuses": INT32,
    "stops": INT32,
    "residual_norms": FLOAT64,
    "error_estimates": FLOAT64,
    "iteration_counts": INT64,
    "sparsities": INT64,
}


@dataclass(slots=True, eq=False)
class Recovery:
    """In a batch, the fields from `status` to `sparsity` are arrays with an entry for each member,
    and the first two hold codes that index `STATUSES` and `STOPS`."""

    x: Any  # a matrix or tensor is flattened in C order
    status: Any
    stop: Any  # why the solver stopped
    residual_norm: Any
    error_estimate: Any  # relative, were all the residual a part of x; NaN if there is none
    iterations: Any
    sparsity: Any  # nonzero rows of x; 0 unless the model is sparse
    failed: int  # members whose status is not "ok"
    device: str
    seconds: float
    piece: Any = None  # of a union
    latent: Any = None  # of a network
    frequencies: Any = None  # of tones, ascending; NaN for any that were not needed
    amplitudes: Any = None


def _read_field(name: str, field: str) -> Any:
    if name == "levels":
        return [tuple(map(int, pair.split(":"))) for pair in field.split(",")]
    if name == "frequencies":
        return tuple(map(float, field.split(":")))
    if name == "shape" or (name == "rank" and "x" in field):
        return tuple(map(int, field.split("x")))
    return None if field == "auto" else int(field)


def _read_model(model: str, given: dict[str, Any]) -> str:
    """Returns the model's name, and moves its fields to `given`."""
    name, colon, rest = str(model).partition(":")
    if name not in _FIELDS:
        raise ValueError(f"model is {model!r}, but must be one of {', '.join(map(repr, _FIELDS))}")
    names = _FIELDS[name]
    try:
        fields = zip(names, rest.split(":", len(names) - 1), strict=True) if colon else ()
        values = {key: _read_field(key, field) for key, field in fields}
    except ValueError:
        form = ":".join([name, *map(str.upper, names)])
        raise ValueError(f"model is {model!r}, but must have the form {form}") from None
    if twice := values.keys() & given.keys():
        raise ValueError(f"model is {model!r}, which already gives {' and '.join(sorted(twice))}")
    given |= {key: value for key, value in values.items() if value is not None}
    if given.get("sparsity") == 0:
        raise ValueError("sparsity is 0; leave it out to have it chosen from the data")
    return name


def _projection(call: Call, project: Function) -> Any:
    def run(user: Any, x: Any, stream: Any) -> int:
        vector = host_array(x)[:, 0]
        write_returned(vector, project(vector.copy()), "project")
        return 0

    return call.callback("skf_projection_callback", run)


def _new_parameters(call: Call, name: str, rows: int, b: Array) -> Array:
    return call.empty((rows, *b.shape[1:]), COMPLEX128 if name == "tones" else FLOAT64, host=True)


def _add_parameters(call: Call, name: str, values: Any, result: Recovery) -> None:
    convert = call.kind.from_numpy
    if name == "network":
        result.latent = convert(values)
    elif name == "union":
        pieces = np.nan_to_num(values[0], nan=-1).astype(INT64)
        result.piece = convert(pieces) if pieces.ndim else int(pieces)
    else:
        frequencies, amplitudes = np.split(values, 2)
        result.frequencies = convert(frequencies.real.copy())
        result.amplitudes = convert(amplitudes)


def recover(
    a: Any,
    b: Any,
    model: str = "sparse",
    *,
    sparsity: int | None = None,
    width: int | None = None,
    levels: Sequence[tuple[int, int]] | None = None,
    shape: Sequence[int] | None = None,
    rank: int | Sequence[int] | None = None,
    vectors: Any = None,
    pieces: float | None = None,
    dimension: int | None = None,
    points: Any = None,
    frequencies: tuple[float, float] | None = None,
    network: Network | Sequence[Any] | None = None,
    starts: int = 0,
    project: Function | None = None,
    joint: bool = False,
    weights: Any = None,
    noise: float = 0.0,
    penalty: float = 0.0,
    unweighted: bool = False,
    tolerance: float = 0.0,
    iterations: int = 0,
    seed: int = 0,
    device: Any = "auto",
    memory: int | str | None = None,
) -> Recovery:
    """Minimises |a x - b| over a model class.

    `a` is a dense or sparse matrix, one of `sketchfit.operators`, or SciPy's `LinearOperator`. Each
    column of a matrix `b` is a member of a batch, unless the columns are `joint`. A single problem
    that is not recovered raises `Error`, whose `result` holds the best x found; a batch reports by
    member.

    The models, which may also be written as on the command line ("sparse:10", "lowrank:2:30x30"):
        "sparse", "joint", "blocks": `sparsity`, by default chosen from the data, and `width`.
        "levels": `levels`, pairs of a length and its nonzeros.
        "l1": Basis pursuit; or with `noise`; or with `penalty`, a fraction of the least that gives
            x = 0. Each entry is weighted by its column's length, unless `unweighted`.
        "lowrank": `shape` and `rank`.
        "union", "subspace": `vectors`, the bases of `pieces` subspaces side by side.
        "tones": `sparsity` terms c exp(i f t) at `points` t, with f in the range `frequencies`.
            For the samples themselves, `a` is None, or the points in place of `points`.
        "network": The outputs of a `Network`, from several random `starts`.
        "projection": `project` maps a NumPy vector to a nearest member. `dimension` and `pieces`
            are optional, and as in `plan`.

    Args:
        weights: One for each row. The sum of w r^2 is minimised, and `noise` and the residual are
            weighted too. A row of weight 0 does not count.
        noise: The norm of the noise in a column of b, or with `joint` in all of b.
        tolerance: A residual below this fraction of |b| is exact: 1e-10, or 1e-5 in single.
    """
    names = ("sparsity", "width", "levels", "shape", "rank", "pieces", "dimension", "frequencies")
    values = (sparsity, width, levels, shape, rank, pieces, dimension, frequencies)
    given = {key: value for key, value in zip(names, values, strict=True) if value is not None}
    name = _read_model(model, given)
    searched: Any = given.pop("frequencies", ()) if name == "tones" else (0, 0)
    if name == "tones" and points is None and getattr(a, "ndim", 0) == 1:
        a, points = None, a
    if name == "tones" and (points is None or len(searched) != 2):
        raise ValueError("tones need `points`, and `frequencies` as the lowest and the highest")
    if name == "tones" and a is None:
        a = entries(len(points), np.arange(len(points)))
    if network is not None and not isinstance(network, Network):
        network = Network(network)

    operator = as_operator(a)
    if weights is not None:
        operator, b = _weigh_rows(operator, b, weights, device)
    arrays = b, vectors, points, *(network.arrays if network else ())
    call = operator.new_call(*arrays, device=device, memory=memory)
    b, vectors = _read_data(call, operator.dtype, name, b, vectors)
    described = describe_model(call, "sparse" if name in ("joint", "l1") else name, given)
    described.vectors = vectors.view
    options = call.struct(
        "skf_recover_options",
        noise=noise,
        tolerance=tolerance,
        iterations=iterations,
        seed=seed,
        joint=bool(joint or name == "joint"),
        l1=name == "l1",
        penalty=penalty,
        unweighted=bool(unweighted),
        project=_projection(call, project) if project else ffi.NULL,
        network=network.describe(call) if network else ffi.NULL,
        starts=starts,
        points=call.input(points, "points", FLOAT64).view,
        lowest_frequency=searched[0],
        highest_frequency=searched[1],
    )
    counts = {"union": 1, "network": network.latent if network else 1}
    counts["tones"] = 2 * min(max(described.sparsity, 1), b.shape[0])
    parameters = _new_parameters(call, name, counts[name], b) if name in counts else None
    if parameters:
        options.parameters = parameters.view
    result = _solve(call, operator, b, described, options)
    if parameters:
        _add_parameters(call, name, parameters.data, result)
    return result if b.ndim == 2 and not options.joint else call.finish(result)


def _weigh_rows(operator: Operator, b: Any, weights: Any, device: Any) -> tuple[Operator, Any]:
    """Rows of weight 0 are left out, so that b may be NaN there."""
    rows = operator.shape[0]
    for name, value in ("weights", weights), ("b", b):
        shape = Call(value).read(value, name).shape
        if shape[:1] != (rows,) or (name == "weights" and len(shape) > 1):
            raise ValueError(f"{name} has shape {shape}, but a has {rows} rows")
    weights = Call(weights).read(weights, "weights").numpy()
    roots = entries(rows, np.arange(rows), weights)  # its errors name the caller's row
    if not weights.any():
        raise ValueError("the weights are all zero")
    if not weights.all():
        roots = entries(rows, np.flatnonzero(weights), weights[weights != 0])
    return roots @ operator, roots.apply(b, device=device)


def _read_data(call: Call, dtype: Any, name: str, b: Any, vectors: Any) -> tuple[Array, Array]:
    """The arithmetic is in double whatever the dtypes, so b alone sets the precision of x."""
    b, vectors = call.read(b, "b"), call.read(vectors, "vectors")
    if b.ndim not in (1, 2):
        raise ValueError(f"b has shape {b.shape}, but must be a vector, or a matrix of them")
    call.dtype = common_dtype(b.dtype)
    if name == "tones" or "c" in (dtype.kind, vectors.dtype.kind):
        call.dtype = common_dtype(call.dtype, COMPLEX64)
    return b.convert(call.dtype), vectors.convert(common_dtype(vectors.dtype))


def _solve(call: Call, operator: Any, b: Array, model: Any, options: Any) -> Recovery:
    is_batch = b.ndim == 2 and not options.joint
    lists = {}
    for field, dtype in _BY_MEMBER.items() if is_batch else ():
        lists[field] = call.empty(b.shape[1:], dtype, host=True)
        setattr(options, field, lists[field].pointer)
    x = call.empty((operator.shape[1], *b.shape[1:]))
    report = call.struct("skf_recover_report")
    arguments = operator.pointer, b.view, model, options, x.view, report
    call.run(lib.skf_recover, *arguments, allow=(lib.SKF_NOT_CONVERGED, lib.SKF_NON_FINITE))
    if not report.count:
        raise exception(call.status, call.message)
    figures = [array.result() for array in lists.values()] or [
        STATUSES[report.status],
        STOPS[report.stop],
        report.residual_norm,
        report.error_estimate,
        report.iterations,
        report.sparsity,
    ]
    status, stop, residual_norm, error_estimate, iterations, sparsity = figures
    device = device_name(report.device, report.device_index)
    return Recovery(
        x.result(),
        status,
        stop,
        residual_norm,
        error_estimate,
        iterations,
        sparsity,
        report.failed,
        device,
        report.seconds,
    )
