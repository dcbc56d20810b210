"""What a contestant costs a new process, in time and in memory. Only a new process can tell."""

import multiprocessing
import re
import signal
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ferrule.cli.contestants import Run


class ColdStart(NamedTuple):
    """Bytes are those beyond what Python, numpy and the inputs take. Only Linux reports them."""

    start_seconds: float  # To import the runtime, load the model and run it once.
    resident_bytes: int | None
    peak_bytes: int | None


def cold_start(start: Callable[[], Run]) -> ColdStart:
    context, quietly = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_DFL)
    with ProcessPoolExecutor(1, context, signal.signal, quietly) as child:
        return child.submit(_measure, start).result()


def _measure(start: Callable[[], Run]) -> ColdStart:
    before, began = _status("VmRSS"), time.perf_counter()
    run = start()
    run()
    seconds = time.perf_counter() - began
    if not before:
        return ColdStart(seconds, None, None)
    return ColdStart(seconds, _status("VmRSS") - before, (_status("VmHWM") or _status("VmRSS")) - before)


def _status(field: str) -> int:
    """getrusage would not do: its peak includes the parent's."""
    path = Path("/proc/self/status")
    found = path.exists() and re.search(rf"{field}:\s+(\d+) kB", path.read_text())
    return int(found[1]) * 1024 if found else 0
