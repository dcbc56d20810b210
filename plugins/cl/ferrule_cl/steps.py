"""Steps, which are lists of launches."""

from collections.abc import Iterable, Sequence

from ferrule.errors import BackendError
from ferrule.plugin import Step
from ferrule_cl.driver import Launch, failure


class Launches(Step):
    """One layer's launches."""

    def __init__(self, launches: Iterable[Launch]) -> None:
        self.launches = list(launches)
        self.kernel = " + ".join(launch.name for launch in self.launches)

    def execute(self) -> None:
        LinkedLaunches([self]).execute()

    def measure(self) -> None:
        self.execute()
        self.launches[-1].queue.finish()


class LinkedLaunches(Step):
    """The launches of a whole subgraph, queued by one loop."""

    def __init__(self, steps: Iterable[Launches]) -> None:
        self._launches: Sequence[tuple[Launch, str]] = [(one, step.label) for step in steps for one in step.launches]

    def execute(self) -> None:
        enqueue = Launch.enqueue
        for launch, label in self._launches:
            if status := enqueue(*launch.call):
                raise BackendError(f"{label}: {failure(status)}")
