"""Copies of bytes between host arrays and device buffers."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import pyopencl as cl

from ferrule.graph import Array
from ferrule_cl.driver import Placed
from ferrule_cl.forking import PROCESS
from ferrule_cl.host_copy import copy_bytes

CHUNK_BYTES = 16 << 20


class DirectTransfers:
    """For a device that shares the host's memory."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue

    def write(self, tensor: Placed, data: Array) -> None:
        _send(self._queue, tensor, 0, data).wait()

    def read(self, tensor: Placed, data: Array) -> None:
        _fetch(self._queue, tensor, 0, data).wait()


def pinned_bytes(queue: cl.CommandQueue, nbytes: int) -> Array:
    """Host memory that the device can reach by itself. It waits for the queue."""
    buffer = cl.Buffer(queue.context, cl.mem_flags.ALLOC_HOST_PTR, nbytes)
    flags: Any = cl.map_flags.READ | cl.map_flags.WRITE
    mapped: Any = cl.enqueue_map_buffer(queue, buffer, flags, 0, (nbytes,), np.dtype(np.uint8))
    return PROCESS.guarded(cast(Array, mapped[0]))


def _is_pinned(array: Array) -> bool:
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, cl.MemoryMap)


class _Chunk:
    """Pinned memory, and the last transfer to use it."""

    transfer: cl.Event

    def __init__(self, queue: cl.CommandQueue, nbytes: int) -> None:
        self.bytes = pinned_bytes(queue, 1 << (nbytes - 1).bit_length())
        PROCESS.guarded(self)


class PinnedTransfers(DirectTransfers):
    """For a discrete GPU. Two chunks take turns: the host copies one while the device transfers the other."""

    def __init__(self, queue: cl.CommandQueue, threads: int) -> None:
        super().__init__(queue)
        self._threads = threads
        self._idle: list[deque[_Chunk]] = []  # Each transfer in progress has a pair to itself.

    def write(self, tensor: Placed, data: Array) -> None:
        if _is_pinned(data):
            return super().write(tensor, data)
        with self._pair() as pair:
            for start, part in _parts(data):
                chunk = self._next_chunk(pair, part.size)
                staged = chunk.bytes[: part.size]
                copy_bytes(staged, part, self._threads)
                chunk.transfer = _send(self._queue, tensor, start, staged)

    def read(self, tensor: Placed, data: Array) -> None:
        if _is_pinned(data):
            return super().read(tensor, data)
        with self._pair() as pair:
            coming: deque[tuple[_Chunk, Array]] = deque()
            for start, part in _parts(data):
                chunk = self._next_chunk(pair, part.size)
                chunk.transfer = _fetch(self._queue, tensor, start, chunk.bytes[: part.size])
                coming.append((chunk, part))
                if len(coming) == 2:
                    self._unload(*coming.popleft())
            self._unload(*coming.pop())

    def _unload(self, chunk: _Chunk, part: Array) -> None:
        chunk.transfer.wait()
        copy_bytes(part, chunk.bytes[: part.size], self._threads)

    def _next_chunk(self, pair: deque[_Chunk], nbytes: int) -> _Chunk:
        """The chunk that was used longest ago, once it is free, or a larger one in its place."""
        chunk = pair.popleft() if len(pair) == 2 else None
        if chunk:
            chunk.transfer.wait()
        if not chunk or chunk.bytes.size < nbytes:
            chunk = _Chunk(self._queue, nbytes)
        pair.append(chunk)
        return chunk

    @contextmanager
    def _pair(self) -> Iterator[deque[_Chunk]]:
        try:
            pair = self._idle.pop()
        except IndexError:
            pair = deque()
        yield pair
        self._idle.append(pair)


def _parts(data: Array) -> list[tuple[int, Array]]:
    """Even parts that each fit a chunk, and where they start."""
    count = -(-data.size // CHUNK_BYTES)
    size = -(-data.size // count)
    return [(start, data[start : start + size]) for start in range(0, data.size, size)]


def _send(queue: cl.CommandQueue, tensor: Placed, start: int, data: Array) -> cl.Event:
    return cl.enqueue_copy(queue, tensor.block, data, dst_offset=tensor.offset + start, is_blocking=False)


def _fetch(queue: cl.CommandQueue, tensor: Placed, start: int, data: Array) -> cl.Event:
    return cl.enqueue_copy(queue, data, tensor.block, src_offset=tensor.offset + start, is_blocking=False)
