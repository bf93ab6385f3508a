"""What every function of the package does around the library's.

call = Call(a, b, device=device)
a, b = call.inputs(a=a, b=b)
x = call.empty((a.shape[1], *b.shape[1:]))
options = call.struct("skf_lstsq_options", seed=seed)
call.run(lib.skf_lstsq, a.view, b.view, options, x.view, ffi.NULL)
return x.result()
"""

import functools
from collections.abc import Callable, Container
from threading import get_ident
from typing import Any, TypeVar

import numpy as np

from . import _signals
from ._arrays import (
    ABSENT,
    FLOAT64,
    REAL,
    Array,
    DType,
    HostOutput,
    StreamOutput,
    common_dtype,
    host_numbers,
)
from ._context import Context, borrow, find_target, give_back
from ._errors import exception
from ._kinds import NUMPY, kind_of
from ._native import ffi, lib, text
from ._ranks import Ranks

Result = TypeVar("Result")
_RANK_DEFICIENT = lib.SKF_RANK_DEFICIENT
# The statuses after which outputs are written, but not to be trusted. See `Call.finish`.
UNTRUSTED = (lib.SKF_NOT_CONVERGED, lib.SKF_CHECK_FAILED)


@functools.cache
def _struct_type(name: str) -> tuple[Any, int]:
    """The pointer type, and what belongs in `size` if there is such a field."""
    struct = ffi.typeof(name)
    return ffi.typeof(name + " *"), ffi.sizeof(struct) if struct.fields[0][0] == "size" else 0


def _set_fields(struct: Any, fields: dict[str, Any]) -> None:
    for field, value in fields.items():
        try:
            setattr(struct, field, value)
        except (TypeError, OverflowError) as error:
            raise ValueError(f"{field} cannot be {value!r}: {error}") from None


