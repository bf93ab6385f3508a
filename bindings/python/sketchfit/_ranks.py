"""`comm=`: one problem whose rows lie on the ranks of an mpi4py communicator.

The library keeps the ranks in step inside its calls. Python can raise between them, so the ranks
also meet before each call and at the end, and an exception on one is raised on all.
"""

import functools
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ._context import Context, Target, find_target
from ._errors import Error, exception
from ._native import ffi, lib, load, text

Result = TypeVar("Result")
_READY, _NEEDS_CONTEXT, _FAILED = range(3)


@functools.cache
def _mpi_library() -> Any:
    try:
        return load("libsketchfit-mpi.so.0")
    except OSError as error:
        raise ImportError(
            f"`comm` needs a sketchfit that was built where MPI is installed ({error})"
        ) from None


@functools.cache
def _mpi() -> Any:
    from mpi4py import MPI

    return MPI


@functools.cache
def _key() -> int:
    return int(_mpi().Comm.Create_keyval())


@dataclass(slots=True)
class _Kept:
    """Lives in an attribute of the communicator, and so until that is freed."""

    rank_on_node: int
    context: Context | None = None


def _kept_by(comm: Any) -> _Kept:
    kept: _Kept | None = comm.Get_attr(_key())
    if kept is None:
        node = comm.Split_type(_mpi().COMM_TYPE_SHARED)
        kept = _Kept(node.rank)
        node.Free()
        comm.Set_attr(_key(), kept)
    return kept


@functools.cache
def _gpu_count() -> int:
    probe = Context(find_target("auto", None, None))
    return int(lib.skf_cuda_device_count(probe.pointer))


class Ranks:
    """Stands in for the `device` of one function's calls."""

    def __init__(self, comm: Any, device: Any) -> None:
        if not hasattr(comm, "py2f") or not isinstance(comm, _mpi().Intracomm) or not comm:
            raise ValueError(f"comm is {comm!r}, but must be an intracommunicator of mpi4py")
        self.comm = comm
        self.device = str(device)
        self.kept = _kept_by(comm)
        self.parted = False  # the ranks have agreed to fail

    def target(self, data_gpu: int | None, memory: int | str | None) -> Target:
        """Unless the data or the caller names a GPU, a node's ranks take its GPUs in turn."""
        target = find_target(self.device, data_gpu, memory)
        if data_gpu is None and self.device in ("auto", "cuda") and self.kept.rank_on_node:
            return target._replace(gpu=self.kept.rank_on_node % max(_gpu_count(), 1))
        return target

    def context_for(self, target: Target, function: Any) -> Context:
        """The shared context, once all ranks are about to call `function`."""
        context = self.kept.context
        ready = context is not None and context.target == target
        name = getattr(function, "__qualname__", None) or ffi.typeof(function).cname
        step = zlib.crc32(name.encode())
        if self.meet(_READY if ready else _NEEDS_CONTEXT, step) == _READY and context:
            return context
        self.kept.context = context = None
        library, fresh = _mpi_library(), Context(target)
        self.meet(_READY, step)
        status = library.skf_mpi_context_share_f(self.comm.py2f(), fresh.pointer)
        if status:
            raise exception(status, text(lib.skf_message(fresh.pointer)))
        self.kept.context = fresh
        return fresh

    def meet(self, state: int, step: int = 0, error: BaseException | None = None) -> int:
        """Returns the worst state. Raises another rank's exception, unless this has its own."""
        notes = np.array([state, step, -step], np.int64)
        self.comm.Allreduce(_mpi().IN_PLACE, notes, _mpi().MAX)
        if notes[0] == _FAILED:
            self.parted = True
            self._spread(error)
        elif notes[1] != -notes[2]:
            self.parted = True
            raise ValueError("the ranks disagree: they call different functions")
        return int(notes[0])

    def _spread(self, error: BaseException | None) -> None:
        rank = self.comm.allreduce(self.comm.size if error is None else self.comm.rank, _mpi().MIN)
        kinds = (ValueError, MemoryError, ImportError, OSError, TypeError)
        kind = next((kind for kind in kinds if isinstance(error, kind)), Error)
        kind, message = self.comm.bcast((kind, str(error) or repr(error)), rank)
        if error is None:
            raise kind(f"rank {rank}: {message}")


def together(function: Callable[..., Result], arguments: dict[str, Any]) -> Result:
    """Calls `function` again with its own arguments, but collectively."""
    arguments = dict(arguments)
    ranks = Ranks(arguments.pop("comm"), arguments.pop("device"))
    try:
        result = function(**arguments, device=ranks)
    except BaseException as error:
        if not ranks.parted:
            ranks.meet(_FAILED, error=error)
        raise
    ranks.meet(_READY)
    return result
