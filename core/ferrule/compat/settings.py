"""What `ferrule exec` tells the programs that it starts, through their environment."""

import os
from typing import Any

from ferrule.errors import InputError
from ferrule.graph import Graph
from ferrule.runtime.session import Session

THREADS_VARIABLE = "FERRULE_DROPIN_THREADS"
PRECISION_VARIABLE = "FERRULE_DROPIN_PRECISION"


def open_session(graph: Graph, threads: int | None) -> Session:
    """`threads` is what the program asked for. The Session reads the choice of backends itself."""
    if threads and hasattr(os, "sched_getaffinity"):  # Programs count the machine's cores, not those they may use.
        threads = min(threads, len(os.sched_getaffinity(0)))
    forced = os.environ.get(THREADS_VARIABLE)
    if forced and not forced.isdecimal():
        raise InputError(f"{THREADS_VARIABLE} must be a positive integer, not {forced!r}")
    precision: Any = os.environ.get(PRECISION_VARIABLE) or "exact"
    return Session(graph, threads=int(forced) if forced else threads, precision=precision)
