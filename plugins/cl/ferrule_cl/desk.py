"""What each thread has to itself on a device: scratch memory, and a record of the faults that kernels find in data."""

import struct
import threading
from functools import cached_property

import numpy as np
import pyopencl as cl

from ferrule.errors import BackendError
from ferrule.graph import Array
from ferrule_cl.driver import Buffer, read_later
from ferrule_cl.transfers import pinned_bytes

_FAULT = struct.Struct("IIq")  # See faults.cl.


class Desk(threading.local):
    """A thread's launches run in order, so all of its layers share this. Those of other threads come in between."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self.scratch: cl.Buffer | None = None
        self._suspects: dict[int, tuple[str, str]] = {}

    @cached_property
    def fault(self) -> cl.Buffer:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return Buffer(self._queue.context, flags, hostbuf=np.zeros(_FAULT.size, np.uint8))

    @cached_property
    def _report(self) -> Array:
        return pinned_bytes(self._queue, _FAULT.size)

    def watch(self, suspects: dict[int, tuple[str, str]]) -> None:
        """Fetch the record behind the launches so far. `suspects` gives their labels and complaints by number."""
        read_later(self._queue, self.fault, self._report)
        self._suspects |= suspects

    def raise_any_fault(self) -> None:
        """Call after waiting for the queue, as a run does anyway."""
        if self._suspects:
            suspects, self._suspects = self._suspects, {}
            number, size, value = _FAULT.unpack(self._report.data)
            if number:
                cl.enqueue_copy(self._queue, self.fault, np.zeros(_FAULT.size, np.uint8))
            if number in suspects:
                label, complaint = suspects[number]
                raise BackendError(f"{label}: {complaint.format(value=value, size=size)}")
