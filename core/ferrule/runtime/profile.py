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

    def __str__(self) -> str:
        groups = defaultdict(list)
        for event in self.events:
            groups[event.workload.id if event.workload else event.name].append(event)
        times = [
            statistics.median(e.best_seconds for e in events) * len(events) / self.runs for events in groups.values()
        ]
        rows = [_row(events, seconds, sum(times)) for events, seconds in zip(groups.values(), times, strict=True)]
        rows = [_HEADINGS, *rows, ["", "total", "", "", "", f"{sum(times) * 1e3:.3f}", "", "", "", ""]]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(f"{cell:{side}{n}}" for cell, side, n in zip(row, _SIDES, widths, strict=True)) for row in rows
        ]
        lines.append(f"rewriting subgraphs: {sum(rewrite.seconds for rewrite in self.rewrites) * 1e3:.1f} ms")
        lines += [f"{kind} arena: {a.planned_bytes} bytes for {a.live_bytes} live" for kind, a in self.arenas.items()]
        return "\n".join(line.rstrip() for line in lines)

    __repr__ = __str__


_EVENT_DETAILS = ("kernel", "device_seconds", "nbytes", "operations", "scratch_bytes")
_HEADINGS = ["id", "name", "kind", "backend", "kernel", "ms", "%", "Gop/s", "GB/s", "prepare ms"]
_SIDES = "><<<<>>>>>"


def _row(events: Sequence[Event], seconds: float, total: float) -> list[str]:
    event, workload = events[0], events[0].workload
    each = statistics.median(e.best_seconds for e in events) or float("inf")
    identity = (
        [str(workload.id), workload.name, workload.kind, workload.backend] if workload else ["", event.name, "", ""]
    )
    figures = seconds * 1e3, 100 * seconds / (total or 1), event.operations / each / 1e9, event.nbytes / each / 1e9
    return [
        *(repr(text)[1:-1] if not text.isprintable() else text for text in (*identity, event.kernel)),
        *(f"{figure:.{digits}f}" for figure, digits in zip(figures, (3, 1, 1, 1), strict=True)),
        f"{workload.prepare_seconds * 1e3:.2f}" if workload else "",
    ]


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
