"""The hardware."""

from dataclasses import dataclass

from ._call import Call
from ._context import device_name
from ._native import lib, text


@dataclass(frozen=True)
class Device:
    device: str  # what to pass as `device`
    name: str  # for the CPU, the instruction set in use
    memory_bytes: int
    processors: int  # threads, or streaming multiprocessors
    capability: int  # 90 for sm_90; 0 for the CPU


def devices() -> list[Device]:
    """The CPU, and then each usable GPU."""
    call = Call()
    gpus = call.run(lib.skf_cuda_device_count, allow=range(2**31))
    found = []
    for kind, index in (lib.SKF_DEVICE_CPU, 0), *((lib.SKF_DEVICE_CUDA, i) for i in range(gpus)):
        info = call.struct("skf_device_info")
        call.run(lib.skf_describe_device, kind, index, info)
        figures = info.memory_bytes, info.processors, info.capability
        found.append(Device(device_name(kind, index), text(info.name), *figures))
    return found
