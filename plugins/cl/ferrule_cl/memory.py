"""Tensors in device memory."""

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from ferrule.errors import InputError
from ferrule.graph import Array
from ferrule.plugin import TensorHandle, TensorHandleFactory, host_array
from ferrule_cl.device import Device
from ferrule_cl.driver import Buffer, Launch, failure
from ferrule_cl.forking import PROCESS
from ferrule_cl.transfers import DirectTransfers, PinnedTransfers, pinned_bytes

R = TypeVar("R")


def _alignment(dtype: np.dtype[Any]) -> int:
    """The widest access that a kernel makes: 16 bytes, or four elements of 8."""
    return 32 if dtype.itemsize == 8 else 16


class DeviceHandle(TensorHandle):
    users: list[tuple[weakref.ref[Launch], int]] | None = None  # If it may move: each launch and argument.

    def __init__(self, shape: Sequence[int], dtype: np.dtype[Any], block: cl.Buffer, offset: int) -> None:
        super().__init__(shape, dtype)
        if offset % 32 and offset % _alignment(dtype):
            raise InputError(f"an OpenCL tensor of {dtype} must start at a multiple of {_alignment(dtype)} bytes")
        self._home = block

    @property
    def is_away(self) -> bool:
        """Whether it has been moved onto the caller's tensor."""
        return self.block is not self._home

    @property
    def external(self) -> bool:
        return self.users is not None

    @external.setter
    def external(self, movable: bool) -> None:
        self.users = [] if movable else None


class DeviceMemory(TensorHandleFactory[DeviceHandle]):
    kind = "OpenCL"
    alignment = 256
    sub_tensor_alignment = _alignment(np.dtype(np.int64))
    moves_handles = True

    def __init__(self, device: Device, threads: int) -> None:
        self._device = device
        self.queue = device.queue  # For users' own pyopencl arrays and kernels.
        shared = device.traits.shares_host_memory
        self._transfers = DirectTransfers(device.queue) if shared else PinnedTransfers(device.queue, threads)

    def allocate(self, nbytes: int) -> cl.Buffer:
        return self._device.allocate(nbytes)

    def pinned(self, shape: Sequence[int], dtype: npt.DTypeLike = np.float32) -> Array:
        """An array, for inputs or supplied outputs, that a discrete GPU reaches with no copy on the host."""
        nbytes = math.prod(shape) * np.dtype(dtype).itemsize
        if not nbytes or self._device.traits.shares_host_memory:
            return np.empty(shape, dtype)
        return _explained(pinned_bytes, self.queue, nbytes).view(dtype).reshape(shape)

    def view(self, block: cl.Buffer, offset: int, shape: Sequence[int], dtype: np.dtype[Any]) -> DeviceHandle:
        return DeviceHandle(shape, dtype, block, offset)

    def write(self, handle: DeviceHandle, array: Array) -> None:
        if handle.size:
            _explained(self._transfers.write, handle, _bytes_of(array))

    def read(self, handle: DeviceHandle, array: Array) -> None:
        if handle.size:
            _explained(self._transfers.read, handle, _bytes_of(array))
            self._device.desk.raise_any_fault()

    def wait(self, handle: DeviceHandle) -> None:
        self._device.finish()
        flags = handle.block.flags
        if handle.size and flags & cl.mem_flags.USE_HOST_PTR and not flags & cl.mem_flags.READ_ONLY:
            with self._mapped(handle, cl.map_flags.READ):  # Only mapping is sure to bring the host's array up to date.
                pass

    @contextmanager
    def map(self, handle: DeviceHandle) -> Iterator[Array]:
        """A discrete GPU's mapping is a copy too, and its array would dangle once unmapped."""
        direct = handle.size and self._device.traits.shares_host_memory
        with self._mapped(handle, cl.map_flags.READ | cl.map_flags.WRITE) if direct else super().map(handle) as array:
            yield array

    @contextmanager
    def _mapped(self, handle: DeviceHandle, flags: Any) -> Iterator[Array]:
        PROCESS.enter_driver()
        mapped, _ = cast(Any, cl.enqueue_map_buffer)(self.queue, handle.block, flags, handle.offset, handle.nbytes, "B")
        try:
            yield mapped.view(handle.dtype).reshape(handle.shape)
        finally:
            mapped.base.release(self.queue).wait()

    def move(self, handle: DeviceHandle, block: cl.Buffer, offset: int) -> None:
        handle.block, handle.offset = block, offset
        for reference, index in handle.users or ():
            if launch := reference():
                launch.point(index, block, offset)

    def export(self, handle: DeviceHandle) -> Any:
        import pyopencl.array  # Slow to import, and seldom needed.

        return pyopencl.array.Array(self.queue, handle.shape, handle.dtype, data=handle.block, offset=handle.offset)

    def adopt(self, source: Any) -> DeviceHandle | None:
        """Takes handles, pyopencl arrays, buffers (as bytes) and, on a device that shares its memory, the host's."""
        PROCESS.enter_driver()
        if isinstance(source, DeviceHandle):
            return source if source.block.context == self.queue.context else None
        if isinstance(source, cl.Buffer):
            return self.handle(self._ours(source), 0, (source.size,), np.dtype(np.uint8))
        if isinstance(getattr(source, "base_data", None), cl.Buffer):
            if not source.flags.c_contiguous:
                raise InputError("a pyopencl array must be contiguous")
            source.finish()
            return self.handle(self._ours(source.base_data), source.offset, source.shape, source.dtype)
        array = host_array(source) if self._device.traits.shares_host_memory else None
        return None if array is None else self._adopt_host(array)

    def _ours(self, buffer: cl.Buffer) -> cl.Buffer:
        if buffer.context != self.queue.context:
            raise InputError("it belongs to another OpenCL context: make it on the queue of session.memory('cl')")
        return buffer

    def _adopt_host(self, array: Array) -> DeviceHandle | None:
        usable = array.flags.c_contiguous and array.dtype.isnative and array.ctypes.data % _alignment(array.dtype) == 0
        if not usable or not 0 < array.nbytes <= self._device.traits.allocation_bytes:
            return None
        access = cl.mem_flags.READ_WRITE if array.flags.writeable else cl.mem_flags.READ_ONLY
        buffer = Buffer(self.queue.context, access | cl.mem_flags.USE_HOST_PTR, hostbuf=_bytes_of(array))
        return self.handle(buffer, 0, array.shape, array.dtype)


def _explained(call: Callable[..., R], *arguments: object) -> R:
    """Drivers allocate lazily, so this is often where a device turns out to be full."""
    PROCESS.enter_driver()
    try:
        return call(*arguments)
    except cl.Error as error:
        raise failure(error.code) from error


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)
