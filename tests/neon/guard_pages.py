"""A pytest plugin that gives every tensor and the scratch memory its own pages, next to one that may not be touched."""

import ctypes
import dataclasses
import mmap

import numpy as np
import pytest

from ferrule.plugin import SHARED_HOST_MEMORY
from ferrule_neon import machine, repeating, steps

_LIBC = ctypes.CDLL(None)


def pytest_addoption(parser):
    parser.addoption("--guard", choices=["start", "end"], default="end")


def guarded(nbytes, side):
    """Bytes whose `side` is at an inaccessible page."""
    size = -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
    pages[:] = 0xFF
    for guard in (pages, pages[-mmap.PAGESIZE :]):
        assert _LIBC.mprotect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (0 if side == "start" else size - nbytes)
    return pages[start : start + nbytes]


def guarded_copy(handle, side):
    array = guarded(handle.nbytes, side).view(handle.dtype).reshape(handle.shape)
    array[...] = handle.array
    return SHARED_HOST_MEMORY.adopt(array)


@pytest.fixture(autouse=True)
def guard_every_call(monkeypatch, pytestconfig):
    execute, side = steps.Calls.execute, pytestconfig.getoption("guard")

    def execute_guarded(self):
        alone = dataclasses.replace(self._machine, threads=1)
        for (routine, handles), label in zip(self.routines, self._labels or [self.label], strict=True):
            self.label = label
            copies = [guarded_copy(handle, side) for handle in handles]
            execute(steps.Calls(alone, [(routine, copies)]))
            handles[0].array[...] = copies[0].array

    monkeypatch.setattr(steps.Calls, "execute", execute_guarded)
    monkeypatch.delattr(repeating.RepeatableCalls, "repeat")
    monkeypatch.setattr(machine.Scratch, "at_least", lambda self, nbytes: steps.ffi.from_buffer(guarded(nbytes, side)))
