"""Times calls in short blocks that take turns, so that a drift in the machine's speed touches all alike."""

import statistics
import time
from collections.abc import Callable, Mapping

from ferrule.errors import BackendError

BLOCK_SECONDS = 0.05


def wait_until_idle() -> None:
    """Thread pools spin for a while after their work, and would take cores from the next contestant."""
    pause = 0.01
    for _ in range(200):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 10:
            return
    raise BackendError("Some thread of this process never rests, so the times would be unfair")


def seconds_for(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def block(call: Callable[[], object]) -> list[float]:
    wait_until_idle()
    call()  # Wakes the contestant's threads and refills the caches.
    times = []
    end = time.perf_counter() + BLOCK_SECONDS
    while time.perf_counter() < end:
        times.append(seconds_for(call))
    return times


def take_turns(calls: Mapping[str, Callable[[], object]], turn: int) -> dict[str, list[float]]:
    """One block of each call. Each turn starts with a different one."""
    names, first = list(calls), turn % len(calls)
    return {name: block(calls[name]) for name in names[first:] + names[:first]}


def interleaved(calls: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The median seconds of each call."""
    turns = [take_turns(calls, turn) for turn in range(rounds)]
    return {name: statistics.median(seconds for turn in turns for seconds in turn[name]) for name in calls}
