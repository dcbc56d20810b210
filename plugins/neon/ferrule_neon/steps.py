"""Kernel calls, and the step that runs an array of them in one C call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ferrule import BackendError
from ferrule.plugin import HostHandle, Step
from ferrule_neon._native import ffi, lib
from ferrule_neon.machine import Machine
from ferrule_neon.sizing import divide_up, round_up

_LEAST_TASK = 6_000  # Vector operations. Sharing less than this with another thread does not pay.
_TASKS_PER_THREAD = 16
_FAULTS = {
    lib.INDEX_OUT_OF_RANGE: "index {value} is out of bounds for an axis of size {limit}",
    lib.DIVISION_BY_ZERO: "integer division by zero",
    lib.WRONG_COUNT: "{value} elements are not zero, instead of {limit}",
}


@dataclass(slots=True)
class Call:
    """One kernel on its tensors. `work` is a rough count of vector operations, for sharing the units among threads."""

    kernel: Any
    parameters: Any
    tensors: Sequence[HostHandle | None]
    units: int
    work: int
    scratch_bytes: int = 0
    requested: Any = ffi.NULL
    tables: Sequence[Any] = ()  # What `parameters` point to, kept alive.
    fault: Any = None  # The `struct fault *` in `parameters`, if they have one.
    label: str = ""  # Its layer's, which outlives linking.


class Calls(Step):
    """Calls in order. Linking steps joins their lists."""

    def __init__(self, machine: Machine, calls: Sequence[Call]) -> None:
        self.calls = calls
        self._machine = machine
        self._label = ""

    @property
    def label(self) -> str:
        """After a fault, that of the layer that had it, which the core puts in the error's message."""
        return next((call.label for call in self.calls if call.fault and call.fault.kind), self._label)

    @label.setter
    def label(self, label: str) -> None:
        self._label = label
        for call in self.calls:
            call.label = call.label or label

    def measure(self) -> None:
        self.kernel = "+".join(
            dict.fromkeys(self._machine.kernel_names[c.kernel] for c in self.calls if not c.requested)
        )
        self.scratch_bytes = self._program.scratch_bytes * self._machine.threads
        self.execute()

    @cached_property
    def _program(self) -> _Program:
        return _Program(self.calls, self._machine.threads)

    def execute(self) -> None:
        program, threads = self._program, self._machine.threads
        for handle, places in program.external.items():
            address = ffi.from_buffer(handle.array)
            for tensors, index in places:
                tensors[index] = address
        scratch = self._machine.scratch.at_least(program.scratch_bytes * threads)
        done, count = 0, len(self.calls)
        while done < count:  # C returns now and then, so that Python sees signals.
            done = lib.ferrule_run(program.array, done, count, threads, scratch, program.scratch_bytes)
        if done > count:
            fault = self.calls[done - count - 1].fault
            raise BackendError(_FAULTS[fault.kind].format(value=fault.value, limit=fault.limit))


class _Program:
    """The calls as C reads them, and the places in them where the caller's arrays go."""

    def __init__(self, calls: Sequence[Call], threads: int) -> None:
        self.array = ffi.new("struct call[]", len(calls))
        self.scratch_bytes = round_up(max((call.scratch_bytes for call in calls), default=0), 128)
        self.external: dict[HostHandle, list[tuple[Any, int]]] = {}
        for call, entry in zip(calls, self.array, strict=True):
            tasks = max(1, min(call.work // _LEAST_TASK, threads * _TASKS_PER_THREAD))
            entry.run, entry.parameters, entry.requested = call.kernel, call.parameters, call.requested
            entry.units, entry.grain = call.units, divide_up(call.units, tasks)
            if call.fault:
                entry.fault = call.fault
            for index, handle in enumerate(call.tensors):
                if handle and handle.external:
                    self.external.setdefault(handle, []).append((entry.tensors, index))
                elif handle:
                    entry.tensors[index] = ffi.from_buffer(handle.array)
