"""Least squares on GPUs and CPUs: QR's accuracy in about one read of the data."""

from ._context import release_memory
from ._errors import Error, NoDeviceError
from ._native import STATUSES, lib, text

__version__ = text(lib.skf_version())
del lib, text

__all__ = [
    "STATUSES",
    "Error",
    "NoDeviceError",
    "release_memory",
]
