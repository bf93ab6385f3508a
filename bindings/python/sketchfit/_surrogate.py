"""Surrogates: functions learnt from few samples, with their error and sensitivities."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import COMPLEX128, FLOAT64, INT32, REAL, Array, common_dtype, host_array
from ._call import Call
from ._context import Handle, device_name
from ._models import KINDS, SavedModel
from ._native import STATUSES, ffi, lib, text
from ._space import Inputs, Space, fill_in_laws, read_points, real_array, space_of
from ._sparse import split_sparse


class Equations(NamedTuple):
    """A linear differential equation that holds at some points: the operator gives `values`.

    `operator` maps the orders of a derivative, one for each input, to its coefficient, which is a
    number or has one for each point. So u_xx + 2 u is {(2, 0): 1, (0, 0): 2}.
    """

    points: Any
    operator: Mapping[Any, Any]
    values: Any
    weights: Any = None


class Whole(NamedTuple):
    """The statistics of all outputs as one vector, in the mass matrix's norm."""

    mean_norm: float
    variance: float
    loo_error: float
    sobol_first: Any
    sobol_total: Any


def _doubles(pointer: Any, *shape: int) -> Any:
    return np.frombuffer(ffi.buffer(pointer, 8 * math.prod(shape))).reshape(shape).copy()


class Surrogate(SavedModel):
    """What `surrogate` and `load` return. Its attributes have the names of the command line's keys.

    `mean`, `variance` and `loo_error` have the shape of one sample's values. `sobol_first` and
    `sobol_total` have a further axis, in the order of `inputs`. What is undefined is NaN.
    """

    left_out: Any = None  # if it was asked for: each sample as predicted without it

    def __init__(
        self, pointer: Any, shape: tuple[int, ...] | None = None, space: Space | None = None
    ) -> None:
        self._handle = Handle(pointer, lib.skf_surrogate_destroy, space)
        self._space = space
        call = Call(device="cpu")
        self._summary = summary = call.struct("skf_surrogate_summary")
        call.run(lib.skf_surrogate_describe, pointer, summary)
        count = summary.output_count
        self.shape = shape if shape is not None else (count,) if count > 1 else ()
        self.dtype = host_array(summary.coefficients).dtype
        inputs = summary.space.inputs[0 : summary.space.input_count] if space is None else ()
        self.inputs = space.names if space else [text(entry.name) for entry in inputs]
        self.status = STATUSES[summary.status]
        self.degree = None if summary.degree < 0 else summary.degree
        self.terms, self.terms_kept, self.rank = summary.terms, summary.space.terms, summary.rank
        self.rows_used, self.rows_dropped = summary.rows_used, summary.rows_dropped
        self.stability, self.distortion = summary.stability, summary.distortion
        self.device = device_name(summary.device, summary.device_index)
        self.seconds = summary.seconds
        self.warnings = [text(summary.warnings[i]) for i in range(summary.warning_count)]

    def _outputs(self) -> Any:
        return self._summary.outputs[0 : self._summary.output_count]

    def _shaped(self, values: Any, *more: int) -> Any:
        return np.array(values).reshape((*self.shape, *more))[()]

    @property
    def outputs(self) -> list[str]:
        return [text(output.name) for output in self._outputs()]

    @property
    def mean(self) -> Any:
        means = np.array([complex(*output.mean) for output in self._outputs()])
        return self._shaped(means if self.dtype == COMPLEX128 else means.real)

    @property
    def variance(self) -> Any:
        return self._shaped([output.variance for output in self._outputs()])

    @property
    def loo_error(self) -> Any:
        return self._shaped([output.loo_error for output in self._outputs()])

    def _by_input(self, pointers: list[Any]) -> Any:
        size = 8 * len(self.inputs)
        joined = b"".join([ffi.buffer(pointer, size) for pointer in pointers])
        return self._shaped(np.frombuffer(joined), len(self.inputs))

    @property
    def sobol_first(self) -> Any:
        return self._by_input([output.sobol_first for output in self._outputs()])

    @property
    def sobol_total(self) -> Any:
        return self._by_input([output.sobol_total for output in self._outputs()])

    @property
    def whole(self) -> Whole:
        of, count = self._summary.whole, len(self.inputs)
        first, total = _doubles(of.sobol_first, count), _doubles(of.sobol_total, count)
        return Whole(of.mean[0], of.variance, of.loo_error, first, total)

    @property
    def coefficients(self) -> Any:
        """A row for each term that was kept."""
        return host_array(self._summary.coefficients).reshape((-1, *self.shape)).copy()

    @property
    def indices(self) -> Any:
        """Those terms' indices in each input; None unless they are products."""
        space = self._summary.space
        if not space.indices:
            return None
        memory = ffi.buffer(space.indices, 4 * space.terms * space.input_count)
        return np.frombuffer(memory, INT32).reshape(space.terms, -1).copy()

    def _apply(self, points: Any, gradient: bool, extrapolate: bool, device: Any) -> Any:
        call = Call(points, device=device)
        if self._space:
            self._space.describe(call)
        rows = read_points(call, points, self.inputs)
        shape = (*self.shape, len(self.inputs)) if gradient else self.shape
        output = call.empty((rows.view.rows, math.prod(shape)), self.dtype)
        views = (ffi.NULL, output.view) if gradient else (output.view, ffi.NULL)
        call.run(lib.skf_surrogate_predict, self._handle.pointer, rows.view, extrapolate, *views)
        return output.result().reshape((rows.view.rows, *shape))

    def predict(self, points: Any, *, extrapolate: bool = False, device: Any = "auto") -> Any:
        """A row of values for each row of `points`, as the same kind of array."""
        return self._apply(points, False, extrapolate, device)

    def gradient(self, points: Any, *, extrapolate: bool = False, device: Any = "auto") -> Any:
        """The same with a last axis, for the derivative by each input."""
        return self._apply(points, True, extrapolate, device)

    def _to_file(self, call: Call, made: Any) -> None:
        call.run(lib.skf_surrogate_to_file, self._handle.pointer, made)

    def __reduce__(self) -> Any:
        return *super().__reduce__(), {"shape": self.shape}

    def __repr__(self) -> str:
        return (
            f"Surrogate(inputs={self.inputs}, shape={self.shape}, degree={self.degree}, "
            f"terms={self.terms}, loo_error={self._summary.whole.loo_error:.3g})"
        )


