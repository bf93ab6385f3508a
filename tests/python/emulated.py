"""A small array library for the emulated GPU. Use it through the fixture `gpu`:

    x = sketchfit.lstsq(gpu.asarray(a), gpu.asarray(b)).x.get()

Its uploads stay queued on `gpu.stream` until something waits for them, and the host cannot read
its memory, so a consumer that ignores stream order gets NaN.
"""

import contextlib
import ctypes
from types import SimpleNamespace

import numpy as np

POINTER = ctypes.c_void_p


class DeviceArray:
    """`layout` is a NumPy array at the device's address. It is sliced and exported, never read."""

    def __init__(self, gpu, layout, block):
        self.gpu, self.layout, self.block = gpu, layout, block
        self.shape, self.dtype = layout.shape, layout.dtype
        self.device = SimpleNamespace(id=0)
        self.data = SimpleNamespace(ptr=layout.ctypes.data)

    def __len__(self):
        return self.shape[0]

    def __getitem__(self, index):
        index = index if isinstance(index, tuple) else (index,)
        return DeviceArray(self.gpu, self.layout[(*index, ...)], self.block)

    @property
    def T(self):
        return DeviceArray(self.gpu, self.layout.T, self.block)

    def reshape(self, shape):
        return self.gpu.asarray(self.get().reshape(shape))

    def get(self):
        start, size = self.block
        host = np.empty(size, np.uint8)
        self.gpu.call("copy", host.ctypes.data, start, size, self.gpu.stream)
        offset = self.layout.ctypes.data - start if self.layout.size else 0
        return np.ndarray(self.shape, self.dtype, host, offset, self.layout.strides).copy()

    def __array_namespace__(self):
        return self.gpu

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=None, dl_device=None, **options):
        if dl_device:
            return self.get().__dlpack__(**options)
        assert stream, "DLPack forbids 0, and None would hide a forgotten stream"
        self.gpu.exports.append(stream)
        self.gpu.call("order", 0 if stream == 1 else stream, self.gpu.stream)
        return self.layout.__dlpack__(**options)


class Gpu:
    """Offers enough of the array API standard, and of CuPy, to stand in for either."""

    ndarray = DeviceArray
    float32, float64, complex64, complex128 = map(np.dtype, "fdFD")
    int32, int64 = map(np.dtype, ("i4", "i8"))

    def __init__(self, module):
        self.module = ctypes.CDLL(module)
        self.blocks, self.exports = [], []
        self.stream = self.new_stream()
        self.cuda = SimpleNamespace(
            Device=lambda index: contextlib.nullcontext(),
            get_current_stream=lambda: SimpleNamespace(ptr=self.stream),
        )

    def call(self, name, *arguments):
        assert getattr(self.module, f"emulator_{name}")(*map(POINTER, arguments)) == 0

    def new_stream(self):
        stream = POINTER()
        self.call("create_stream", ctypes.addressof(stream))
        return stream.value

    def synchronizations(self):
        class Counters(ctypes.Structure):
            _fields_ = [("values", ctypes.c_int64 * 7)]

        self.module.skf_emulator_hooks.restype = ctypes.POINTER(ctypes.CFUNCTYPE(Counters))
        return self.module.skf_emulator_hooks()[0]().values[2]

    def free(self):
        """Freeing waits for all streams, so it is left to the end of a test."""
        while self.blocks:
            self.call("free", self.blocks.pop())

    def empty(self, shape, dtype, device=None):
        size = max(int(np.prod(shape)), 1) * dtype.itemsize
        start = POINTER()
        self.call("allocate", ctypes.addressof(start), size)
        self.blocks.append(start.value)
        memory = (ctypes.c_char * size).from_address(start.value)
        return DeviceArray(self, np.ndarray(shape, dtype, memory), (start.value, size))

    def asarray(self, value, dtype=None, order="C", device=None):
        host = np.array(value.get() if isinstance(value, DeviceArray) else value, dtype, order="C")
        array = self.empty(host.shape, host.dtype)
        self.call("copy", array.block[0], host.ctypes.data, host.nbytes, self.stream)
        return array

    array = astype = asarray

    def reshape(self, value, shape):
        return value.reshape(shape)

    def concatenate(self, arrays, axis):
        return self.asarray(np.concatenate([array.get() for array in arrays], axis))

    concat = concatenate
