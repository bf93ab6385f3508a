"""Spaces of functions, and where to sample them."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import FLOAT32, FLOAT64, INT32, INT64, Array, host_array
from ._call import Call
from ._columns import check_alignment
from ._native import Names, ffi, lib

LAWS = Names("skf_law", "SKF_LAW_")
_INDEX_SETS = Names("skf_index_set", "SKF_INDICES_")
_SAMPLINGS = Names("skf_sampling", "SKF_SAMPLING_")

Law = str | Sequence[Any] | None
Inputs = Mapping[str, Law] | Sequence[Law] | int


def _read_law(name: str, law: Law) -> tuple[Any, ...]:
    try:
        word, *numbers = law.split(":") if isinstance(law, str) else list(law or ())
        parameters = [float(number) for number in numbers]
    except (TypeError, ValueError):
        word, parameters = "", []
    if len(parameters) != 2 and (word, len(parameters)) != ("beta", 4):
        raise ValueError(
            f"the law of {name} is {law!r}, but must be like 'uniform:0:1' or ('normal', 0, 1)"
        )
    word = "lognormal" if word == "log-normal" else word
    LAWS.code(word, f"the law of {name}")
    return word, *parameters


def _numbered(laws: Any) -> dict[str, Any]:
    if not isinstance(laws, Iterable):
        raise ValueError(f"inputs is {laws!r}, but must be a list of laws, or a dict of them")
    return {f"x{j}": law for j, law in enumerate(laws)}


def real_array(call: Call, value: Any, name: str) -> Array:
    """In place if it is in either precision."""
    array = call.read(value, name)
    return array.convert(FLOAT32 if array.dtype == FLOAT32 else FLOAT64)


def read_points(call: Call, points: Any, names: Sequence[str], name: str = "points") -> Array:
    """A table's columns are found by the inputs' names."""
    if isinstance(points, Mapping) or hasattr(points, "columns"):
        check_alignment(points)
        columns = list(getattr(points, "columns", points))
        missing = [wanted for wanted in names if wanted not in columns]
        if not missing:
            points = np.column_stack([np.asarray(points[wanted]) for wanted in names])
        elif isinstance(points, Mapping) or names[0] != "x0":
            raise ValueError(f"{name} has no column {missing[0]!r}")
    return real_array(call, points, name)


class Space:
    """Functions of the `inputs`: a dict from names to laws such as "uniform:0:1" or
    ("normal", 0, 1), or a list of laws. Give one of these:

    - `degree`, with an `index_set` of "total", "hyperbolic" or "tensor": orthonormal products;
    - `indices`, a row for each such product;
    - `features`, a number of random features, with a `length_scale` and a `seed`;
    - `function` and `terms`. It maps NumPy points to a row of terms each, and is also given
      `orders`, one for each input, when a derivative is needed. `inputs` may then be a count.
    """

    def __init__(
        self,
        inputs: Inputs,
        degree: int | None = None,
        *,
        index_set: str = "total",
        indices: Any = None,
        features: int | None = None,
        length_scale: float | None = None,
        seed: int = 0,
        function: Callable[..., Any] | None = None,
        terms: int | None = None,
    ) -> None:
        if sum(given is not None for given in (degree, indices, features, function)) != 1:
            raise ValueError("give a degree, or else one of indices, features and function")
        if isinstance(inputs, int):
            self.names = [f"x{j}" for j in range(inputs)]
            self.laws = []
        else:
            if not isinstance(inputs, Mapping):
                inputs = _numbered([inputs] if isinstance(inputs, str) else inputs)
            self.names = [str(name) for name in inputs]
            self.laws = [_read_law(name, law) for name, law in inputs.items()]
        self.degree = degree
        self._owner = call = Call(device="cpu")
        self._struct = call.struct(
            "skf_space",
            input_count=len(self.names),
            inputs=self._describe_inputs(),
            index_set=_INDEX_SETS.code(index_set, "index_set"),
            degree=degree or 0,
            terms=features or terms or 0,
            length_scale=length_scale or 0,
            seed=seed,
        )
        if features is not None:
            self._struct.kind = lib.SKF_BASIS_FEATURES
        if indices is not None:
            table = call.input(indices, "indices", INT64, host=True)
            if table.matrix_shape[1] != len(self.names):
                raise ValueError(f"indices has shape {table.shape}, but needs a column per input")
            narrow = call.input(np.clip(table.data, -1, 2**31 - 1), "indices", INT32)
            call.fill(self._struct, indices=narrow.pointer, terms=table.shape[0])
            self._struct.index_set = lib.SKF_INDICES_CUSTOM
        if function is not None:
            callback = call.callback("skf_basis_callback", functools.partial(_evaluate, function))
            call.fill(self._struct, kind=lib.SKF_BASIS_FUNCTION, function=callback)

    def _describe_inputs(self) -> Any:
        if not self.laws:
            return ffi.NULL
        inputs = ffi.new("skf_input[]", len(self.laws))
        for entry, name, (word, *parameters) in zip(inputs, self.names, self.laws, strict=True):
            name_bytes = ffi.new("char[]", name.encode())
            self._owner.fill(entry, name=name_bytes, parameters=parameters, law=LAWS.codes[word])
        return inputs

    def describe(self, call: Call) -> Any:
        """The `skf_space *`. What its function raises reaches `call`."""
        call.raised = self._owner.raised
        return self._struct

    @functools.cached_property
    def terms(self) -> int:
        count = ffi.new("int64_t *")
        Call(device="cpu").run(lib.skf_space_terms, self._struct, count)
        return int(count[0])

    @property
    def indices(self) -> Any:
        """A row for each product, with its index in each input."""
        call = Call(device="cpu")
        indices = call.empty((self.terms, len(self.names)), INT32)
        call.run(lib.skf_space_indices, self._struct, indices.pointer)
        return indices.result()

    def evaluate(
        self, points: Any, orders: Sequence[int] | None = None, *, device: Any = "auto"
    ) -> Any:
        """The design matrix, or its derivative of these orders by each input."""
        call = Call(points, device=device)
        rows = read_points(call, points, self.names)
        derivative = call.input(orders, "orders", INT32, host=True)
        if derivative and derivative.shape != (len(self.names),):
            raise ValueError(f"orders has shape {derivative.shape}, but needs one for each input")
        values = call.empty((rows.view.rows, self.terms), FLOAT64)
        call.run(
            lib.skf_evaluate_basis, self.describe(call), rows.view, derivative.pointer, values.view
        )
        return values.result()


def _evaluate(
    function: Callable[..., Any], user: Any, points: Any, orders: Any, values: Any, stream: Any
) -> int:
    derivative = (tuple(orders[0 : points.cols]),) if orders else ()
    found = np.asarray(function(np.array(host_array(points), FLOAT64), *derivative))
    if found.shape != (values.rows, values.cols) or np.iscomplexobj(found):
        raise ValueError(
            f"the function gave {found.dtype} of shape {found.shape}, "
            f"but must give real numbers of shape {(values.rows, values.cols)}"
        )
    host_array(values)[:] = found
    return 0


def _named_as_columns(laws: Any, points: Any) -> dict[str, Any]:
    """Unnamed inputs take a frame's names, so that later frames may order their columns freely."""
    numbered = _numbered(laws)
    names = list(getattr(points, "columns", ()))
    usable = {name for name in names if isinstance(name, str) and name}
    if len(names) == len(usable) == len(numbered) and usable != set(numbered):
        return dict(zip(names, laws, strict=True))
    return numbered


