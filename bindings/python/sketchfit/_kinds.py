"""What differs between array libraries. None is imported here: a caller who holds one of its
arrays has done that."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._dlpack import CUDA_DEVICES, HOST_DEVICES, export


class Kind:
    """NumPy's arrays, and whatever NumPy can convert. A subclass stands for another library's
    arrays on one device; it uses the methods from `stream` on only for a GPU."""

    gpu: int | None = None
    # Whether the library's later work on an array is queued behind ours, on `stream`.
    shares_stream = False

    def includes(self, value: Any) -> bool:
        """A shortcut past `kind_of`: true only for arrays of this kind, but not for all."""
        return False

    def on_host(self, value: Any) -> Any:
        """A shortcut past all checks: a NumPy view of an ordinary host array of this kind.
        Anything else comes back as it is."""
        return value

    def accept(self, value: Any, name: str) -> Any:
        """The array in a form that can be shared."""
        return value

    def to_numpy(self, value: Any) -> NDArray[Any]:
        """Shares the memory of a host array, and downloads any other."""
        if isinstance(value, np.ndarray):
            return np.asarray(value)
        if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
            return np.from_dlpack(value)
        return np.asarray(value)

    def from_numpy(self, value: NDArray[Any]) -> Any:
        return value

    def finish(self, value: Any) -> Any:
        """An output as the caller gets it."""
        return value

    def stream(self) -> int:
        return 0

    def export(self, value: Any, stream: int) -> object:
        return export(value, stream)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        return np.empty(shape, dtype)

    def address(self, fresh: Any) -> int:
        """Of what `empty` made. Only a library that shares our stream has this shortcut."""
        raise NotImplementedError

    def copy(self, value: Any, dtype: np.dtype[Any]) -> Any:
        """A new array in C order, from one of the library's or of NumPy's."""
        return np.array(value, dtype, order="C")

    def join(self, left: Any, right: Any) -> Any:
        """Along the last axis."""
        return np.concatenate((left, right), -1)


class Torch(Kind):
    shares_stream = True
    _stream: int | None = None

    def __init__(self, value: Any) -> None:
        self.torch = sys.modules["torch"]
        self.device = value.device
        if not value.is_cuda:
            raise ValueError(f"a tensor is on {self.device}; only the CPU and CUDA are supported")
        self.gpu = self.device.index

    def includes(self, value: Any) -> bool:
        return isinstance(value, self.torch.Tensor) and bool(value.device == self.device)

    def accept(self, value: Any, name: str) -> Any:
        if value.layout is not self.torch.strided:
            raise ValueError(f"{name} is a sparse tensor, but must be a dense one")
        if value.requires_grad:
            if self.torch.is_grad_enabled():
                raise ValueError(f"{name} requires gradients, which are not computed; detach() it")
            value = value.detach()
        if value.is_conj() or value.is_neg():
            value = value.resolve_conj().resolve_neg()
        return value.float() if value.dtype is self.torch.bfloat16 else value

    def to_numpy(self, value: Any) -> NDArray[Any]:
        array: NDArray[Any] = value.cpu().numpy()
        return array

    def from_numpy(self, value: NDArray[Any]) -> Any:
        return self.torch.from_numpy(value).to(self.device)

    def stream(self) -> int:
        self._stream = int(self.torch.cuda.current_stream(self.device).cuda_stream)
        return self._stream

    def export(self, value: Any, stream: int) -> object:
        if stream == self._stream:  # nothing needs ordering, and this is far quicker
            return self.torch.utils.dlpack.to_dlpack(value)
        with self.torch.cuda.device(self.device):
            return export(value, stream)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        return self.torch.empty(shape, dtype=getattr(self.torch, _name(dtype)), device=self.device)

    def address(self, fresh: Any) -> int:
        return int(fresh.data_ptr())

    def copy(self, value: Any, dtype: np.dtype[Any]) -> Any:
        if isinstance(value, np.ndarray):
            return self.from_numpy(np.array(value, dtype, order="C"))
        return self.empty(value.shape, dtype).copy_(value)

    def join(self, left: Any, right: Any) -> Any:
        return self.torch.cat((left, right), -1)


class HostTorch(Torch):
    """One serves every tensor on the CPU, with the shortest paths to and from NumPy."""

    def __init__(self) -> None:
        self.torch = sys.modules["torch"]
        self.device = self.torch.device("cpu")
        self.from_numpy = self.torch.from_numpy  # type: ignore[method-assign]

    def includes(self, value: Any) -> bool:
        return isinstance(value, self.torch.Tensor) and bool(value.is_cpu)

    def on_host(self, value: Any) -> Any:
        if type(value) is self.torch.Tensor:
            try:
                return value.numpy()
            except (TypeError, RuntimeError):  # whatever `accept` must mend or refuse
                pass
        return value


_host_torch = functools.cache(HostTorch)


def _torch_kind(value: Any) -> Kind:
    return _host_torch() if value.is_cpu else Torch(value)


class CuPy(Kind):
    shares_stream = True

    def __init__(self, value: Any) -> None:
        self.cupy = sys.modules["cupy"]
        self.gpu = value.device.id

    def _current(self) -> Any:
        return self.cupy.cuda.Device(self.gpu)

    def to_numpy(self, value: Any) -> NDArray[Any]:
        with self._current():
            return np.asarray(value.get())

    def from_numpy(self, value: NDArray[Any]) -> Any:
        return self.copy(value, value.dtype)

    def stream(self) -> int:
        with self._current():
            return int(self.cupy.cuda.get_current_stream().ptr)

    def export(self, value: Any, stream: int) -> object:
        with self._current():
            return export(value, stream)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        with self._current():
            return self.cupy.empty(shape, dtype)

    def address(self, fresh: Any) -> int:
        return int(fresh.data.ptr)

    def copy(self, value: Any, dtype: np.dtype[Any]) -> Any:
        with self._current():
            return self.cupy.array(value, dtype, order="C")

    def join(self, left: Any, right: Any) -> Any:
        with self._current():
            return self.cupy.concatenate((left, right), -1)


class Jax(Kind):
    """Outputs on a GPU are fresh buffers, which are filled before JAX sees them again. They have
    64 bits where the library writes 64, and are narrowed afterwards if JAX is set to 32."""

    def __init__(self, value: Any) -> None:
        self.jax = sys.modules["jax"]
        if isinstance(value, self.jax.core.Tracer):
            raise ValueError("sketchfit cannot be traced by JAX; call it outside jit, grad or vmap")
        if len(value.devices()) != 1:
            raise ValueError("a JAX array is spread over several devices; put it on one")
        (self.device,) = value.devices()
        if self.device.platform != "cpu":
            self.gpu = _find_gpu(value)

    def _wide(self) -> Any:
        home = self.jax if hasattr(self.jax, "enable_x64") else self.jax.experimental
        return home.enable_x64(True)

    def from_numpy(self, value: NDArray[Any]) -> Any:
        return self.jax.device_put(value, self.device)

    def finish(self, value: Any) -> Any:
        return value.astype(self.jax.dtypes.canonicalize_dtype(value.dtype))

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        with self._wide():
            return self.jax.numpy.zeros(shape, dtype, device=self.device)

    def copy(self, value: Any, dtype: np.dtype[Any]) -> Any:
        with self._wide():
            return self.jax.numpy.array(self.jax.device_put(value, self.device), dtype)

    def join(self, left: Any, right: Any) -> Any:
        with self._wide():
            return self.jax.numpy.concatenate((left, right), -1)


class Standard(Kind):
    """Any other library's arrays on a GPU, through the array API standard."""

    def __init__(self, value: Any) -> None:
        self.namespace = value.__array_namespace__()
        self.device = value.device
        self.gpu = _find_gpu(value)

    def to_numpy(self, value: Any) -> NDArray[Any]:
        return np.from_dlpack(value, device="cpu")

    def from_numpy(self, value: NDArray[Any]) -> Any:
        return self.copy(value, value.dtype)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        own = getattr(self.namespace, dtype.name)
        return self.namespace.empty(shape, dtype=own, device=self.device)

    def copy(self, value: Any, dtype: np.dtype[Any]) -> Any:
        own = getattr(self.namespace, dtype.name)
        flat = self.namespace.reshape(self.namespace.asarray(value, device=self.device), (-1,))
        return self.namespace.reshape(self.namespace.astype(flat, own), value.shape)

    def join(self, left: Any, right: Any) -> Any:
        return self.namespace.concat((left, right), axis=-1)


NUMPY = Kind()
_LIBRARIES: tuple[tuple[str, str, Callable[[Any], Kind]], ...] = (
    ("torch", "Tensor", _torch_kind),
    ("cupy", "ndarray", CuPy),
    ("jax", "Array", Jax),
)


def _name(dtype: np.dtype[Any]) -> str:
    return str(dtype.type.__name__)  # dtype.name takes microseconds


def _find_gpu(value: Any) -> int:
    device, index = value.__dlpack_device__()
    if device not in CUDA_DEVICES:
        raise ValueError(f"an array is on DLPack device {device}, which is not the CPU or CUDA")
    return int(index)


def kind_of(value: Any) -> Kind:
    if value is None or isinstance(value, np.ndarray):
        return NUMPY
    for module, array, kind in _LIBRARIES:
        if isinstance(value, getattr(sys.modules.get(module), array, ())):
            return kind(value)
    if hasattr(type(value), "__dlpack_device__"):
        if value.__dlpack_device__()[0] not in HOST_DEVICES:
            return Standard(value)
    return NUMPY
