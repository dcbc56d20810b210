"""Tensor handles: where a tensor's elements are kept."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from ferrule.graph import Array


class TensorHandle:
    """A dense, row-major tensor of known shape in some backend's memory."""

    def __init__(self, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        self.shape = tuple(shape)
        self.dtype = dtype
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize


HandleT = TypeVar("HandleT", bound=TensorHandle)


class TensorHandleFactory(ABC, Generic[HandleT]):
    """One kind of memory. The core allocates a few large blocks and places tensors in them."""

    kind: str
    alignment = 64  # Every offset passed to `view` is a multiple of this many bytes.

    @abstractmethod
    def allocate(self, nbytes: int) -> Any:
        """A block of at least one byte. It is freed when the last reference to it goes."""

    @abstractmethod
    def view(self, block: Any, offset: int, shape: Sequence[int], dtype: np.dtype[Any]) -> HandleT:
        """A handle on part of a block. The tensor may be empty."""

    @abstractmethod
    def write(self, handle: HandleT, array: Array) -> None:
        """Copy a C-contiguous array in, after earlier steps and before later ones. The caller may then change it."""

    @abstractmethod
    def read(self, handle: HandleT, array: Array) -> None:
        """Wait for earlier steps, and copy a tensor out into a C-contiguous array."""


class HostHandle(TensorHandle):
    """A tensor in a numpy array.

    An `external` handle stands for one of the caller's own arrays. Its `array` is another one in each run, and is
    aligned only to its element size. Only `SHARED_HOST_MEMORY` has such handles.
    """

    array: Array

    def __init__(self, shape: Sequence[int], dtype: np.dtype[Any], array: Array | None = None) -> None:
        super().__init__(shape, dtype)
        self.external = array is None
        if array is not None:
            self.array = array


class HostMemory(TensorHandleFactory[HostHandle]):
    """Memory that numpy can address."""

    kind = "host"

    def allocate(self, nbytes: int) -> Array:
        raw = np.empty(nbytes + self.alignment, np.uint8)
        return raw[-raw.ctypes.data % self.alignment :][:nbytes]

    def view(self, block: Array, offset: int, shape: Sequence[int], dtype: np.dtype[Any]) -> HostHandle:
        return HostHandle(shape, dtype, np.ndarray(shape, dtype, block, offset))

    def write(self, handle: HostHandle, array: Array) -> None:
        handle.array[...] = array

    def read(self, handle: HostHandle, array: Array) -> None:
        array[...] = handle.array


SHARED_HOST_MEMORY = HostMemory()
"""Backends that choose this memory work on each other's tensors, and on the caller's arrays, with no copy.

In return, their steps must look up the `array` of each external handle whenever they execute.
"""
