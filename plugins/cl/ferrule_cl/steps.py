"""Steps, which are lists of launches."""

from collections.abc import Iterable, Sequence

from ferrule.errors import BackendError
from ferrule.plugin import Step
from ferrule_cl.device import Device
from ferrule_cl.driver import Launch, failure


class Launches(Step):
    """One layer's launches."""

    def __init__(self, device: Device, launches: Iterable[Launch]) -> None:
        self._device, self.launches = device, list(launches)
        self.scratch_bytes = sum(part.nbytes for part in {part for launch in self.launches for part in launch.scratch})
        self.kernel = " + ".join(launch.name for launch in self.launches)

    def execute(self) -> None:
        LinkedLaunches([self]).execute()

    def measure(self) -> float:
        self._device.queue.finish()
        return sum(launch.seconds_on(self._device.timing_queue) for launch in self.launches)


class LinkedLaunches(Step):
    """The launches of a whole subgraph, queued by one loop."""

    def __init__(self, steps: Iterable[Launches]) -> None:
        self._launches: Sequence[tuple[Launch, str]] = [(one, step.label) for step in steps for one in step.launches]

    def execute(self) -> None:
        enqueue = Launch.enqueue
        for launch, label in self._launches:
            if status := enqueue(*launch.call):
                raise BackendError(f"{label}: {failure(status)}")
