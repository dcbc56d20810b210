"""The few OpenCL calls that binding and running repeat, made directly.

Through pyopencl, each launch also creates an event and each kernel object sets up Python helpers. At batch 1 that
costs more than the kernels do.
"""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import NamedTuple, TypeAlias

import pyopencl as cl
from pyopencl import _cl

from ferrule.errors import BackendError

_OPENCL = ctypes.CDLL(_cl.__file__)  # Symbols resolve to the loader that pyopencl itself is linked against.
_OPENCL.clCreateKernel.restype = c_void_p
_POINTER_SIZE = c_size_t(ctypes.sizeof(c_void_p))
_OUT_OF_MEMORY = (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_RESOURCES)


class LocalMemory(NamedTuple):
    nbytes: int


Argument: TypeAlias = cl.Buffer | LocalMemory | bytes | None


def failure(status: int) -> BackendError:
    advice = ". The device may be out of memory: try a smaller batch or image" if status in _OUT_OF_MEMORY else ""
    return BackendError(f"the OpenCL driver reports {cl.status_code.to_string(status, 'error %d')}{advice}")


class Launch:
    """A kernel object with its arguments set. `enqueue(*call)` queues it and returns OpenCL's status."""

    enqueue = _OPENCL.clEnqueueNDRangeKernel
    _release = _OPENCL.clReleaseKernel
    _kernel = c_void_p()

    def __init__(
        self,
        queue: cl.CommandQueue,
        program: cl.Program,
        name: str,
        arguments: Sequence[Argument],
        groups: tuple[int, int],
        group_size: int,
    ) -> None:
        status = c_int()
        self._kernel = c_void_p(_OPENCL.clCreateKernel(c_void_p(program.int_ptr), name.encode(), byref(status)))
        if status.value:
            raise failure(status.value)
        for index, argument in enumerate(arguments):
            if error := _OPENCL.clSetKernelArg(self._kernel, index, *_size_and_value(argument)):
                raise failure(error)
        self._alive = queue, arguments  # A kernel object does not keep its buffers.
        grid, group = (c_size_t * 2)(groups[0] * group_size, groups[1]), (c_size_t * 2)(group_size, 1)
        self.call = c_void_p(queue.int_ptr), self._kernel, 2, None, grid, group, 0, None, None

    def __del__(self) -> None:
        if self._kernel:
            self._release(self._kernel)


def _size_and_value(argument: Argument) -> tuple[c_size_t, object]:
    if isinstance(argument, bytes):
        return c_size_t(len(argument)), argument
    if isinstance(argument, LocalMemory):
        return c_size_t(argument.nbytes), None
    return _POINTER_SIZE, byref(c_void_p(None if argument is None else argument.int_ptr))
