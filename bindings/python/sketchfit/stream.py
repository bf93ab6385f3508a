"""Least squares in one pass over rows that arrive a block at a time."""

import os
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._arrays import ABSENT, FLOAT64, INT64, REAL, DType
from ._call import Call
from ._context import Handle
from ._fit import METHODS, Fit
from ._native import c_path, ffi, lib
from ._ranks import together
from ._single import check_right_sides, solve_single
from ._small import SmallBlocks

# By skf_dtype.
_DTYPES: tuple[DType, ...] = tuple(map(np.dtype, ("f8", "f4", "c16", "c8")))


class Triangle(NamedTuple):
    """With sqrt(w) A = Q r, where A includes the intercept. All are in double precision."""

    r: NDArray[Any]  # upper triangular, with a real diagonal that is not negative
    projected: NDArray[Any]  # Q^H sqrt(w) b
    remainder: Any  # the length of the rest of sqrt(w) b, for each right-hand side


class Accumulator:
    """Takes the rows of A and b a block at a time, and keeps only what a solve needs, with the
    accuracy of Householder QR.

    A has `cols` columns, after a column of ones if `intercept` is set. b has `targets` columns;
    with one, b may be a vector and x is one. Blocks are converted to `dtype`, and may be any arrays
    that `lstsq` takes. `method` is "exact" or "qr". It can be pickled and copied, and used from
    several threads, which then take turns.
    """

    def __init__(
        self,
        cols: int,
        targets: int = 1,
        *,
        dtype: DTypeLike = np.float64,
        intercept: bool = False,
        method: str = "exact",
        device: Any = "auto",
        memory: int | str | None = None,
    ) -> None:
        if np.dtype(dtype) not in _DTYPES:
            raise ValueError(f"dtype is {dtype}, but must be one of {', '.join(map(str, _DTYPES))}")
        options = Call().struct(
            "skf_accumulator_options",
            intercept=bool(intercept),
            method=METHODS.code(method, "method"),
        )
        code = _DTYPES.index(np.dtype(dtype))
        self._open(device, memory, lib.skf_accumulator_create, cols, targets, code, options)

    def _open(self, device: Any, memory: int | str | None, maker: Any, *arguments: Any) -> None:
        self.device, self.memory = device, memory
        self._lock = threading.RLock()
        made = ffi.new("skf_accumulator **")
        self._call().run(maker, *arguments, made)
        self._handle = Handle(made[0], lib.skf_accumulator_destroy)
        self._note_shape()

    def _note_shape(self) -> None:
        info = self._describe()
        self._dtype: DType = _DTYPES[info.dtype]
        self._small = SmallBlocks(self._handle.pointer, self._dtype, info.cols, info.targets)

    def _call(self, *arrays: Any) -> Call:
        return Call(*arrays, device=self.device, memory=self.memory)

    def _run(self, function: Any, *arguments: Any) -> None:
        with self._lock:
            self._call().run(function, self._handle.pointer, *arguments)

    def _describe(self) -> Any:
        info = Call().struct("skf_accumulator_info")
        self._run(lib.skf_accumulator_describe, info)
        return info

    @property
    def rows(self) -> int:
        """How many have been added: where a resumed run goes on."""
        return int(self._describe().rows)

    @property
    def cols(self) -> int:
        """Without the intercept."""
        return int(self._describe().cols)

    @property
    def targets(self) -> int:
        return int(self._describe().targets)

    @property
    def intercept(self) -> bool:
        return bool(self._describe().intercept)

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def note(self) -> bytes:
        """Any bytes of the caller's, which are saved with the accumulator."""
        with self._lock:
            info = self._describe()
            return bytes(ffi.buffer(info.note, info.note_bytes)) if info.note_bytes else b""

    @note.setter
    def note(self, value: bytes) -> None:
        data = ffi.from_buffer(value)
        self._run(lib.skf_accumulator_set_note, data, len(data))

    def add(self, a: Any, b: Any, weights: Any = None) -> None:
        """Adds the rows of a matrix `a`, or a single row given as a vector. A block with NaN or a
        negative weight raises ValueError, and is left out whole."""
        if type(a) is np.ndarray and self.memory is None:
            with self._lock:
                if self._small.add(a, b, weights, self.device):
                    return
        call = self._call(a, b, weights)
        rows = call.read(a, "a")
        if rows.ndim == 1 and not rows.on_gpu:
            rows = call.read(rows.data[None], "a")
            b = np.reshape(b, (1, -1))
            weights = None if weights is None else np.reshape(weights, -1)
        if rows.ndim != 2:
            raise ValueError(f"a is {rows.shape}, but must be a matrix, or one row on the host")
        arrays = rows, call.read(b, "b"), call.read(weights, "weights")
        check_right_sides(rows.shape, arrays[1])
        for array, dtype in zip(arrays, (self._dtype, self._dtype, REAL[self._dtype]), strict=True):
            array.convert(dtype)
        with self._lock:
            call.run(lib.skf_accumulator_add, self._handle.pointer, *(x.view for x in arrays))

    def merge(self, other: "Accumulator") -> None:
        """Adds the rows of `other`, which is left unchanged."""
        if not isinstance(other, Accumulator):
            raise ValueError(f"only an Accumulator can be merged, not {type(other).__name__}")
        first, second = sorted((self, other), key=id)
        with first._lock, second._lock:
            self._run(lib.skf_accumulator_merge, other._handle.pointer)

    def join(self, comm: Any) -> "Accumulator":
        """Returns, on every rank of an mpi4py communicator, a new accumulator with the rows of all
        their own ones. Those are left unchanged."""
        return together(self._join, {"comm": comm, "device": self.device})

    def _join(self, device: Any) -> "Accumulator":
        joined = type(self).__new__(type(self))
        with self._lock:
            joined._open(device, self.memory, lib.skf_accumulator_join, self._handle.pointer)
        joined.device = self.device
        return joined

    def select_columns(self, sources: Sequence[int]) -> None:
        """Makes column j of A the old column `sources[j]`, or one that was zero so far if that is
        -1."""
        columns = Call().input(sources, "sources", INT64, host=True)
        if columns.ndim != 1:
            raise ValueError("sources must be a list of columns")
        with self._lock:
            self._run(lib.skf_accumulator_select_columns, columns.shape[0], columns.pointer)
            self._note_shape()

    def solve(self, ridge: float = 0.0, statistics: bool = False) -> Fit:
        """What `lstsq` would give for the rows so far, in NumPy arrays. More may be added later."""
        with self._lock:
            info = self._describe()
            call = self._call()
            call.dtype = self._dtype
            options = call.struct("skf_lstsq_options", ridge=ridge, intercept=info.intercept)
            no_rows = call.empty((0, *_sides(info)))

            def solver(context: Any, accumulator: Any, _: Any, *rest: Any) -> Any:
                return lib.skf_accumulator_solve(context, accumulator, *rest)

            pointer = self._handle.pointer
            return solve_single(
                call, solver, pointer, info.cols, no_rows, ABSENT, options, statistics
            )

    def triangle(self) -> Triangle:
        """The triangular factor of the rows so far."""
        with self._lock:
            info, call = self._describe(), Call()
            n = info.cols + info.intercept
            call.dtype = np.result_type(self._dtype, FLOAT64)
            r, projected = call.empty((n, n)), call.empty((n, *_sides(info)))
            rest = call.empty((info.targets,), FLOAT64)
            self._run(lib.skf_accumulator_triangle, r.view, projected.view, rest.pointer)
        remainder = rest.result() if _sides(info) else float(rest.result()[0])
        return Triangle(r.result(), projected.result(), remainder)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replaces the file only once the new one is whole."""
        self._run(lib.skf_accumulator_save, c_path(path))

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, device: Any = "auto", memory: int | str | None = None
    ) -> "Accumulator":
        """Reads what `save` wrote, or a checkpoint of `sketchfit solve`. A damaged or newer file
        raises ValueError."""
        loaded = cls.__new__(cls)
        loaded._open(device, memory, lib.skf_accumulator_load, c_path(path))
        return loaded

    def __getstate__(self) -> tuple[bytes, Any, int | str | None]:
        with self._lock:
            size = ffi.new("uint64_t *")
            self._run(lib.skf_accumulator_to_bytes, ffi.NULL, size)
            data = bytearray(size[0])
            self._run(lib.skf_accumulator_to_bytes, ffi.from_buffer(data), size)
        return bytes(data), self.device, self.memory

    def __setstate__(self, state: tuple[bytes, Any, int | str | None]) -> None:
        data, device, memory = state
        self._open(device, memory, lib.skf_accumulator_from_bytes, ffi.from_buffer(data), len(data))

    def __repr__(self) -> str:
        names = "rows", "cols", "targets", "dtype", "intercept"
        return f"Accumulator({', '.join(f'{name}={getattr(self, name)}' for name in names)})"


def _sides(info: Any) -> tuple[int, ...]:
    return () if info.targets == 1 else (info.targets,)
