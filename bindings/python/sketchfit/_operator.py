"""The operator class, and what solvers need of it.

op = as_operator(a)
call = op.new_call(b, device=device, memory=memory)
(b,) = op.inputs(call, b=b)
call.run(lib.skf_something, op.pointer, b.view, ...)
"""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import COMPLEX64, DTYPE_CODES, DTYPES, REAL, Array, DType, common_dtype, host_array
from ._call import Call
from ._context import Handle
from ._native import ffi, lib
from ._sparse import split_sparse

Shape = tuple[int, ...]


class _Raised(threading.local):
    """What callbacks raised. They run on the thread of the call that reaches them."""

    def __init__(self) -> None:
        self.errors: list[BaseException] = []


_raised = _Raised()


def packed_view(array: Array, rows: int, cols: int) -> Any:
    """An `skf_matrix *` for an array of any dimensions, in C order without gaps."""
    layout = lib.SKF_ROW_MAJOR if cols > 1 else lib.SKF_COLUMN_MAJOR
    fields = array.pointer, rows, cols, 0, layout, DTYPE_CODES[array.dtype], array.memory
    return ffi.new("skf_matrix *", fields)


class Operator:
    """A linear map that is known by its products. Make one with `sketchfit.operators`.

    `op @ x` takes a vector, a matrix of vectors, or one signal of `input_shape`. `op @ other` is
    the product, `op.H` the adjoint, and `op[rows]` some rows. It refers to the arrays it was made
    from, so leave those unchanged.

    Attributes:
        shape: Rows and columns.
        input_shape, output_shape: Of one signal, which is flattened in C order.
        alpha, beta: alpha |u|^2 <= E |A u|^2 <= beta |u|^2, over random rows and draws.
        norm: A bound on the spectral norm. These three are None if none is known.
    """

    __array_ufunc__ = None  # so that NumPy leaves `array @ op` to this class

    def __init__(
        self,
        call: Call,
        create: Any,
        *arguments: Any,
        parts: Sequence["Operator"] = (),
        dtype: DType | None = None,
        shapes: tuple[Shape | None, Shape | None] = (None, None),
    ) -> None:
        """Calls `create(context, *arguments, &op)`. `dtype` is that of the operator's own data."""
        made = ffi.new("skf_operator **")
        call.run(create, *arguments, made)
        self._handle = Handle(made[0], lib.skf_operator_destroy, call.kept, tuple(parts))
        info = ffi.new("skf_operator_info *", {"size": ffi.sizeof("skf_operator_info")})
        call.run(lib.skf_operator_describe, made[0], info)
        self.shape: tuple[int, int] = info.rows, info.cols
        self.output_shape: Shape = shapes[0] or (info.rows,)
        self.input_shape: Shape = shapes[1] or (info.cols,)
        self.alpha: float | None = info.alpha or None
        self.beta: float | None = info.beta or None
        self.norm: float | None = info.norm or None
        self._complex = DTYPES[info.dtype].kind == "c"
        self._dtypes: set[DType] = set() if dtype is None else {dtype}
        self._dtypes.update(*(part._dtypes for part in parts))
        # An array on the GPU that holds some of its data, which calls must follow.
        residents = [kept.data for kept in call.kept if isinstance(kept, Array) and kept.on_gpu]
        residents += [part._resident for part in parts if part._resident is not None]
        self._resident: Any = residents[0] if residents and info.memory else None

    @property
    def pointer(self) -> Any:
        return self._handle.pointer

    @property
    def dtype(self) -> DType:
        """Of its entries. A transform works in the precision of the vectors it meets."""
        return self._dtype_with()

    def _dtype_with(self, *others: DType) -> DType:
        dtype = common_dtype(*self._dtypes, *others)
        return common_dtype(dtype, COMPLEX64) if self._complex else dtype

    def new_call(self, *arrays: Any, **options: Any) -> Call:
        """A call that may use this operator."""
        call = Call(*arrays, self._resident, **options)
        call.raised = _raised.errors
        call.kept.append(self)
        return call

    def inputs(self, call: Call, **values: Any) -> list[Array]:
        """As `call.inputs`, in a dtype that also holds the operator's entries."""
        arrays = [call.read(value, name) for name, value in values.items()]
        call.dtype = self._dtype_with(*[array.dtype for array in arrays if array])
        for array in arrays:
            array.convert(REAL[call.dtype] if array.name == "weights" else call.dtype)
        return arrays

    def apply(self, x: Any, *, adjoint: bool = False, device: Any = "auto") -> Any:
        """`op @ x`, or `op.H @ x`."""
        rows, cols = self.shape[::-1] if adjoint else self.shape
        shapes = self.output_shape, self.input_shape
        output_shape, input_shape = shapes[::-1] if adjoint else shapes
        call = self.new_call(x, device=device)
        (x,) = self.inputs(call, x=x)
        if x.shape == input_shape and (x.ndim == 1 or x.shape[0] != cols):
            y = call.empty(output_shape if x.ndim > 1 else (rows,))
            x.convert(call.dtype, contiguous=True)
            views = packed_view(x, cols, 1), packed_view(y, rows, 1)
        elif x.ndim in (1, 2) and x.shape[0] == cols:
            y = call.empty((rows, *x.shape[1:]))
            views = x.view, y.view
        else:
            signal = f", or the shape {input_shape}" if len(input_shape) > 1 else ""
            raise ValueError(f"x has shape {x.shape}, but must have {cols} rows{signal}")
        call.run(lib.skf_operator_apply, self.pointer, bool(adjoint), *views)
        return y.result()

    def __matmul__(self, right: Any) -> Any:
        return product(self, right) if isinstance(right, Operator) else self.apply(right)

    def __rmatmul__(self, left: Any) -> "Operator":
        return product(left, self)

    @property
    def H(self) -> "Operator":
        """The adjoint, which for a transform is its inverse."""
        shapes = self.input_shape, self.output_shape
        return Operator(Call(), lib.skf_operator_adjoint, self.pointer, parts=[self], shapes=shapes)

    def __getitem__(self, rows: Any) -> "Operator":
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(self.shape[0]))
        return product(entries(self.output_shape, rows), self)

    __iter__ = None  # indexing does not make it a sequence

    # With these, SciPy's `aslinearoperator` and its solvers take an operator.
    def matvec(self, x: Any) -> Any:
        return self.apply(x)

    def rmatvec(self, x: Any) -> Any:
        return self.apply(x, adjoint=True)

    def __repr__(self) -> str:
        return f"Operator(shape={self.shape}, alpha={self.alpha}, beta={self.beta})"


