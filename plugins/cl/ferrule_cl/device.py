"""An opened OpenCL device: its traits, its queue and its kernels."""

import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
import pyopencl as cl

from ferrule.errors import BackendError
from ferrule.graph import Array
from ferrule_cl import programs
from ferrule_cl.driver import Address, Argument, Launch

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

    def __init__(self, device: "Device", name: str, program: programs.Program) -> None:
        self._queue, self.name, self._program = device.queue, name, program
        info = cl.kernel_work_group_info.WORK_GROUP_SIZE
        limit = cast(int, cl.Kernel(program, name).get_work_group_info(info, device.queue.device))
        self.group_size = power_of_two_below(min(limit, device.traits.group_size))

    def over_groups(self, groups: tuple[int, int], group_size: int, arguments: Sequence[Argument]) -> Launch:
        return Launch(self._queue, self._program, self.name, arguments, groups, group_size)

    def over_items(self, items: int, arguments: Sequence[Argument]) -> Launch:
        """For a kernel whose work items are independent, and return at once if they are beyond `items`."""
        return self.over_groups((-(-items // self.group_size), 1), self.group_size, arguments)


class Device:
    """Sessions and threads share one device. Its queue is in order, which is all the synchronisation they need."""

    def __init__(self, device: cl.Device, traits: Traits, cache_folder: Path | None = None) -> None:
        self._cache_folder = cache_folder
        self.name = device.name.strip()
        self.traits = traits
        self.context = cl.Context([device])
        self.queue = cl.CommandQueue(self.context)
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
                program = programs.build(self.context, programs.source_of(name, macros), self._cache_folder)
                self._kernels[key] = Kernel(self, name, program)
            return self._kernels[key]

    def allocate(self, nbytes: int) -> cl.Buffer:
        if nbytes > self.traits.allocation_bytes:
            limit = self.traits.allocation_bytes
            raise BackendError(f"{self.name} allows at most {limit} bytes in one buffer: try a smaller batch or image")
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, nbytes)

    def table(self, values: Array) -> Address:
        """A small constant that depends on the sizes of one binding."""
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        return Address(cl.Buffer(self.context, flags, hostbuf=np.ascontiguousarray(values)))
