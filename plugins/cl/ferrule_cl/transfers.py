"""Copies of bytes between host arrays and device buffers."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyopencl as cl

from ferrule.graph import Array
from ferrule_cl.device import power_of_two_above
from ferrule_cl.driver import Address
from ferrule_cl.host_copy import copy_bytes

CHUNK_BYTES = 16 << 20


class DirectTransfers:
    """For a device that shares the host's memory."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue

    def write(self, address: Address, data: Array) -> None:
        _send(self._queue, address, 0, data).wait()

    def read(self, address: Address, data: Array) -> None:
        _fetch(self._queue, address, 0, data).wait()


class _Chunk:
    """Pinned host memory, which the device can reach by itself, and the last transfer to use it."""

    bytes: Array
    transfer: cl.Event

    def __init__(self, queue: cl.CommandQueue, nbytes: int) -> None:
        buffer = cl.Buffer(queue.context, cl.mem_flags.ALLOC_HOST_PTR, nbytes)
        flags: Any = cl.map_flags.READ | cl.map_flags.WRITE
        mapped: Any = cl.enqueue_map_buffer(queue, buffer, flags, 0, (nbytes,), np.dtype(np.uint8))
        self.bytes, self.transfer = mapped


class PinnedTransfers:
    """For a discrete GPU. Two chunks take turns: the host copies one while the device transfers the other."""

    def __init__(self, queue: cl.CommandQueue, threads: int) -> None:
        self._queue, self._threads = queue, threads
        self._idle: list[deque[_Chunk]] = []  # Each transfer in progress has a pair to itself.

    def write(self, address: Address, data: Array) -> None:
        with self._pair() as pair:
            for start, part in _parts(data):
                chunk = self._next_chunk(pair, part.size)
                staged = chunk.bytes[: part.size]
                copy_bytes(staged, part, self._threads)
                chunk.transfer = _send(self._queue, address, start, staged)

    def read(self, address: Address, data: Array) -> None:
        with self._pair() as pair:
            coming: deque[tuple[_Chunk, Array]] = deque()
            for start, part in _parts(data):
                chunk = self._next_chunk(pair, part.size)
                chunk.transfer = _fetch(self._queue, address, start, chunk.bytes[: part.size])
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
            chunk = _Chunk(self._queue, power_of_two_above(nbytes))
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


def _send(queue: cl.CommandQueue, address: Address, start: int, data: Array) -> cl.Event:
    assert address.buffer is not None
    return cl.enqueue_copy(queue, address.buffer, data, dst_offset=address.offset + start, is_blocking=False)


def _fetch(queue: cl.CommandQueue, address: Address, start: int, data: Array) -> cl.Event:
    assert address.buffer is not None
    return cl.enqueue_copy(queue, data, address.buffer, src_offset=address.offset + start, is_blocking=False)
