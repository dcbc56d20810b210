"""The few OpenCL calls that binding and running repeat, made directly.

Through pyopencl, each launch also creates an event and each kernel object sets up Python helpers. At batch 1 that
costs more than the kernels do.
"""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p, sizeof
from typing import NamedTuple, TypeAlias

import pyopencl as cl
from pyopencl import _cl

from ferrule.errors import BackendError

_OPENCL = ctypes.CDLL(_cl.__file__)  # Symbols resolve to the loader that pyopencl itself is linked against.
_OPENCL.clCreateKernel.restype = c_void_p
_OUT_OF_MEMORY = (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_RESOURCES)


class LocalMemory(NamedTuple):
    nbytes: int


class Address:
    """Where a tensor starts: a kernel's TENSOR. Sub-buffers would do, but NVIDIA's driver is slow with many."""

    def __init__(self, buffer: cl.Buffer | None, offset: int = 0) -> None:
        self.buffer, self.offset = buffer, offset
        self.users: list[tuple[weakref.ref[Launch], int]] | None = None  # If it may move: each launch and argument.

    def move(self, buffer: cl.Buffer, offset: int) -> None:
        self.buffer, self.offset = buffer, offset
        for reference, index in self.users or ():
            if launch := reference():
                launch.set_argument(index, self)


class Scratch(Address):
    """A buffer that passes partial results between the launches of one step."""

    def __init__(self, buffer: cl.Buffer) -> None:
        super().__init__(buffer)
        self.nbytes = buffer.size


ABSENT = Address(None)
Argument: TypeAlias = Address | LocalMemory | bytes


def failure(status: int) -> BackendError:
    advice = ". The device may be out of memory: try a smaller batch or image" if status in _OUT_OF_MEMORY else ""
    name = cl.status_code.to_string(status, "error %d")  # type: ignore[operator]
    return BackendError(f"the OpenCL driver reports {name}{advice}")


class Launch:
    """A kernel object with its arguments set. `enqueue(*call)` queues it and returns OpenCL's status."""

    enqueue = _OPENCL.clEnqueueNDRangeKernel
    _release = _OPENCL.clReleaseKernel
    _kernel = c_void_p()

    def __init__(
        self,
        queue: cl.CommandQueue,
        program: _cl._Program,
        name: str,
        arguments: Sequence[Argument],
        groups: tuple[int, int],
        group_size: int,
    ) -> None:
        status = c_int()
        self._kernel = c_void_p(_OPENCL.clCreateKernel(c_void_p(program.int_ptr), name.encode(), byref(status)))
        if status.value:
            raise failure(status.value)
        index = 0
        for argument in arguments:
            if isinstance(argument, Address) and argument.users is not None:
                argument.users.append((weakref.ref(self), index))
            index = self.set_argument(index, argument)
        self.name, self.scratch = name, [argument for argument in arguments if isinstance(argument, Scratch)]
        self._alive = queue, arguments  # A kernel object does not keep its buffers.
        grid, group = (c_size_t * 2)(groups[0] * group_size, groups[1]), (c_size_t * 2)(group_size, 1)
        self.call = c_void_p(queue.int_ptr), self._kernel, 2, None, grid, group, 0, None, None

    def set_argument(self, first: int, argument: Argument) -> int:
        """Returns the index of the next argument, since an address takes two."""
        for index, (size, value) in enumerate(_sizes_and_values(argument), first):
            if error := _OPENCL.clSetKernelArg(self._kernel, index, c_size_t(size), value):
                raise failure(error)
        return index + 1

    def seconds_on(self, queue: cl.CommandQueue) -> float:
        """Run on a queue that keeps time, and wait."""
        handle = c_void_p()
        if status := self.enqueue(c_void_p(queue.int_ptr), *self.call[1:-1], byref(handle)):
            raise failure(status)
        event = cl.Event.from_int_ptr(handle.value or 0, retain=False)
        event.wait()
        return float(event.profile.end - event.profile.start) * 1e-9

    def __del__(self) -> None:
        if self._kernel:
            self._release(self._kernel)


def _sizes_and_values(argument: Argument) -> list[tuple[int, object]]:
    if isinstance(argument, Address):
        buffer = c_void_p(None if argument.buffer is None else argument.buffer.int_ptr)
        return [(sizeof(c_void_p), byref(buffer)), (sizeof(c_uint64), byref(c_uint64(argument.offset)))]
    return [(argument.nbytes, None) if isinstance(argument, LocalMemory) else (len(argument), argument)]
