"""An array as the library sees it: a pointer, a shape and strides."""

import functools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dlpack
from ._kinds import NUMPY, Kind
from ._native import ffi, lib

DType = np.dtype[Any]
FLOAT64, FLOAT32, COMPLEX128, COMPLEX64 = (np.dtype(code) for code in "dfDF")
INT64: DType = np.dtype(np.int64)
INT32: DType = np.dtype(np.int32)
DTYPES: tuple[DType, ...] = (FLOAT64, FLOAT32, COMPLEX128, COMPLEX64)  # by skf_dtype
DTYPE_CODES = {dtype: code for code, dtype in enumerate(DTYPES)}
REAL: dict[DType, DType] = {
    FLOAT64: FLOAT64,
    FLOAT32: FLOAT32,
    COMPLEX128: FLOAT64,
    COMPLEX64: FLOAT32,
}

_HOST, _DEVICE = lib.SKF_HOST, lib.SKF_DEVICE
_ROW_MAJOR, _COLUMN_MAJOR = lib.SKF_ROW_MAJOR, lib.SKF_COLUMN_MAJOR
_POINTER, _MATRIX = ffi.typeof("void *"), ffi.typeof("skf_matrix *")
_cast, _from_buffer, _empty = ffi.cast, ffi.from_buffer, np.empty


@functools.lru_cache(maxsize=256)
def common_dtype(*dtypes: DType) -> DType:
    """Single precision only if some data came in it, and none needs more."""
    holds = [dtype.itemsize <= {"f": 4, "c": 8}.get(dtype.kind, 2) for dtype in dtypes]
    single = all(holds) and any(dtype.kind in "fcV" for dtype in dtypes)
    if any(dtype.kind == "c" for dtype in dtypes):
        return COMPLEX64 if single else COMPLEX128
    return FLOAT32 if single else FLOAT64


def _from_objects(array: NDArray[Any]) -> NDArray[Any]:
    """Mixed columns of a data frame, fractions, and integers past 64 bits."""
    types = set(map(type, array.flat))
    if any(issubclass(found, str | bytes) for found in types):
        raise ValueError("it holds text")
    is_complex = any(issubclass(found, complex | np.complexfloating) for found in types)
    return array.astype(COMPLEX128 if is_complex else FLOAT64)


def _has_masked_entries(value: Any) -> bool:
    """NumPy drops a mask silently, from the rows in a list too."""
    masked = getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())
    parts = value if isinstance(value, list | tuple) else (value,)
    return any(part.mask.any() for part in parts if isinstance(part, masked))


def host_numbers(value: Any, kind: Kind, name: str) -> NDArray[Any]:
    """Anything that NumPy takes, as a plain array of numbers, copied only if need be."""
    if hasattr(type(value), "tocsr"):
        raise ValueError(f"{name} is a sparse matrix, but must be dense here")
    if _has_masked_entries(value):
        raise ValueError(f"{name} has masked entries; fill them, and give their rows weight 0")
    try:
        array = kind.to_numpy(value)
        if array.dtype.kind == "O":
            array = _from_objects(array)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from error
    if array.dtype.kind not in "fciub" and not np.can_cast(array.dtype, FLOAT32):
        raise ValueError(f"{name} must hold numbers, but its dtype is {array.dtype}")
    return array


