"""Tensors in device memory."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from ferrule.errors import BackendError
from ferrule.graph import Array
from ferrule.plugin import TensorHandle, TensorHandleFactory
from ferrule_cl.device import Device
from ferrule_cl.driver import Address, failure
from ferrule_cl.transfers import DirectTransfers, PinnedTransfers

MOST_ELEMENTS = 2**31 - 2**20  # Kernels index with 32 bits, and round sizes up to whole tiles.


class DeviceHandle(TensorHandle):
    def __init__(self, shape: Sequence[int], dtype: np.dtype[Any], block: cl.Buffer, offset: int) -> None:
        super().__init__(shape, dtype)
        if self.size > MOST_ELEMENTS:
            raise BackendError(f"a tensor of shape {list(shape)} is beyond the limit of {MOST_ELEMENTS} elements")
        self.address = Address(block, offset)


class DeviceMemory(TensorHandleFactory[DeviceHandle]):
    kind = "OpenCL"
    alignment = 256

    def __init__(self, device: Device, threads: int) -> None:
        self._device = device
        shared = device.traits.shares_host_memory
        self._transfers = DirectTransfers(device.queue) if shared else PinnedTransfers(device.queue, threads)

    def allocate(self, nbytes: int) -> cl.Buffer:
        return self._device.allocate(nbytes)

    def view(self, block: cl.Buffer, offset: int, shape: Sequence[int], dtype: np.dtype[Any]) -> DeviceHandle:
        return DeviceHandle(shape, dtype, block, offset)

    def write(self, handle: DeviceHandle, array: Array) -> None:
        if handle.size:
            _explained(self._transfers.write, handle.address, _bytes_of(array))

    def read(self, handle: DeviceHandle, array: Array) -> None:
        if handle.size:
            _explained(self._transfers.read, handle.address, _bytes_of(array))

    def wait(self, handle: DeviceHandle) -> None:
        _explained(self._device.queue.finish)


def _explained(call: Callable[..., None], *arguments: object) -> None:
    """Drivers allocate lazily, so this is often where a device turns out to be full."""
    try:
        call(*arguments)
    except cl.Error as error:
        raise failure(error.code) from error


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)