def _load(file: Any) -> Surrogate:
    made = ffi.new("skf_surrogate **")
    Call(device="cpu").run(lib.skf_surrogate_from_file, file, made)
    return Surrogate(made[0])


KINDS["surrogate"] = _load


def _by_rows(call: Call, value: Any, name: str, is_complex: bool) -> tuple[Array, tuple[int, ...]]:
    """As a matrix, in its own precision, with the shape that each row had."""
    array = call.read(value, name)
    shape = array.shape[1:]
    if len(shape) > 1:
        array = call.read(array.data.reshape((array.shape[0], math.prod(shape))), name)
    dtype = common_dtype(array.dtype)
    return array.convert(np.result_type(dtype, np.complex64) if is_complex else REAL[dtype]), shape


def _view(array: Array) -> Any:
    return array.view[0] if array else {}


def _describe_equations(call: Call, given: Equations, space: Space, is_complex: bool) -> Any:
    points = read_points(call, given.points, space.names, "the equations' points")
    try:
        orders = np.array([np.atleast_1d(key) for key in given.operator], INT32)
        orders = orders.reshape(len(given.operator), len(space.names))
        columns = [call.read(value, "a coefficient").numpy() for value in given.operator.values()]
        coefficients = np.column_stack([np.broadcast_to(c, points.shape[:1]) for c in columns])
    except ValueError as error:
        raise ValueError(
            "an operator maps orders, one for each input, to a number or to one for each point"
        ) from error
    return {
        "points": _view(points),
        "values": _view(_by_rows(call, given.values, "the equations' values", is_complex)[0]),
        "weights": _view(real_array(call, given.weights, "the equations' weights")),
        "coefficients": _view(real_array(call, coefficients, "the operator")),
        "orders": call.input(orders, "orders", INT32).pointer,
    }


def _describe_mass(call: Call, mass: Any, options: Any) -> None:
    pattern, values = split_sparse(mass)
    entries = real_array(call, values, "mass")
    if pattern:
        call.fill(options, sparse_mass=pattern.describe(call, entries))
    else:
        call.fill(options, mass=entries.view)


