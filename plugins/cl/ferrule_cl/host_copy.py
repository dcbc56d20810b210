"""memcpy on several cores. The bus to a GPU is several times faster than one core copies."""

import threading
from collections import deque
from queue import SimpleQueue

from ferrule.graph import Array

BYTES_PER_THREAD = 1 << 20  # Less than this is copied sooner than a thread wakes.
MOST_THREADS = 8


class _Copy:
    """A copy cut into shares, which go to whichever thread asks first."""

    def __init__(self, target: Array, source: Array, count: int) -> None:
        size = -(-source.size // count)
        self._shares = deque((target[at : at + size], source[at : at + size]) for at in range(0, source.size, size))
        self._count = len(self._shares)
        self._done: SimpleQueue[None] = SimpleQueue()

    def take_part(self) -> None:
        while True:
            try:
                target, source = self._shares.popleft()
            except IndexError:
                return
            target[:] = source
            self._done.put(None)

    def wait(self) -> None:
        for _ in range(self._count):
            self._done.get()


# Each helper has a queue of its own. Threads that share one, as an executor's do, wake one after another.
_helpers: list[SimpleQueue[_Copy]] = []


def copy_bytes(target: Array, source: Array, threads: int) -> None:
    """The caller takes shares too, so it never waits for a helper that is slow to wake."""
    threads = min(threads, MOST_THREADS, source.size // BYTES_PER_THREAD)
    if threads < 2:
        target[:] = source
        return
    while len(_helpers) < threads - 1:
        requests: SimpleQueue[_Copy] = SimpleQueue()
        threading.Thread(target=_help, args=(requests,), name="ferrule-cl copy", daemon=True).start()
        _helpers.append(requests)
    copy = _Copy(target, source, threads)
    for helper in _helpers[: threads - 1]:
        helper.put(copy)
    copy.take_part()
    copy.wait()


def _help(requests: SimpleQueue[_Copy]) -> None:
    while True:
        requests.get().take_part()
