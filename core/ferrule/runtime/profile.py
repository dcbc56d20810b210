"""Profiles: what each workload took to prepare and to execute."""

from __future__ import annotations

import json
import os
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ferrule.plugin import FunctionStep, Step, TensorHandle
from ferrule.runtime.schedule import Rewrite, WorkloadInfo
from ferrule.text import shortened, table


@dataclass(frozen=True)
class Event:
    """One execution of a workload or, with no `workload`, of a transfer between memories."""

    name: str
    workload: WorkloadInfo | None
    kernel: str
    start: float
    seconds: float
    device_seconds: float | None
    nbytes: int  # Of its inputs and outputs.
    operations: int  # Multiply-adds of the direct algorithm, or else output elements.
    scratch_bytes: int

    @property
    def best_seconds(self) -> float:
        return self.seconds if self.device_seconds is None else self.device_seconds


class Timing(NamedTuple):
    """What a workload, or else a transfer, takes in one run. A loop's turns are added up."""

    name: str
    workload: WorkloadInfo | None
    kernel: str
    seconds: float
    operations: int
    nbytes: int


class Arena(NamedTuple):
    """The size of the block for one memory's temporary tensors, and the most bytes that are alive in it at once."""

    planned_bytes: int
    live_bytes: int


class Recorder:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.arenas: dict[str, Arena] = {}

    def planned(self, kind: str, total: int, live: int) -> None:
        self.arenas[kind] = max(self.arenas.get(kind, Arena(0, 0)), Arena(total, live))

    def timed(
        self, step: Step, workload: WorkloadInfo | None, handles: Sequence[TensorHandle], operations: int
    ) -> Step:
        name, nbytes = workload.name if workload else step.label, sum(handle.nbytes for handle in handles)

        def execute() -> None:
            start = time.perf_counter()
            device_seconds = step.measure()
            times = start, time.perf_counter() - start, device_seconds
            self.events.append(Event(name, workload, step.kernel, *times, nbytes, operations, step.scratch_bytes))

        timed = FunctionStep(execute)
        timed.label = step.label
        return timed


@dataclass(frozen=True, repr=False)
class Profile:
    """Print it for a table, or `save` it as a trace."""

    workloads: Sequence[WorkloadInfo]
    rewrites: Sequence[Rewrite]
    events: Sequence[Event]
    arenas: dict[str, Arena]
    runs: int

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a Chrome trace, which Perfetto opens."""
        origin = min((rewrite.start for rewrite in self.rewrites), default=0)
        entries = [
            _slice(w.name, "prepare", w.prepare_start - origin, w.prepare_seconds, _describe(w)) for w in self.workloads
        ]
        entries += [
            _slice(f"rewrite on {r.backend}", "prepare", r.start - origin, r.seconds, {}) for r in self.rewrites
        ]
        for event in self.events:
            details = _describe(event.workload) if event.workload else {}
            details |= {key: getattr(event, key) for key in _EVENT_DETAILS}
            entries.append(_slice(event.name, "execute", event.start - origin, event.seconds, details))
        Path(path).write_text(json.dumps({"traceEvents": entries}, default=str), "utf-8")

    def timings(self) -> list[Timing]:
        """One for each workload and transfer, in the order of their first executions."""
        groups = defaultdict(list)
        for event in self.events:
            groups[event.workload.id if event.workload else event.name].append(event)
        return [_timing(events, self.runs) for events in groups.values()]

    def __str__(self) -> str:
        timings = self.timings()
        total = sum(timing.seconds for timing in timings)
        rows = [_row(timing, total) for timing in timings]
        rows.append([None, "total", "", "", "", total * 1e3, *[None] * 4])
        lines = [table(_COLUMNS, rows)]
        lines.append(f"rewriting subgraphs: {sum(rewrite.seconds for rewrite in self.rewrites) * 1e3:.1f} ms")
        lines += [f"{kind} arena: {a.planned_bytes} bytes for {a.live_bytes} live" for kind, a in self.arenas.items()]
        return "\n".join(lines)

    __repr__ = __str__


_EVENT_DETAILS = ("kernel", "device_seconds", "nbytes", "operations", "scratch_bytes")
_COLUMNS = {"id": "d", "name": "", "kind": "", "backend": "", "kernel": ""}
_COLUMNS |= {"ms": ".3f", "%": ".1f", "Gop/s": ".1f", "GB/s": ".1f", "prepare ms": ".2f"}


def _timing(events: Sequence[Event], runs: int) -> Timing:
    first, repeats = events[0], len(events) / runs
    seconds = statistics.median(event.best_seconds for event in events) * repeats
    operations, nbytes = (sum(getattr(event, key) for event in events) // runs for key in ("operations", "nbytes"))
    return Timing(first.name, first.workload, first.kernel, seconds, operations, nbytes)


def _row(timing: Timing, total: float) -> list[object]:
    workload, seconds, name = timing.workload, timing.seconds, shortened(timing.name)
    identity = [workload.id, name, workload.kind, workload.backend] if workload else [None, name, "", ""]
    rates = [amount / seconds / 1e9 if seconds else None for amount in (timing.operations, timing.nbytes)]
    prepare = workload.prepare_seconds * 1e3 if workload else None
    return [*identity, timing.kernel, seconds * 1e3, 100 * seconds / (total or 1), *rates, prepare]


def _describe(workload: WorkloadInfo) -> dict[str, Any]:
    details = {key: getattr(workload, key) for key in ("id", "kind", "backend", "constant_bytes")}
    return details | {"parameters": {name: str(value) for name, value in workload.parameters.items()}}


def _slice(name: str, phase: str, start: float, seconds: float, details: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": name,
        "cat": phase,
        "ph": "X",
        "ts": start * 1e6,
        "dur": seconds * 1e6,
        "pid": 1,
        "tid": 1,
        "args": details,
    }