class Array:
    """An input or output. It keeps its memory alive, and its `Call` keeps it alive.

    `data` is a NumPy array for host memory, and otherwise the GPU library's array. `pointer`
    converts to any C pointer type, and `memory` is an skf_memory.
    """

    __slots__ = (
        "name",
        "data",
        "shape",
        "dtype",
        "pointer",
        "memory",
        "kind",
        "packed",
        "_stream",
        "_tensor",
        "_view",
    )

    def __init__(self, data: Any, name: str, kind: Kind = NUMPY, stream: int = 0) -> None:
        self.name = name
        self.kind = kind
        self._stream = stream
        self._view: Any = None
        self._hold(data)

    def _hold(self, data: Any) -> None:
        self.data = data
        self.shape: tuple[int, ...]
        self.dtype: DType
        self.pointer: Any
        self.memory: int
        self.packed: bool  # in host memory, aligned, and in C order without gaps
        if type(data) is np.ndarray:
            self._tensor = None
            self.shape, self.dtype, self.memory = data.shape, data.dtype, _HOST
            flags = data.flags
            self.packed = flags.c_contiguous and flags.aligned
            if self.packed and self.dtype.kind != "V":
                self.pointer = _from_buffer(_POINTER, data)
            else:
                self.pointer = _cast(_POINTER, data.ctypes.data)
        else:
            self.packed = False
            self._tensor = tensor = _dlpack.unpack(self.kind.export(data, self._stream))
            self.shape, self.dtype, self.memory = tensor.shape, tensor.dtype, _DEVICE
            self.pointer = tensor.pointer

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def matrix_shape(self) -> tuple[int, ...]:
        """The shape of what must be a matrix."""
        if len(self.shape) != 2:
            raise ValueError(f"{self.name or 'a'} has shape {self.shape}, but must be a matrix")
        return self.shape

    @property
    def on_gpu(self) -> bool:
        return self._tensor is not None

    @property
    def strides(self) -> tuple[int, ...]:
        """In entries."""
        if self._tensor is None:
            size = self.dtype.itemsize
            return tuple([stride // size for stride in self.data.strides])
        return self._tensor.strides or _strides_in_c_order(self.shape)

    def convert(self, dtype: DType, contiguous: bool = False) -> "Array":
        """Copies unless the entries have this dtype, are aligned and run forwards; with
        `contiguous`, also unless they are in C order without gaps. Returns the array itself."""
        if self.dtype != dtype:
            self._check_conversion(dtype)
            self._copy(dtype, "C" if contiguous else "K")
        elif not (self.packed or self._is_readable(contiguous)):
            self._copy(dtype, "C" if contiguous else "K")
        return self

    def _check_conversion(self, dtype: DType) -> None:
        if self.dtype.kind == "c" and dtype.kind != "c":
            raise ValueError(f"{self.name} must be real, but is {self.dtype}")
        if dtype.kind == "i" and self.dtype.kind not in "iu" and 0 not in self.shape:
            raise ValueError(f"{self.name} must hold integers, but is {self.dtype}")

    def _is_readable(self, contiguous: bool) -> bool:
        size = self.dtype.itemsize
        if self._tensor is None:
            if contiguous or not self.data.flags.aligned:
                return self.packed
            return all(stride >= 0 and stride % size == 0 for stride in self.data.strides)
        if int(ffi.cast("uintptr_t", self.pointer)) % size:
            return False
        if contiguous:
            return self.strides == _strides_in_c_order(self.shape)
        return min(self.strides, default=0) >= 0

    def _copy(self, dtype: DType, order: str) -> None:
        if self._tensor is None:
            self._hold(self.data.astype(dtype, order=order))
        else:
            self._hold(self.kind.copy(self.data, dtype))

    @property
    def view(self) -> Any:
        """An `skf_matrix *`, in which a vector is one column; `view[0]` is the struct. An input
        whose strides fit neither layout is copied first."""
        if self._view is None:
            self._view = ffi.new(_MATRIX, self._describe())
        return self._view

    def _describe(self) -> tuple[Any, ...]:
        if len(self.shape) == 2:
            rows, cols = self.shape
        elif len(self.shape) == 1:
            rows, cols = self.shape[0], 1
        else:
            raise ValueError(f"{self.name} must be a vector or matrix, but has shape {self.shape}")
        ld, layout = 0, _ROW_MAJOR if cols > 1 else _COLUMN_MAJOR
        if rows and cols and not self.packed:
            down, across = (*self.strides, 1)[:2]
            if (down == 1 or rows == 1) and (across >= rows or cols == 1):
                ld, layout = across if cols > 1 else 0, _COLUMN_MAJOR
            elif (across == 1 or cols == 1) and (down >= cols or rows == 1):
                ld, layout = down if rows > 1 else 0, _ROW_MAJOR
            else:
                self._copy(self.dtype, "C")
        return self.pointer, rows, cols, ld, layout, DTYPE_CODES[self.dtype], self.memory

    def numpy(self) -> NDArray[Any]:
        """The entries in host memory: shared if they are there, and otherwise downloaded."""
        return np.asarray(self.data) if self._tensor is None else self.kind.to_numpy(self.data)

    def result(self) -> Any:
        """An output, as the caller's kind of array on the caller's device."""
        if self._tensor is None:
            return self.kind.from_numpy(self.data)
        return self.kind.finish(self.data)


class HostOutput(Array):
    """A new array on the host. Skipping what an input needs saves a good part of a small call's
    time."""

    __slots__ = ()

    def __init__(self, shape: tuple[int, ...], dtype: DType, kind: Kind) -> None:
        self.name, self.kind, self._view = "the output", kind, None
        self.data = data = _empty(shape, dtype)
        self.pointer = _from_buffer(_POINTER, data)
        self.shape, self.dtype = data.shape, data.dtype
        self.memory, self._tensor, self.packed = _HOST, None, True

    def result(self) -> Any:
        return self.data if self.kind is NUMPY else self.kind.from_numpy(self.data)


class StreamOutput(Array):
    """The same on a GPU, of a library that shares our stream."""

    __slots__ = ()

    def __init__(self, shape: tuple[int, ...], dtype: DType, kind: Kind, stream: int) -> None:
        self.name, self.kind, self._view = "the output", kind, None
        self.shape, self.dtype, self.memory = tuple(shape), np.dtype(dtype), _DEVICE
        self.data, self._stream, self.packed = kind.empty(shape, self.dtype), stream, False
        self.pointer = _cast(_POINTER, kind.address(self.data))
        self._tensor = _dlpack.Tensor(None, self.pointer, self.shape, None, self.dtype)

    def result(self) -> Any:
        return self.data


class _Absent(Array):
    """Stands for None: it is false, its view and pointer are NULL, and its result is None."""

    def __init__(self) -> None:
        self.name, self.data, self.shape, self.dtype = "", None, (), FLOAT64
        self.kind, self.memory, self._tensor = NUMPY, _HOST, None
        self.pointer = self._view = ffi.NULL
        self.packed = False

    def __bool__(self) -> bool:
        return False

    def convert(self, dtype: DType, contiguous: bool = False) -> Array:
        return self

    def result(self) -> None:
        return None


ABSENT: Array = _Absent()


def _strides_in_c_order(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


def host_array(view: Any) -> NDArray[Any]:
    """Shares the memory of an `skf_matrix` on the host."""
    dtype = DTYPES[view.dtype]
    by_rows = view.layout == lib.SKF_ROW_MAJOR
    count, length = (view.rows, view.cols) if by_rows else (view.cols, view.rows)
    step = view.ld or length
    memory = ffi.buffer(view.data, ((count - 1) * step + length) * dtype.itemsize)
    stored = np.ndarray((count, length), dtype, memory, 0, (step * dtype.itemsize, dtype.itemsize))
    return stored if by_rows else stored.T