class Call:
    """Chooses the device, the stream and the kind of outputs from the caller's `arrays`, and keeps
    alive all that it makes. Outputs follow the first array on a GPU, or else the first that is not
    NumPy's. `memory` limits scratch. A given `context` overrides `device` and `memory`."""

    dtype: DType = FLOAT64  # set by `inputs`
    status: int = 0  # of the last `run`
    message = ""
    ranks: Ranks | None = None  # if the call is collective

    def __init__(
        self,
        *arrays: Any,
        device: Any = "auto",
        memory: int | str | None = None,
        context: Context | None = None,
    ) -> None:
        self.kind = NUMPY
        for array in arrays:
            if array is not None and type(array) is not np.ndarray and self.kind.gpu is None:
                kind = self.kind if self.kind.includes(array) else kind_of(array)
                if self.kind is NUMPY or kind.gpu is not None:
                    self.kind = kind
        gpu = self.kind.gpu
        self.stream = 0 if gpu is None else self.kind.stream()
        self.context = context
        if type(device) is Ranks:
            self.ranks = device
            self.target = device.target(gpu, memory)
        else:
            self.target = context.target if context else find_target(str(device), gpu, memory)
        self.kept: list[Any] = []
        # What callbacks raised. A later call that may reach them shares this list.
        self.raised: list[BaseException] = []

    @property
    def real(self) -> DType:
        return REAL[self.dtype]

    @property
    def memory(self) -> int:
        """The skf_memory of the outputs."""
        return int(lib.SKF_HOST if self.kind.gpu is None else lib.SKF_DEVICE)

    def read(self, value: Any, name: str) -> Array:
        """An input in whatever dtype it has: `convert` it before use. None gives ABSENT."""
        if value is None:
            return ABSENT
        value = self.kind.on_host(value)
        if type(value) is np.ndarray and value.dtype.kind in "fciub":
            array = Array(value, name)
        else:
            array = self._read_other(value, name)
        self.kept.append(array)
        return array

    def _read_other(self, value: Any, name: str) -> Array:
        kind = self.kind if self.kind.includes(value) else kind_of(value)
        value = kind.accept(value, name)
        if kind.gpu is None:
            return Array(host_numbers(value, kind, name), name)
        if kind.gpu != self.target.gpu:
            raise ValueError(
                f"{name} is on cuda:{kind.gpu}, but the work on cuda:{self.target.gpu}"
            )
        return Array(value, name, kind, self.stream)

    def inputs(self, **values: Any) -> list[Array]:
        """Reads the values in one dtype, which becomes the call's. `weights` stay real."""
        arrays = list(map(self.read, values.values(), values))
        dtype = self.adopt_dtype(arrays)
        for array in arrays:
            if array is not ABSENT:
                array.convert(REAL[dtype] if array.name == "weights" else dtype)
        return arrays

    def adopt_dtype(self, arrays: list[Array]) -> DType:
        """Makes the call's dtype the one that holds all these."""
        self.dtype = common_dtype(*[array.dtype for array in arrays if array is not ABSENT])
        return self.dtype

    def input(
        self, value: Any, name: str, dtype: DType | None = None, *, host: bool = False
    ) -> Array:
        """Reads a value as a plain C array: in C order without gaps, in `dtype` (the call's by
        default), and with `host` in host memory."""
        array = self.read(value, name)
        if host and array.on_gpu:
            array = self.read(array.numpy(), name)
        return array.convert(self.dtype if dtype is None else dtype, contiguous=True)

    def beside_outputs(self, array: Array) -> Array:
        """Uploads a host input if the outputs are on a GPU."""
        if self.kind.gpu is None or array.on_gpu or not array:
            return array
        moved = Array(self.kind.copy(array.data, array.dtype), array.name, self.kind, self.stream)
        self.kept.append(moved)
        return moved

    def empty(
        self, shape: tuple[int, ...], dtype: DType | None = None, *, host: bool = False
    ) -> Array:
        """An output in C order, in the call's dtype by default. With `host` it is written in host
        memory, and `result` uploads it if need be."""
        dtype = self.dtype if dtype is None else dtype
        if host or self.kind.gpu is None:
            array: Array = HostOutput(shape, dtype, self.kind)
        elif self.kind.shares_stream:
            array = StreamOutput(shape, dtype, self.kind, self.stream)
        else:
            array = Array(self.kind.empty(shape, dtype), "the output", self.kind, self.stream)
        self.kept.append(array)
        return array

    def struct(self, ctype: str, /, **fields: Any) -> Any:
        """A pointer to a new struct, with its `size` set and zeros in the fields not given."""
        pointer, size = _struct_type(ctype)
        struct = ffi.new(pointer)
        if size:
            struct.size = size
        self.kept += struct, fields
        if fields:
            _set_fields(struct, fields)
        return struct

    def fill(self, struct: Any, /, **fields: Any) -> None:
        """Sets fields to values of the caller's, which may not fit them."""
        self.kept.append(fields)
        _set_fields(struct, fields)

    def callback(self, ctype: str, function: Callable[..., Any], failure: int | None = 1) -> Any:
        """A C function pointer. If `function` raises, Ctrl-C included, the library gets `failure`
        (None for a void function), and `run` raises the exception again."""
        raised = self.raised

        def record(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
            error = error if isinstance(error, BaseException) else kind(error)
            raised.append(error.with_traceback(traceback))

        pointer = ffi.callback(ctype, function, error=failure, onerror=record)
        self.kept.append(pointer)
        return pointer

    def run(self, function: Any, *arguments: Any, allow: Container[int] = ()) -> int:
        """Calls `function(context, *arguments)` without the GIL. Returns its status if that comes
        with an answer or is in `allow`, and otherwise raises."""
        if self.ranks:
            self.context = self.ranks.context_for(self.target, function)
        if self.context is not None:
            with self.context.lock:
                status = self._run_on(self.context, function, arguments)
        else:
            context = borrow(self.target)
            status = self._run_on(context, function, arguments)
            give_back(context)
        if self.raised:
            first = self.raised[0]
            self.raised.clear()
            raise first
        if status > _RANK_DEFICIENT and status not in allow:
            raise exception(status, self.message)
        return status

    def _run_on(self, context: Context, function: Any, arguments: tuple[Any, ...]) -> int:
        if context.stream != self.stream:
            lib.skf_context_set_stream(context.pointer, ffi.cast("void *", self.stream))
            context.stream = self.stream
        polls = get_ident() == _signals.main_thread
        if context.polls is not polls:
            poll = _signals.poll if polls else ffi.NULL
            lib.skf_context_set_poll(context.pointer, poll, ffi.NULL)
            context.polls = polls
        try:
            self.status = function(context.pointer, *arguments)
        except (TypeError, OverflowError) as error:
            raise ValueError(f"an argument has the wrong type or size: {error}") from error
        if _signals.raised and polls:
            self.raised.append(_signals.raised.pop())
        if self.status > _RANK_DEFICIENT:
            self.message = text(lib.skf_message(context.pointer))
        return self.status

    def may_return_early(self) -> bool:
        """Whether work may stay queued: every array's library then orders its own later work, and
        the reuse of freed memory, behind ours."""
        arrays = [kept for kept in self.kept if isinstance(kept, Array) and kept.on_gpu]
        return self.kind.shares_stream and all(type(a.kind) is type(self.kind) for a in arrays)

    def finish(self, result: Result) -> Result:
        """After `run(..., allow=UNTRUSTED)`: returns a sound result, and raises with any other."""
        if self.status > _RANK_DEFICIENT:
            raise exception(self.status, self.message, result)
        return result
