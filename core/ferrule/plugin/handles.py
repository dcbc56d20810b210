"""Tensor handles, and the memories that hold their elements."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Generic, TypeVar

import numpy as np
import numpy.typing as npt

from ferrule.errors import InputError
from ferrule.graph import Array


class TensorHandle:
    """A dense, row-major tensor of known shape, `offset` bytes into a `block` of some `memory`.

    An `external` handle is one that the core may move between runs, onto the caller's own tensors.
    """

    memory: TensorHandleFactory[Any]
    block: Any
    offset: int
    external = False

    def __init__(self, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        self.shape = tuple(shape)
        self.dtype = dtype
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes."""
        return tuple(math.prod(self.shape[axis + 1 :]) * self.dtype.itemsize for axis in range(len(self.shape)))

    @property
    def alignment(self) -> int:
        """The tensor's address is a multiple of this many bytes."""
        return self.memory.alignment_of(self)

    def wait(self) -> None:
        """Return once the work queued on the tensor is done. An adopted array then holds the result."""
        self.memory.wait(self)

    def map(self) -> AbstractContextManager[Array]:
        """`with handle.map() as array` gives the elements to read or change, and unmaps them at the end."""
        return self.memory.map(self)

    def numpy(self) -> Array:
        """A copy of the elements."""
        array = np.empty(self.shape, self.dtype)
        if array.size:
            self.memory.read(self, array)
        return array

    def export(self) -> Any:
        """The same memory as the backend's own kind of array."""
        return self.memory.export(self)

    def sub_tensor(self, start: int, stop: int) -> TensorHandle:
        """A handle on the same memory, for part of the first axis."""
        if not self.shape or not 0 <= start <= stop <= self.shape[0]:
            raise InputError(f"{start}:{stop} is not a part of the first axis of {self}")
        offset, unit = start * self.strides[0], self.memory.sub_tensor_alignment or self.memory.alignment
        if offset % unit:
            raise InputError(f"A sub-tensor in {self.memory.kind} memory must start at a multiple of {unit} bytes")
        part: TensorHandle = self.memory.handle(
            self.block, self.offset + offset, (stop - start, *self.shape[1:]), self.dtype
        )
        return part

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError(f"{self} cannot become an array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"<{self.dtype}{list(self.shape)} in {self.memory.kind} memory>"


HandleT = TypeVar("HandleT", bound=TensorHandle)


class TensorHandleFactory(ABC, Generic[HandleT]):
    """One kind of memory. The core allocates a few large blocks and places tensors in them.

    The four abstract methods make a working memory. The others let the core avoid copies.
    """

    kind: str
    alignment = 64  # Tensors start at multiples of this many bytes.
    sub_tensor_alignment: int | None = None  # If set, parts of a concatenation and slices start at multiples of this.
    moves_handles = False  # Whether `move` is implemented.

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

    def adopt(self, source: Any) -> HandleT | None:
        """A handle on the memory of an array or buffer, or None if that cannot be used without a copy."""
        return source if isinstance(source, TensorHandle) and source.memory is self else None  # type: ignore[return-value]

    def move(self, handle: HandleT, block: Any, offset: int) -> None:
        """Give an external handle other memory. The steps bound to it follow, with no new binding or compiling."""
        raise NotImplementedError

    def wait(self, handle: HandleT) -> None:
        """See `TensorHandle.wait`. A memory whose steps finish as they execute has nothing to do."""
        return

    @contextmanager
    def map(self, handle: HandleT) -> Iterator[Array]:
        """By default, a copy that is written back."""
        array = handle.numpy()
        yield array
        if array.size:
            self.write(handle, array)

    def export(self, handle: HandleT) -> Any:
        raise InputError(f"{self.kind} memory has no kind of array to export. Use numpy() or map().")

    def alignment_of(self, handle: HandleT) -> int:
        return math.gcd(self.alignment, handle.offset)

    def handle(self, block: Any, offset: int, shape: Sequence[int], dtype: np.dtype[Any]) -> HandleT:
        """A view that knows where it lies."""
        handle = self.view(block, offset, shape, dtype)
        handle.memory, handle.block, handle.offset = self, block, offset
        return handle

    def empty(self, shape: Sequence[int], dtype: npt.DTypeLike = np.float32) -> HandleT:
        """A tensor in a block of its own."""
        dtype = np.dtype(dtype)
        return self.handle(self.allocate(max(math.prod(shape) * dtype.itemsize, 1)), 0, shape, dtype)

    def tensor(self, values: npt.ArrayLike) -> HandleT:
        """A copy of an array."""
        array = np.asarray(values, order="C")
        handle = self.empty(array.shape, array.dtype)
        if array.size:
            self.write(handle, array)
        return handle