def fill_in_laws(inputs: Any, points: Any) -> Any:
    """A law of None becomes uniform over the range of that input's points."""
    if not isinstance(inputs, Mapping | list | tuple):
        return inputs
    laws = dict(inputs) if isinstance(inputs, Mapping) else _named_as_columns(inputs, points)
    if all(law is not None for law in laws.values()):
        return laws
    table = read_points(Call(points), points, list(laws)).numpy()
    table = table.reshape(len(table), -1)
    if table.shape[1] != len(laws) or not len(table):
        raise ValueError(f"points has shape {table.shape}, but there are {len(laws)} inputs")
    ends = zip(np.fmin.reduce(table), np.fmax.reduce(table), strict=True)
    for name, (low, high) in zip(list(laws), ends, strict=True):
        if laws[name] is None and low == high:
            raise ValueError(f"the input {name} never varies")
        laws[name] = ("uniform", low, high) if laws[name] is None else laws[name]
    return laws


def space_of(inputs: Inputs | Space, degree: int | None, options: dict[str, Any]) -> Space:
    if not isinstance(inputs, Space):
        return Space(inputs, degree, **options)
    if degree is not None or options:
        raise ValueError("a Space has its degree and its other options already")
    return inputs


class Design(NamedTuple):
    points: Any  # a row for each, with a column for each input
    weights: Any


def design(
    inputs: Inputs | Space,
    degree: int | None = None,
    count: int | None = None,
    *,
    sampling: str = "christoffel",
    pool: Any = None,
    extend: Any = None,
    failure: float = 0.05,
    seed: int = 0,
    device: Any = "auto",
    **space_options: Any,
) -> Design:
    """Chooses where to sample, for a `Space` or for the arguments of one.

    `count` is the planner's by default. `sampling` is "christoffel", "arcsine" or "inputs". Points
    are drawn from the rows of `pool` if there is one; those drawn again are listed once. `extend`
    is a `Design`, or points alone: they come first, with new weights, and are part of `count`.
    """
    space = space_of(inputs, degree, space_options)
    old_points, old_weights = extend if isinstance(extend, tuple) else (extend, None)
    call = Call(pool, old_points, device=device)
    options = call.struct(
        "skf_points_options",
        seed=seed,
        sampling=_SAMPLINGS.code(sampling, "sampling"),
        failure=failure,
        pool=read_points(call, pool, space.names, "pool").view,
        existing=read_points(call, old_points, space.names, "extend").view,
        existing_weights=real_array(call, old_weights, "extend's weights").view,
    )
    written = ffi.new("int64_t *")
    if count is None:
        call.run(lib.skf_plan_points, space.describe(call), options, written)
        count = written[0]
    if not 0 < count < math.inf or count != int(count):
        raise ValueError(f"count is {count!r}, but must be a positive whole number")
    points = call.empty((int(count), len(space.names)), FLOAT64)
    weights = call.empty((int(count),), FLOAT64)
    call.run(
        lib.skf_choose_points, space.describe(call), options, points.view, weights.view, written
    )
    if written[0] == count:
        return Design(points.result(), weights.result())
    return Design(points.result()[: written[0]], weights.result()[: written[0]])
