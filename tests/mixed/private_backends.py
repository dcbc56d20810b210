"""Backends that compute like the reference, in memories of their own."""

import numpy as np

from ferrule.plugin import BackendInfo, HostMemory, TensorHandle, TensorHandleFactory, hookimpl
from ferrule.reference import backend as reference


class DeviceHandle(TensorHandle):
    """Not a HostHandle, so the core reaches its array only through its memory."""


class DeviceMemory(TensorHandleFactory):
    """It has sub-tensors, adopts arrays and moves handles, like a GPU that shares the host's memory."""

    kind = "device"
    sub_tensor_alignment = 16
    moves_handles = True

    def allocate(self, nbytes):
        return np.full(nbytes, 0xFF, np.uint8)

    def view(self, block, offset, shape, dtype):
        handle = DeviceHandle(shape, dtype)
        self.move(handle, block, offset)
        return handle

    def move(self, handle, block, offset):
        assert offset % self.sub_tensor_alignment == 0
        handle.array = np.ndarray(handle.shape, handle.dtype, block, offset)

    def write(self, handle, array):
        handle.array[...] = array

    def read(self, handle, array):
        array[...] = handle.array

    def adopt(self, source):
        if isinstance(source, np.ndarray):
            return self.handle(source, 0, source.shape, source.dtype)
        return super().adopt(source)


class Private:
    ferrule_layer_support = staticmethod(reference.ferrule_layer_support)
    ferrule_create_workload = staticmethod(reference.ferrule_create_workload)

    def __init__(self, name, memory):
        self._name, self._memory = name, memory

    @hookimpl
    def ferrule_describe_backend(self):
        return BackendInfo(self._name)

    @hookimpl
    def ferrule_tensor_handles(self):
        return self._memory()


PRIVATE = {name: Private(name, memory) for name, memory in {"copying": HostMemory, "adopting": DeviceMemory}.items()}
