"""An opened OpenCL device: its traits, its queue and its kernels."""

import threading
from collections.abc import Hashable, Mapping, Sequence
from ctypes import c_void_p
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
import pyopencl as cl

from ferrule.errors import BackendError
from ferrule.graph import Array
from ferrule_cl import programs
from ferrule_cl.desk import Desk
from ferrule_cl.driver import Buffer, failure
from ferrule_cl.forking import PROCESS
from ferrule_cl.plans import Argument, Plan, Table

_GPU_GROUP_SIZE = 256
_CPU_GROUP_SIZE = 64


def power_of_two_below(n: int) -> int:
    """The largest power of two that is at most `n`, and at least 1."""
    return 1 << max(n.bit_length() - 1, 0)


def power_of_two_above(n: int) -> int:
    """The smallest power of two that is at least `n`."""
    return 1 << max(n - 1, 0).bit_length()


@dataclass(frozen=True)
class Traits:
    """All that the choice of kernels depends on."""

    is_gpu: bool
    compute_units: int
    group_size: int  # The most work items that a group is given.
    local_bytes: int  # Zero where local memory is only global memory by another name.
    allocation_bytes: int
    shares_host_memory: bool

    @classmethod
    def of(cls, device: cl.Device) -> "Traits":
        is_gpu = not device.type & cl.device_type.CPU or bool(device.type & cl.device_type.GPU)
        wanted = _GPU_GROUP_SIZE if is_gpu else _CPU_GROUP_SIZE
        return cls(
            is_gpu=is_gpu,
            compute_units=device.max_compute_units,
            group_size=min(wanted, device.max_work_group_size, device.max_work_item_sizes[0]),
            local_bytes=device.local_mem_size if device.local_mem_type == cl.device_local_mem_type.LOCAL else 0,
            allocation_bytes=device.max_mem_alloc_size,
            shares_host_memory=bool(device.host_unified_memory),
        )


class Kernel:
    """A built kernel. `group_size` is the largest power of two of work items that it may run together."""

    def __init__(self, device: "Device", name: str, macros: Mapping[str, str | int]) -> None:
        self.name, self.macros = name, macros
        self._program = program = programs.build(device.context, programs.source_of(name, macros), device.cache_folder)
        self.program_pointer, self.symbol = c_void_p(program.int_ptr), name.encode()
        self._queue, self.queue_pointer = device.queue, c_void_p(device.queue.int_ptr)
        info = cl.kernel_work_group_info.WORK_GROUP_SIZE
        limit = cast(int, cl.Kernel(program, name).get_work_group_info(info, device.queue.device))
        self.group_size = power_of_two_below(min(limit, device.traits.group_size))

    def group_sizes(self) -> list[int]:
        """Those worth timing."""
        return sorted({max(self.group_size >> halvings, 1) for halvings in range(3)})

    def over_groups(self, groups: tuple[int, int], group_size: int, arguments: Sequence[Argument]) -> Plan:
        return Plan(self, groups, group_size, arguments)

    def over_items(self, items: int, arguments: Sequence[Argument], group_size: int = 0) -> Plan:
        """For a kernel whose work items are independent, and return at once if they are beyond `items`."""
        group_size = group_size or self.group_size
        return self.over_groups((-(-items // group_size), 1), group_size, arguments)


class Device:
    """Sessions and threads share one device. Its queue is in order, which is all the synchronisation they need."""

    def __init__(self, device: cl.Device, traits: Traits, cache_folder: Path | None = None) -> None:
        self.cache_folder = cache_folder or programs.cache_folder()
        self.name = device.name.strip()
        self.traits = traits
        self.context = cl.Context([device])
        self.queue = cl.CommandQueue(self.context)
        self.desk = Desk(self.queue)
        PROCESS.guarded(self)
        self._kernels: dict[Hashable, Kernel] = {}
        self._building = threading.Lock()  # Some drivers crash when two threads build at once.

    @cached_property
    def timing_queue(self) -> cl.CommandQueue:
        """For profiles. Keeping time would slow the launches of ordinary runs."""
        return cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)

    def kernel(self, name: str, **macros: str | int) -> Kernel:
        """The kernel `name` of `kernels/<name>.cl`. Macros are the plugin's own words and numbers, never a model's."""
        key = name, frozenset(macros.items())
        with self._building:
            if key not in self._kernels:
                self._kernels[key] = Kernel(self, name, macros)
            return self._kernels[key]

    def variant(self, kernel: Kernel, **macros: str | int) -> Kernel:
        return self.kernel(kernel.name, **{**kernel.macros, **macros})

    def allocate(self, nbytes: int) -> cl.Buffer:
        if nbytes > self.traits.allocation_bytes:
            limit = self.traits.allocation_bytes
            raise BackendError(f"{self.name} allows at most {limit} bytes in one buffer: try a smaller batch or image")
        PROCESS.enter_driver()
        try:
            return Buffer(self.context, cl.mem_flags.READ_WRITE, nbytes)
        except cl.Error as error:
            raise failure(error.code) from error

    def scratch(self, nbytes: int) -> cl.Buffer:
        """The calling thread's scratch memory. It doubles, since launches keep the buffers that they last used."""
        if self.desk.scratch is None or self.desk.scratch.size < nbytes:
            self.desk.scratch = self.allocate(
                max(min(power_of_two_above(nbytes), self.traits.allocation_bytes), nbytes)
            )
        return self.desk.scratch

    def finish(self) -> None:
        """Wait for the queue, and raise any fault that the calling thread's launches found."""
        PROCESS.enter_driver()
        try:
            self.queue.finish()
        except cl.Error as error:
            raise failure(error.code) from error
        self.desk.raise_any_fault()

    def table(self, values: Array) -> Table:
        """A small constant that depends on the sizes of one binding."""
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        return Table(Buffer(self.context, flags, hostbuf=np.ascontiguousarray(values)))
