"""The exceptions that stand for the library's statuses."""

from typing import Any

from ._native import STATUSES


class Error(RuntimeError):
    """A failure that is not the input's fault.

    `status` is one of `STATUSES`. After "not_converged" and "check_failed", `result` holds what
    the call would have returned, which is not to be trusted.
    """

    status: str = ""
    result: Any = None


class NoDeviceError(Error, ValueError):
    """The GPU that was asked for is absent."""

    status = "no_device"


_EXCEPTIONS: dict[str, type[Exception]] = {
    "non_finite": ValueError,
    "invalid_argument": ValueError,
    "out_of_memory": MemoryError,
    "no_device": NoDeviceError,
    "io_error": OSError,
}


def exception(status: int, message: str, result: Any = None) -> Exception:
    name = STATUSES[status]
    if name in _EXCEPTIONS:
        return _EXCEPTIONS[name](message)
    error = Error(message)
    error.status = name
    error.result = result
    return error
