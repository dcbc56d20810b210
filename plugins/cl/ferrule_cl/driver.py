"""The few OpenCL calls that binding and running repeat, made directly.

Through pyopencl, each launch also creates an event and each kernel object sets up Python helpers. At batch 1 that
costs more than the kernels do.
"""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import Any, Protocol

import pyopencl as cl
from pyopencl import _cl

from ferrule.errors import BackendError
from ferrule.graph import Array
from ferrule_cl import forking
from ferrule_cl.plans import LONG_BYTES, POINTER_BYTES, Plan, pointer_to

# Symbols resolve to the loader that pyopencl itself is linked against. Calls that never wait keep the GIL.
_OPENCL, _BRIEFLY = ctypes.CDLL(_cl.__file__), ctypes.PyDLL(_cl.__file__)
_OUT_OF_MEMORY = (
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_RESOURCES,
    cl.status_code.OUT_OF_HOST_MEMORY,
)


class _KernelObject(c_void_p):
    """ctypes would turn a plain c_void_p into an int."""


_create_kernel, _set_argument = _BRIEFLY.clCreateKernel, _BRIEFLY.clSetKernelArg
_create_kernel.restype = _KernelObject


class Placed(Protocol):
    """Where a tensor starts: a kernel's TENSOR. Sub-buffers would do, but NVIDIA's driver is slow with many."""

    block: Any
    offset: int
    users: list[tuple[weakref.ref[Launch], int]] | None  # If it may move: each launch and argument.


class Buffer(cl.Buffer):
    def __init__(self, context: cl.Context, flags: Any, size: int = 0, hostbuf: Array | None = None) -> None:
        super().__init__(context, flags, size, hostbuf)
        forking.PROCESS.guarded(self)


def failure(status: int) -> BackendError:
    advice = ". The device may be out of memory: try a smaller batch or image" if status in _OUT_OF_MEMORY else ""
    name = cl.status_code.to_string(status, "error %d")  # type: ignore[operator]
    return BackendError(f"the OpenCL driver reports {name}{advice}")


def read_later(queue: cl.CommandQueue, buffer: cl.Buffer, target: Array) -> None:
    """Queue a read, which is done once any later command is."""
    queue_and_buffer = c_void_p(queue.int_ptr), c_void_p(buffer.int_ptr)
    span = c_size_t(0), c_size_t(target.nbytes), c_void_p(target.ctypes.data)
    if status := _OPENCL.clEnqueueReadBuffer(*queue_and_buffer, False, *span, 0, None, None):
        raise failure(status)


class Launch:
    """A kernel object with its arguments set. `enqueue(*call)` queues it and returns OpenCL's status."""

    enqueue = _OPENCL.clEnqueueNDRangeKernel
    _release = _BRIEFLY.clReleaseKernel
    _kernel = None

    def __init__(self, plan: Plan, tensors: Sequence[Placed]) -> None:
        self.plan, self._tensors = plan, tensors  # A kernel object does not keep its buffers.
        status, built = c_int(), plan.kernel
        self._kernel = kernel = _create_kernel(built.program_pointer, built.symbol, byref(status))
        if status.value:
            raise failure(status.value)
        for index, size, value in plan.constants:
            if error := _set_argument(kernel, index, size, value):
                raise failure(error)
        for index, position in plan.operands:
            tensor = tensors[position]
            self.point(index, tensor.block, tensor.offset)
            if tensor.users is not None:
                tensor.users.append((weakref.ref(self), index))
        self.call = built.queue_pointer, kernel, 2, None, plan.grid, plan.group, 0, None, None

    def point(self, index: int, buffer: cl.Buffer, offset: int) -> None:
        """Set the two arguments of a tensor."""
        error = _set_argument(self._kernel, index, POINTER_BYTES, pointer_to(buffer))
        if error := error or _set_argument(self._kernel, index + 1, LONG_BYTES, offset.to_bytes(8, "little")):
            raise failure(error)

    def set_long(self, index: int, value: bytes) -> None:
        if error := _set_argument(self._kernel, index, LONG_BYTES, value):
            raise failure(error)

    def seconds_on(self, queue: cl.CommandQueue) -> float:
        """Run on a queue that keeps time, and wait."""
        handle = c_void_p()
        if status := self.enqueue(c_void_p(queue.int_ptr), *self.call[1:-1], byref(handle)):
            raise failure(status)
        event = cl.Event.from_int_ptr(handle.value or 0, retain=False)
        event.wait()
        return float(event.profile.end - event.profile.start) * 1e-9

    def __del__(self, process: forking.Process = forking.PROCESS) -> None:
        if self._kernel and not process.is_orphaned:
            self._release(self._kernel)
