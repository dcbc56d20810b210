"""Copies of bytes between host arrays and device buffers."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pyopencl as cl

from ferrule.graph import Array
from ferrule_cl.driver import Address

CHUNK_BYTES = 2 << 20
BYTES_PER_THREAD = 1 << 20  # Less than this is copied sooner than a thread wakes.
MOST_THREADS = 6


class DirectTransfers:
    """For a device that shares the host's memory."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue

    def write(self, address: Address, data: Array) -> None:
        cl.enqueue_copy(self._queue, address.buffer, data, dst_offset=address.offset)

    def read(self, address: Address, data: Array) -> None:
        cl.enqueue_copy(self._queue, data, address.buffer, src_offset=address.offset)


class _Chunk:
    """Pinned host memory, which the device can reach by itself, and the transfer that is using it."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._buffer = cl.Buffer(queue.context, cl.mem_flags.ALLOC_HOST_PTR, CHUNK_BYTES)
        flags = cl.map_flags.READ | cl.map_flags.WRITE
        self.bytes, self.transfer = cl.enqueue_map_buffer(queue, self._buffer, flags, 0, (CHUNK_BYTES,), np.uint8)

    def __del__(self) -> None:
        self.transfer.wait()


class _Channel:
    """Two chunks that take turns: the host copies one while the device transfers the other."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue, self._chunks = queue, [_Chunk(queue), _Chunk(queue)]

    def write(self, buffer: cl.Buffer, offset: int, data: Array) -> None:
        for start in range(0, data.size, CHUNK_BYTES):
            chunk, part = self._next_chunk(), data[start : start + CHUNK_BYTES]
            staged = chunk.bytes[: part.size]
            chunk.transfer.wait()
            staged[:] = part
            chunk.transfer = cl.enqueue_copy(self._queue, buffer, staged, dst_offset=offset + start, is_blocking=False)

    def read(self, buffer: cl.Buffer, offset: int, data: Array) -> None:
        coming = self._request(buffer, offset, data.size)
        for start in range(0, data.size, CHUNK_BYTES):
            chunk, part, end = coming, data[start : start + CHUNK_BYTES], start + CHUNK_BYTES
            if end < data.size:
                coming = self._request(buffer, offset + end, data.size - end)
            chunk.transfer.wait()
            part[:] = chunk.bytes[: part.size]

    def _request(self, buffer: cl.Buffer, offset: int, nbytes: int) -> _Chunk:
        chunk = self._next_chunk()
        chunk.transfer = cl.enqueue_copy(
            self._queue, chunk.bytes[:nbytes], buffer, src_offset=offset, is_blocking=False
        )
        return chunk

    def _next_chunk(self) -> _Chunk:
        self._chunks.reverse()
        return self._chunks[0]


_Move = Callable[[_Channel, cl.Buffer, int, Array], None]


class PinnedTransfers:
    """For a discrete GPU. The bus is several times faster than one core's memcpy, so threads share large copies."""

    def __init__(self, queue: cl.CommandQueue, threads: int) -> None:
        self._queue, self._threads = queue, min(threads, MOST_THREADS)
        self._helpers = ThreadPoolExecutor(self._threads, "ferrule-cl")
        self._idle: list[_Channel] = []

    def write(self, address: Address, data: Array) -> None:
        self._share(_Channel.write, address, data)

    def read(self, address: Address, data: Array) -> None:
        self._share(_Channel.read, address, data)

    def _share(self, move: _Move, address: Address, data: Array) -> None:
        buffer, offset = address
        threads = min(self._threads, data.size // BYTES_PER_THREAD)
        if threads < 2:
            self._move(move, buffer, offset, data)
            return
        share = -(-data.size // threads)
        starts = range(share, data.size, share)
        helped = [self._helpers.submit(self._move, move, buffer, offset + at, data[at : at + share]) for at in starts]
        try:
            self._move(move, buffer, offset, data[:share])
        finally:
            wait(helped)
        for future in helped:
            future.result()

    def _move(self, move: _Move, buffer: cl.Buffer, offset: int, data: Array) -> None:
        try:
            channel = self._idle.pop()
        except IndexError:
            channel = _Channel(self._queue)
        move(channel, buffer, offset, data)
        self._idle.append(channel)
