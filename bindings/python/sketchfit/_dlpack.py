"""Reads where a GPU array lies, through DLPack."""

import ctypes
import functools
from typing import Any, NamedTuple

import numpy as np

from ._native import ffi

HOST_DEVICES = (1, 3)  # pageable and pinned
CUDA_DEVICES = (2, 13)  # device and managed
_LEGACY_STREAM = 1
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Tensor(NamedTuple):
    """Valid while `capsule` lives. That is never marked as consumed, so its own destructor calls
    the producer's deleter."""

    capsule: object
    pointer: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in entries; None: C order
    dtype: np.dtype[Any]


@functools.cache
def _dtype(code: int, bits: int) -> np.dtype[Any]:
    """The short floats that NumPy lacks count as float16: all that matters is that they need
    converting, and that single precision holds them."""
    if _KINDS.get(code) == "c" and bits < 64:
        raise ValueError("half-precision complex arrays are not supported; convert to complex64")
    return np.dtype(f"{_KINDS[code]}{bits // 8}" if code in _KINDS else "f2")


def export(array: Any, stream: int) -> object:
    """A capsule, whose producer orders its pending work before later work on `stream`."""
    stream = stream or _LEGACY_STREAM
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # producers from before DLPack 1.0
        return array.__dlpack__(stream=stream)


def unpack(capsule: object) -> Tensor:
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        tensor = ffi.cast("DLTensor *", address)
    else:
        versioned = ffi.cast("DLManagedTensorVersioned *", address)
        if versioned.major != 1:
            raise ValueError(f"DLPack version {versioned.major} is not supported")
        tensor = versioned.tensor
    dimensions = tensor.ndim
    return Tensor(
        capsule,
        ffi.cast("void *", tensor.data + tensor.byte_offset),
        tuple(ffi.unpack(tensor.shape, dimensions)) if dimensions else (),
        tuple(ffi.unpack(tensor.strides, dimensions)) if tensor.strides else None,
        _dtype(tensor.code, tensor.bits),
    )