def read_shape(shape: int | Sequence[int], most_dimensions: int = 32) -> Shape:
    sides = np.atleast_1d(shape)
    if sides.ndim != 1 or not 0 < sides.size <= most_dimensions or sides.dtype.kind not in "iu":
        raise ValueError(f"the shape is {shape!r}, but must be 1 to {most_dimensions} integers")
    if sides.min() < 1:
        raise ValueError(f"the shape is {shape!r}, but its lengths must be positive")
    return tuple(sides.tolist())


def read_dtype(dtype: Any) -> DType:
    found: DType = np.dtype(dtype)
    if found not in DTYPE_CODES:
        raise ValueError(f"dtype is {found}, but must be float32, float64, complex64 or complex128")
    return found


def matrix(a: Any) -> Operator:
    """A dense matrix, or a sparse one of SciPy, CuPy or PyTorch, read in place."""
    pattern, values = split_sparse(a)
    call = Call(values)
    (values,) = call.inputs(a=values)
    if pattern:
        create, described = lib.skf_operator_sparse, pattern.describe(call, values)
    elif values.ndim == 2:
        create, described = lib.skf_operator_dense, values.view
    else:
        raise ValueError(f"a has shape {values.shape}, but must be a matrix")
    return Operator(call, create, described, dtype=call.dtype)


def _flat_indices(shape: Shape, indices: Any) -> NDArray[Any]:
    if isinstance(indices, tuple) and len(shape) > 1:
        axes = [Call(axis).read(axis, "indices").numpy() for axis in indices]
        return np.ravel(np.ravel_multi_index(tuple(axes), shape))
    given = Call(indices).read(indices, "indices").numpy()
    if given.dtype.kind == "b" and given.shape in (shape, (math.prod(shape),)):
        return np.flatnonzero(given)
    if given.dtype.kind == "b" or given.ndim != 1:
        raise ValueError(
            f"indices has shape {given.shape} and dtype {given.dtype}, but must be a vector of "
            f"integers, a tuple with one for each axis, or booleans of shape {shape}"
        )
    return given


