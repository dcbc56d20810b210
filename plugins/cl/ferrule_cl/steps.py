"""Steps, which are lists of launches."""

import itertools
import os
from collections.abc import Sequence

from ferrule.errors import BackendError
from ferrule.plugin import Step
from ferrule_cl.device import Device
from ferrule_cl.driver import Launch, failure
from ferrule_cl.forking import PROCESS
from ferrule_cl.memory import DeviceHandle
from ferrule_cl.plans import Checked, FreshSeed, Plan, Scratch

_BETWEEN_FLUSHES = 24  # The drivers of integrated GPUs start nothing until the queue is flushed.
_check_numbers = itertools.count()


class Launches(Step):
    """One layer's launches. The last of `tensors` is its output."""

    def __init__(self, device: Device, plans: Sequence[Plan], tensors: Sequence[DeviceHandle]) -> None:
        self.device, self.output = device, tensors[-1]
        self.launches = [Launch(plan, tensors) for plan in plans]

    @property
    def kernel(self) -> str:  # type: ignore[override]
        return " + ".join(launch.plan.kernel.name for launch in self.launches)

    @property
    def scratch_bytes(self) -> int:  # type: ignore[override]
        return max((launch.plan.scratch_bytes for launch in self.launches), default=0)

    def execute(self) -> None:
        LinkedLaunches([self]).execute()

    def measure(self) -> float:
        extras = _Extras(self.device, [(launch, self.label) for launch in self.launches])
        extras.supply()
        self.device.finish()
        seconds = sum(launch.seconds_on(self.device.timing_queue) for launch in self.launches)
        extras.watch()
        self.device.finish()
        return seconds


class LinkedLaunches(Step):
    """The launches of a whole subgraph, queued by one loop."""

    def __init__(self, steps: Sequence[Launches]) -> None:
        self._device = steps[0].device
        launches, traits = [(launch, step.label) for step in steps for launch in step.launches], self._device.traits
        size = _BETWEEN_FLUSHES if traits.is_gpu and traits.shares_host_memory else len(launches) + 1
        self._batches = [launches[start : start + size] for start in range(0, len(launches), size)]
        self._results = [step.output for step in steps if step.output.users is not None]
        needy = [pair for pair in launches if pair[0].plan.of_each_run]
        self._extras = _Extras(self._device, needy) if needy else None

    def execute(self) -> None:
        PROCESS.enter_driver()
        enqueue, extras = Launch.enqueue, self._extras
        if extras:
            extras.supply()
        for number, batch in enumerate(self._batches):
            if number:
                self._device.queue.flush()
            for launch, label in batch:
                if status := enqueue(*launch.call):
                    raise BackendError(f"{label}: {failure(status)}")
        if extras and extras.watch() and any(result.is_away for result in self._results):
            self._device.finish()  # No read may follow, and a fault belongs to this run.


class _Extras:
    """The arguments that come from the running thread's desk, or change with each run."""

    def __init__(self, device: Device, launches: Sequence[tuple[Launch, str]]) -> None:
        self._device = device
        self._scratch_bytes = max((launch.plan.scratch_bytes for launch, _ in launches), default=0)
        self._scratch: list[tuple[Launch, int, int]] = []
        self._checks: list[tuple[Launch, int, int]] = []
        self._seeds: list[tuple[Launch, int]] = []
        self._suspects: dict[int, tuple[str, str]] = {}
        self._supplied: tuple[object, object] = None, None
        for launch, label in launches:
            for index, argument in launch.plan.of_each_run:
                match argument:
                    case Scratch():
                        self._scratch.append((launch, index, 0))
                    case Checked(complaint):
                        number = next(_check_numbers) % 0xFFFFFFFF + 1
                        self._checks.append((launch, index, number))
                        self._suspects[number] = label, complaint
                    case FreshSeed():
                        self._seeds.append((launch, index))

    def supply(self) -> None:
        scratch = self._device.scratch(self._scratch_bytes) if self._scratch else None
        fault = self._device.desk.fault if self._checks else None
        for buffer, last, users in zip((scratch, fault), self._supplied, (self._scratch, self._checks), strict=True):
            if buffer is not None and buffer is not last:
                for launch, index, number in users:
                    launch.point(index, buffer, number)
        self._supplied = scratch, fault
        for launch, index in self._seeds:
            launch.set_long(index, os.urandom(8))

    def watch(self) -> bool:
        """Returns whether any launch can find a fault."""
        if self._suspects:
            self._device.desk.watch(self._suspects)
        return bool(self._suspects)