def surrogate(
    points: Any,
    values: Any,
    inputs: Inputs | Space,
    degree: int | str | None = None,
    *,
    weights: Any = None,
    gradients: Any = None,
    equations: Equations | Sequence[Equations] = (),
    mass: Any = None,
    sparse: bool | int = False,
    most_degree: int | None = None,
    pool: Any = None,
    outputs: Sequence[str] | None = None,
    left_out: bool = False,
    device: Any = "auto",
    memory: int | str | None = None,
    **space_options: Any,
) -> Surrogate:
    """Fits `values`, a row of any shape for each of the `points`, in a `Space` or in the one that
    `inputs`, `degree` and further options describe. `degree` may be "auto".

    - An input whose law is None is uniform over the range of its points.
    - `weights` come from `design`. `outputs` are names, for messages and the saved model.
    - `gradients` has the values' shape and a last axis for the inputs. NaN is one not known.
    - `mass` is the outputs' norm: a dense or sparse matrix, or a vector of quadrature weights.
    - `sparse` keeps only the terms that matter, or so many beside the constant.
    - With `pool`, the mean and variance are over its rows, and there are no Sobol indices.

    A run with a value that is not finite has failed, and is left out with a warning. There are
    also warnings, kept in the result's `warnings`, when its numbers may mislead.
    """
    automatic = isinstance(degree, str)
    if isinstance(degree, str):
        if degree != "auto":
            raise ValueError(f"degree is {degree!r}, but must be a whole number or 'auto'")
        degree = None if isinstance(inputs, Space) else 0
    space = space_of(fill_in_laws(inputs, points), degree, space_options)
    call = Call(points, values, device=device, memory=memory)
    if outputs is None and hasattr(values, "columns"):
        outputs = list(values.columns)
    sets = [equations] if isinstance(equations, Equations) else list(equations)
    given = [call.read(value, "values") for value in (values, gradients, *(s.values for s in sets))]
    is_complex = any(array.dtype.kind == "c" for array in given)
    table, shape = _by_rows(call, given[0].data, "values", is_complex)
    slopes, slope_shape = _by_rows(call, given[1].data, "gradients", is_complex)
    expected = (*shape, len(space.names))
    if slopes and slope_shape != expected and (*slope_shape, 1) != expected:
        raise ValueError(f"a row of gradients has shape {slope_shape}, but must have {expected}")
    described = [_describe_equations(call, entry, space, is_complex) for entry in sets]
    samples = call.struct(
        "skf_samples",
        points=_view(read_points(call, points, space.names)),
        values=_view(table),
        weights=_view(real_array(call, weights, "weights")),
        gradients=_view(slopes),
        equation_count=len(sets),
        equations=ffi.new("skf_equations[]", described),
    )
    options = call.struct(
        "skf_surrogate_options",
        auto_degree=automatic,
        sparse=bool(sparse),
        sparsity=0 if isinstance(sparse, bool | np.bool_) else sparse,
        most_degree=most_degree or 0,
        drop_failed=True,
        pool=read_points(call, pool, space.names, "pool").view,
    )
    _describe_mass(call, mass, options)
    if outputs is not None:
        names = [ffi.new("char[]", str(name).encode()) for name in outputs]
        if len(names) != math.prod(shape):
            raise ValueError(f"there are {len(names)} names for {math.prod(shape)} outputs")
        call.kept.append(names)
        call.fill(options, output_names=ffi.new("char *[]", names))
    if left_out:
        spared = call.empty(table.shape, COMPLEX128 if is_complex else FLOAT64)
        options.left_out = spared.view
    made = ffi.new("skf_surrogate **")
    call.run(lib.skf_surrogate_fit, space.describe(call), samples, options, made)
    model = Surrogate(made[0], shape, space)
    if left_out:
        model.left_out = spared.result().reshape((table.shape[0], *shape))
    if model.rows_dropped:
        warnings.warn(f"left out {model.rows_dropped} failed runs", RuntimeWarning, stacklevel=2)
    for doubt in model.warnings:
        warnings.warn(doubt, RuntimeWarning, stacklevel=2)
    return model
