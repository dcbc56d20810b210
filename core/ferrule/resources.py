"""How many cores and how much memory this process may use."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_MEMBERSHIPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Those of the affinity mask, and no more than a container's quota pays for."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min(cores, _cpu_quota())))


@cache
def _cpu_quota() -> float:
    limits = _limits("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min((quota / period for quota, period in limits), default=math.inf)


@cache
def memory_bytes() -> int:
    """The machine's memory, or a container's share. The system would grant more, and kill the process that used it."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else sys.maxsize
    return min([machine, *(limit for [limit] in _limits("memory", ["memory.max"], ["memory.limit_in_bytes"]))])


def require_memory(nbytes: int) -> None:
    if nbytes > memory_bytes():
        raise MemoryError(f"{nbytes:,} bytes are needed, and this process may use {memory_bytes():,}")


def _limits(controller: str, files: list[str], older_files: list[str]) -> Iterator[list[int]]:
    """The numbers in those files, for the process's control group and each one above it that sets a limit."""
    with suppress(OSError, ValueError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            root, names = (_GROUPS / controller, older_files) if controllers else (_GROUPS, files)
            for folder in (own := Path(group.lstrip("/")), *own.parents):
                with suppress(OSError, ValueError):  # No limit is written as "max", or as -1.
                    numbers = [int(word) for name in names for word in (root / folder / name).read_text().split()]
                    if min(numbers) > 0:
                        yield numbers
