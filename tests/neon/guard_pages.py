"""A pytest plugin that gives every tensor and the scratch memory its own pages, next to one that may not be touched."""

import ctypes
import dataclasses
import mmap
import os

import numpy as np
import pytest

from ferrule.plugin import HostHandle
from ferrule_neon import machine, steps

_LIBC = ctypes.CDLL(None)


def guarded(nbytes):
    """Bytes that end, or with GUARD_SIDE=start begin, at an inaccessible page."""
    size = -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
    pages[:] = 0xFF
    for guard in (pages, pages[-mmap.PAGESIZE :]):
        assert _LIBC.mprotect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (0 if os.environ["GUARD_SIDE"] == "start" else size - nbytes)
    return pages[start : start + nbytes]


def guarded_copy(handle):
    array = guarded(handle.nbytes).view(handle.dtype).reshape(handle.shape)
    array[...] = handle.array
    return HostHandle(handle.shape, handle.dtype, array)


@pytest.fixture(autouse=True)
def guard_every_call(monkeypatch):
    execute = steps.Calls.execute

    def execute_guarded(self):
        alone = dataclasses.replace(self._machine, threads=1)
        for call in self.calls:
            copies = [handle and guarded_copy(handle) for handle in call.tensors]
            execute(steps.Calls(alone, [dataclasses.replace(call, tensors=copies)]))
            call.tensors[0].array[...] = copies[0].array

    monkeypatch.setattr(steps.Calls, "execute", execute_guarded)
    monkeypatch.setattr(machine.Scratch, "at_least", lambda self, nbytes: steps.ffi.from_buffer(guarded(nbytes)))
