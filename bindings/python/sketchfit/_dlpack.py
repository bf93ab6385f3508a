"""Reads where a GPU array lies, through DLPack."""

import ctypes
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


def _dtype(tensor: Any) -> np.dtype[Any]:
    """The short floats that NumPy lacks count as float16: all that matters is that they need
    converting, and that single precision holds them."""
    if tensor.code in _KINDS and (tensor.code, tensor.bits) != (5, 32):
        return np.dtype(f"{_KINDS[tensor.code]}{tensor.bits // 8}")
    if tensor.code == 5:
        raise ValueError("half-precision complex arrays are not supported; convert to complex64")
    return np.dtype(np.float16)


def borrow(array: Any, stream: int) -> Tensor:
    """The producer orders its pending work on the array before later work on `stream`."""
    stream = stream or _LEGACY_STREAM
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # producers from before DLPack 1.0
        capsule = array.__dlpack__(stream=stream)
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
        _dtype(tensor),
    )