def entries(shape: int | Sequence[int], indices: Any, weights: Any = None) -> Operator:
    """Picks entries of a vector, matrix or tensor, each times the root of its weight.

    `indices` are flat, in C order; or a tuple with an array for each axis; or a boolean mask.
    """
    sides = read_shape(shape)
    call = Call()
    places = call.input(_flat_indices(sides, indices), "indices", np.dtype(np.int64))
    if weights is not None:
        weights = Call(weights).read(weights, "weights").numpy()
    factors = call.input(weights, "weights")
    if factors and factors.shape != places.shape:
        raise ValueError(f"there are {places.shape[0]} indices, but weights {factors.shape}")
    arguments = math.prod(sides), places.shape[0], places.pointer, factors.pointer
    return Operator(call, lib.skf_operator_entries, *arguments, shapes=(None, sides))


def product(left: Any, right: Any) -> Operator:
    """`left @ right`, for anything that `as_operator` takes."""
    parts = as_operator(left), as_operator(right)
    shapes = parts[0].output_shape, parts[1].input_shape
    pointers = [part.pointer for part in parts]
    return Operator(Call(), lib.skf_operator_product, *pointers, parts=parts, shapes=shapes)


def _c_callback(function: Callable[[Any], Any], name: str, batched: bool) -> Any:
    def write(out: NDArray[Any], x: NDArray[Any]) -> None:
        result = np.asarray(function(x.copy()))  # the function may keep its argument
        if result.size != out.size or batched and result.shape != out.shape:
            raise ValueError(f"{name} returned shape {result.shape}, but must give {out.shape}")
        if not np.can_cast(result.dtype, out.dtype, "same_kind"):
            raise ValueError(f"{name} returned {result.dtype}, but the operator is {out.dtype}")
        out[...] = result.reshape(out.shape)

    def run(user: Any, x: Any, y: Any, stream: Any) -> int:
        given, out = host_array(x), host_array(y)
        for target, source in [(out, given)] if batched else zip(out.T, given.T, strict=True):
            write(target, source)
        return 0

    def record(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        error = error if isinstance(error, BaseException) else kind(error)
        _raised.errors.append(error.with_traceback(traceback))

    return ffi.callback("skf_product_callback", run, error=1, onerror=record)


def callbacks(
    shape: tuple[int, int],
    apply: Callable[[Any], Any],
    adjoint: Callable[[Any], Any],
    dtype: Any = np.float64,
    *,
    batched: bool = False,
    alpha: float = 0.0,
    beta: float = 0.0,
    column_norms: Any = None,
) -> Operator:
    """The caller's `apply(x) = A x` and `adjoint(y) = A^H y`, on NumPy vectors of `dtype`, or with
    `batched` on matrices of them. What they raise ends the solve, and is raised again."""
    sides = read_shape(shape)
    if len(sides) != 2 or not (callable(apply) and callable(adjoint)):
        raise ValueError("an operator needs a shape (rows, cols), and functions apply and adjoint")
    call = Call()
    norms = call.input(column_norms, "column_norms")
    if norms and norms.shape != sides[1:]:
        raise ValueError(f"column_norms has shape {norms.shape}, but must have {sides[1:]}")
    described = call.struct(
        "skf_callbacks",
        rows=sides[0],
        cols=sides[1],
        apply=_c_callback(apply, "apply", batched),
        adjoint=_c_callback(adjoint, "adjoint", batched),
        dtype=DTYPE_CODES[read_dtype(dtype)],
        alpha=alpha,
        beta=beta,
        column_norms=norms.pointer,
    )
    return Operator(call, lib.skf_operator_callbacks, described, dtype=read_dtype(dtype))


def is_operator(a: Any) -> bool:
    """True for an `Operator`, and for one in SciPy's style, but not for a matrix."""
    return hasattr(type(a), "rmatvec")


def as_operator(a: Any) -> Operator:
    """Takes an operator, a dense or sparse matrix, or SciPy's `LinearOperator`."""
    if isinstance(a, Operator):
        return a
    if is_operator(a):
        return callbacks(a.shape, a.matvec, a.rmatvec, common_dtype(np.dtype(a.dtype)))
    return matrix(a)
