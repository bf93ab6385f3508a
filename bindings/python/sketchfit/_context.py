"""Contexts, and the pool of idle ones that lets calls reuse scratch memory."""

import functools
import os
import re
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from ._errors import exception
from ._native import ffi, lib, text


class Target(NamedTuple):
    """What a context is made for."""

    device: int  # an skf_device
    gpu: int
    memory_limit: int


def parse_bytes(size: int | str, argument: str = "memory") -> int:
    """Reads a number of bytes, or a size such as "512M"."""
    match = re.fullmatch(r"(\d+(?:\.\d*)?) *(?:([KMGT])I?)?B?", str(size).upper())
    count = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if not 0 < count < 2**63:
        raise ValueError(f"{argument} is {size!r}, but must be a count of bytes or like '512M'")
    return count


@functools.lru_cache(maxsize=64)
def find_target(device: str, data_gpu: int | None, memory: int | str | None) -> Target:
    """Reconciles the `device` argument with the GPU that holds the data, if one does."""
    match = re.fullmatch(r"auto|cpu|cuda(?::(\d{1,6}))?", device)
    if not match:
        raise ValueError(f"device is {device!r}, but must be 'auto', 'cpu', 'cuda' or 'cuda:N'")
    gpu = int(match[1] or data_gpu or 0)
    if data_gpu is not None and (device == "cpu" or gpu != data_gpu):
        raise ValueError(f"device is {device!r}, but the data is on cuda:{data_gpu}")
    code = {"auto": lib.SKF_DEVICE_AUTO, "cpu": lib.SKF_DEVICE_CPU}.get(device, lib.SKF_DEVICE_CUDA)
    return Target(code, gpu, 0 if memory is None else parse_bytes(memory))


def device_name(device: int, index: int) -> str:
    """Spells the two fields of a report."""
    return f"cuda:{index}" if device == lib.SKF_DEVICE_CUDA else "cpu"


def _destroy(destroy: Callable[[Any], None], pointer: Any, process: int, needs: Any = None) -> None:
    """A forked child may not touch its parent's GPU, nor what another thread was changing."""
    if os.getpid() == process:
        destroy(pointer)


class Context:
    """An skf_context. Calls borrow one from a pool; an object that must keep to one context makes
    its own, as `Context(call.target)`, and passes it to each `Call`."""

    def __init__(self, target: Target) -> None:
        options = ffi.new("skf_context_options *")
        options.size = ffi.sizeof(options[0])
        options.device, options.device_index, options.memory_limit = target
        created = ffi.new("skf_context **")
        status = lib.skf_context_create(options, created)
        self.pointer = created[0]
        self.target = target
        self.stream = 0
        self.polls = False  # for signals, which only the main thread handles
        self.lock = threading.RLock()
        weakref.finalize(
            self, _destroy, lib.skf_context_destroy, self.pointer, os.getpid()
        ).atexit = False
        if status:
            raise exception(status, text(lib.skf_message(self.pointer)))


class Handle:
    """Owns an object of the library's, and destroys it before whatever it `needs`: its context,
    arrays and other handles. Those must not refer back to the handle."""

    def __init__(self, pointer: Any, destroy: Callable[[Any], None], *needs: Any) -> None:
        self._pointer = pointer
        self._finalizer = weakref.finalize(self, _destroy, destroy, pointer, os.getpid(), needs)
        self._finalizer.atexit = False

    @property
    def pointer(self) -> Any:
        if not self._finalizer.alive:
            raise ValueError("the object has been closed")
        return self._pointer

    def close(self) -> None:
        self._finalizer()

    def __reduce__(self) -> Any:
        raise TypeError("an object that lives in the C library cannot be copied or pickled")


_idle: dict[Target, list[Context]] = {}
idle_shortcuts: dict[str, list[Any]] = defaultdict(list)  # of `_small`, which hold contexts too


def borrow(target: Target) -> Context:
    """A context that no other thread, and no enclosing call, is using."""
    try:
        return _idle[target].pop()
    except (KeyError, IndexError):
        pass
    return Context(target)


def give_back(context: Context) -> None:
    """Of the contexts with a memory limit, only those with the latest are kept."""
    if context.target.memory_limit:
        for target in list(_idle):
            if target.memory_limit not in (0, context.target.memory_limit):
                _idle.pop(target, None)
    _idle.setdefault(context.target, []).append(context)


def release_memory() -> None:
    """Frees the scratch memory, on the host and on GPUs, that is kept for later calls."""
    _idle.clear()
    idle_shortcuts.clear()


def _stop_idle_threads() -> None:
    """A child would wait for ever for OpenMP threads that only its parent has."""
    omp_pause_soft = 1
    lib.omp_pause_resource_all(omp_pause_soft)


os.register_at_fork(before=_stop_idle_threads, after_in_child=release_memory)
