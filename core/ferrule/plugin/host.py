"""Tensors in memory that numpy can address."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from ferrule.graph import Array
from ferrule.plugin.handles import TensorHandle, TensorHandleFactory
from ferrule.resources import require_memory

_DLPACK_CPU = 1


class HostHandle(TensorHandle):
    """A tensor in a numpy `array`. That of an external handle is another one in each run, and has no alignment."""

    def __init__(self, shape: Sequence[int], dtype: np.dtype[Any], array: Array | None = None) -> None:
        super().__init__(shape, dtype)
        if array is not None:
            self.array = array

    @cached_property
    def array(self) -> Array:
        return np.ndarray(self.shape, self.dtype, self.block, self.offset)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.array.__dlpack_device__()


def host_array(source: Any) -> Array | None:
    """A numpy array, a host handle or a DLPack tensor on the CPU as an array on the same memory."""
    if isinstance(source, np.ndarray | HostHandle):
        return np.asarray(source)
    if hasattr(source, "__dlpack_device__") and source.__dlpack_device__()[0] == _DLPACK_CPU:
        return np.from_dlpack(source)
    return None


class HostMemory(TensorHandleFactory[HostHandle]):
    """A backend's own host memory. The core copies tensors in and out, so their arrays never change."""

    kind = "host"

    def allocate(self, nbytes: int) -> Array:
        require_memory(nbytes)
        raw = np.empty(nbytes + self.alignment, np.uint8)
        return raw[-raw.ctypes.data % self.alignment :][:nbytes]

    def view(self, block: Array, offset: int, shape: Sequence[int], dtype: np.dtype[Any]) -> HostHandle:
        return HostHandle(shape, dtype, np.ndarray(shape, dtype, block, offset))

    def write(self, handle: HostHandle, array: Array) -> None:
        handle.array[...] = array

    def read(self, handle: HostHandle, array: Array) -> None:
        array[...] = handle.array

    @contextmanager
    def map(self, handle: HostHandle) -> Iterator[Array]:
        yield handle.array

    def export(self, handle: HostHandle) -> Array:
        return handle.array

    def alignment_of(self, handle: HostHandle) -> int:
        return math.gcd(self.alignment, handle.array.ctypes.data)


class _SharedHostMemory(HostMemory):
    sub_tensor_alignment = 1
    moves_handles = True

    def handle(self, block: Array, offset: int, shape: Sequence[int], dtype: np.dtype[Any]) -> HostHandle:
        """Its array is made on first use, since kernels in C need only the address."""
        handle = HostHandle(shape, dtype)
        handle.memory, handle.block, handle.offset = self, block, offset
        return handle

    def adopt(self, source: Any) -> HostHandle | None:
        array = host_array(source)
        if array is None or not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
            return None
        return self.handle(array, 0, array.shape, array.dtype)

    def move(self, handle: HostHandle, block: Array, offset: int) -> None:
        handle.array = np.ndarray(handle.shape, handle.dtype, block, offset)


SHARED_HOST_MEMORY: HostMemory = _SharedHostMemory()
"""Backends that choose this memory work on each other's tensors, and on the caller's arrays, with no copy.

In return, their steps look up the `array` of each external handle whenever they execute, and assume no alignment.
"""
