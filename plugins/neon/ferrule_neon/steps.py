"""Kernel calls, and the step that runs an array of them in one C call."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ferrule import BackendError
from ferrule.plugin import HostHandle, Step
from ferrule_neon._native import ffi, lib
from ferrule_neon.machine import Machine
from ferrule_neon.pool import keep_pool_for
from ferrule_neon.sizing import divide_up, round_up

MOST_ELEMENTS = 2**31 - 1
TOO_LARGE = f"the kernels take tensors of at most {MOST_ELEMENTS:,} elements"
_LEAST_TASK = 6_000  # Vector operations. Sharing less than this with another thread does not pay.
_TASKS_PER_THREAD = 16
_LONGEST_PART = 1 << 29  # Vector operations for each thread, between two chances to see Ctrl-C.
_MOST_PARTS = 4096
_RUN_PART = ffi.addressof(lib, "ferrule_run_part")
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
    tables: Sequence[Any] = ()  # What `parameters` point to, kept alive.
    fault: Any = None  # The `struct fault *` in `parameters`, if they have one.


class Routine:
    """A layer's calls, for any tensors of the shapes that they were planned on."""

    __slots__ = ("_parts", "calls", "rows", "scratch_bytes")

    def __init__(self, calls: Sequence[Call], handles: Sequence[HostHandle], threads: int) -> None:
        for handle in handles:
            if handle.size > MOST_ELEMENTS:
                raise BackendError(TOO_LARGE)
        self.calls = calls
        self.scratch_bytes = max([call.scratch_bytes for call in calls], default=0)
        self._parts = [
            part for call in calls for part in ((call,) if call.work < _LONGEST_PART else _cut(call, threads))
        ]
        self.rows = [  # The fields of `struct call`, with positions among the handles, or -1, in place of the tensors.
            (
                call.kernel,
                call.parameters,
                [handles.index(handle) if handle else -1 for handle in call.tensors],
                call.units,
                divide_up(call.units, max(1, min(call.work // _LEAST_TASK, threads * _TASKS_PER_THREAD))),
                call.fault or ffi.NULL,
            )
            for call in self._parts
        ]


def _cut(call: Call, threads: int) -> Iterator[Call]:
    """A long call as several, each with as many of its units for every thread."""
    count = min(divide_up(call.work, _LONGEST_PART * threads), _MOST_PARTS)
    size = round_up(divide_up(call.units, count), threads)
    for first in range(0, call.units, size):
        part, units = (
            ffi.new("struct call_part *", (call.kernel, call.parameters, first)),
            min(size, call.units - first),
        )
        yield dataclasses.replace(call, kernel=_RUN_PART, parameters=part, units=units, work=call.work // count)


class Calls(Step):
    """Routines in order, each with its tensors. Linking steps joins their lists."""

    def __init__(
        self, machine: Machine, routines: Sequence[tuple[Routine, Sequence[HostHandle]]], labels: Sequence[str] = ()
    ) -> None:
        self.routines, self._machine, self._labels = routines, machine, labels

    @classmethod
    def linked(cls, machine: Machine, steps: Sequence[Calls]) -> Calls:
        return cls(machine, [step.routines[0] for step in steps], [step.label for step in steps])

    def measure(self) -> None:
        kernels = [call.kernel for routine, _ in self.routines for call in routine.calls]
        self.kernel = "+".join(dict.fromkeys(map(self._machine.kernel_names.__getitem__, kernels)))
        self.scratch_bytes = self._program.scratch_bytes * self._machine.threads
        self.execute()

    @cached_property
    def _program(self) -> _Program:
        keep_pool_for(self._machine)
        return _Program(self.routines)

    def execute(self) -> None:
        program, threads = self._program, self._machine.threads
        for handle, places in program.external:
            address = ffi.from_buffer(handle.array)
            for tensors, index in places:
                tensors[index] = address
        scratch = self._machine.scratch.at_least(program.scratch_bytes * threads) if program.scratch_bytes else ffi.NULL
        done, count = 0, program.count
        while done < count:  # C returns now and then, so that Python sees signals.
            done = lib.ferrule_run(program.array, done, count, threads, scratch, program.scratch_bytes)
        if done > count:
            raise self._failure(done - count - 1)

    def _failure(self, index: int) -> BackendError:
        """Takes the label of the failed call's layer, which the core puts in the message."""
        fault = self._program.array[index].fault
        if self._labels:
            pairs = zip(self.routines, self._labels, strict=True)
            self.label = [label for (routine, _), label in pairs for _ in routine.rows][index]
        return BackendError(_FAULTS[fault.kind].format(value=fault.value, limit=fault.limit))


class _Program:
    """The calls as C reads them, and the places in them where the caller's arrays go."""

    def __init__(self, routines: Sequence[tuple[Routine, Sequence[HostHandle]]]) -> None:
        rows: list[tuple[Any, ...]] = []
        external, starts = defaultdict(list), dict[int, Any]()
        for routine, handles in routines:
            for kernel, parameters, positions, units, grain, fault in routine.rows:
                tensors = [ffi.NULL] * len(positions)
                for index, position in enumerate(positions):
                    if position < 0:
                        continue
                    if (handle := handles[position]).external:
                        external[handle].append((len(rows), index))
                        continue
                    if id(handle.block) not in starts:
                        starts[id(handle.block)] = ffi.from_buffer(handle.block)
                    tensors[index] = starts[id(handle.block)] + handle.offset
                rows.append((kernel, parameters, tensors, units, grain, fault))
        self.array, self.count = ffi.new("struct call[]", rows), len(rows)
        self.external = [
            (h, [(self.array[row].tensors, index) for row, index in places]) for h, places in external.items()
        ]
        self.scratch_bytes = round_up(max([routine.scratch_bytes for routine, _ in routines], default=0), 128)
