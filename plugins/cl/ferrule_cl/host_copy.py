"""memcpy on several cores. The bus to a GPU is several times faster than one core copies."""

import contextlib
import threading
from queue import Empty, SimpleQueue

from ferrule.graph import Array

BYTES_PER_THREAD = 1 << 20  # Less than this is copied sooner than a thread wakes.
MOST_THREADS = 8

# Plain queues, since an executor's futures cost as much as the copies that they would speed up.
_jobs: SimpleQueue[tuple[Array, Array, SimpleQueue[None]]] = SimpleQueue()
_helpers: list[threading.Thread] = []


def copy_bytes(target: Array, source: Array, threads: int) -> None:
    """The caller takes jobs too, so it never waits for a helper that is slow to wake."""
    threads = min(threads, MOST_THREADS, source.size // BYTES_PER_THREAD)
    if threads < 2:
        target[:] = source
        return
    while len(_helpers) < threads - 1:
        helper = threading.Thread(target=_help, name="ferrule-cl copy", daemon=True)
        helper.start()
        _helpers.append(helper)
    share = -(-source.size // threads)
    starts, done = range(share, source.size, share), SimpleQueue[None]()
    for start in starts:
        _jobs.put((target[start : start + share], source[start : start + share], done))
    target[:share] = source[:share]
    with contextlib.suppress(Empty):
        while True:
            _do(*_jobs.get_nowait())
    for _ in starts:
        done.get()


def _help() -> None:
    while True:
        _do(*_jobs.get())


def _do(target: Array, source: Array, done: SimpleQueue[None]) -> None:
    try:
        target[:] = source
    finally:
        done.put(None)
