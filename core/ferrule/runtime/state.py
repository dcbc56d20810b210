"""What a stateful model carries from one run to the next."""

import threading
from collections.abc import Callable, Mapping
from weakref import WeakSet

import numpy as np

from ferrule.graph import Array
from ferrule.runtime.forking import in_each_child


class State:
    """The present values of `Graph.state`. Runs take turns, and one that fails changes nothing."""

    def __init__(self, initial: Mapping[str, Array]) -> None:
        self._initial = {name: np.array(value, order="C") for name, value in initial.items()}
        self._arrays = self._initial
        self._new_lock()

    def _new_lock(self) -> None:
        self._turn = threading.Lock()
        _states.add(self)

    def run(self, compute: Callable[[Mapping[str, Array]], dict[str, Array]]) -> dict[str, Array]:
        """Call `compute` on the state. Keep the state that is among its results, and give the others."""
        with self._turn:
            results = compute(self._arrays)
            self._arrays = {name: results.pop(name) for name in self._initial}
        return results

    def reset(self) -> None:
        with self._turn:
            self._arrays = self._initial

    def __getstate__(self) -> tuple[dict[str, Array], dict[str, Array]]:
        return self._initial, self._arrays

    def __setstate__(self, saved: tuple[dict[str, Array], dict[str, Array]]) -> None:
        self._initial, self._arrays = saved
        self._new_lock()


def _after_fork() -> None:
    for state in list(_states):
        state._new_lock()


_states: WeakSet[State] = WeakSet()
in_each_child(_after_fork)
