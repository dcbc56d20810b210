"""What the kernels run on: the instruction set, the caches and the threads."""

import os
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from ferrule import BackendError
from ferrule.plugin import SHARED_HOST_MEMORY
from ferrule_neon._native import ffi, lib

ISA_VARIABLE = "FERRULE_NEON_ISA"
_USUAL_CACHE_BYTES = {1: 32 << 10, 2: 512 << 10}
_MOST_PLANS = 512
T = TypeVar("T")


@cache
def kernel_sets() -> dict[str, Any]:
    """The kernel sets that this CPU can run, best first."""
    sets = ffi.new("const struct kernel_set *[4]")
    return {ffi.string(sets[index].name).decode(): sets[index] for index in range(lib.ferrule_kernel_sets(sets))}


def instruction_set() -> str:
    """The name of the best set, or of the one that the environment forces."""
    name = os.environ.get(ISA_VARIABLE) or next(iter(kernel_sets()))
    if name not in kernel_sets():
        raise BackendError(f"{ISA_VARIABLE} is {name!r}, but this CPU runs only {', '.join(kernel_sets())}")
    return name


@cache
def cache_bytes(level: int) -> int:
    """The size of a data cache of the first core, or a usual one where the system does not say."""
    for size in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"):
        kind = [size.with_name(name).read_text().strip() for name in ("level", "type")]
        if kind in ([str(level), "Data"], [str(level), "Unified"]):
            return int(size.read_text().strip().removesuffix("K")) << 10
    return _USUAL_CACHE_BYTES[level]


class Scratch(threading.local):
    """Working memory for the kernels of a run. Each calling thread has its own."""

    nbytes = -1
    pointer: Any

    def at_least(self, nbytes: int) -> Any:
        if nbytes > self.nbytes:
            self.pointer = ffi.from_buffer(SHARED_HOST_MEMORY.allocate(max(nbytes, 1)))
            self.nbytes = nbytes
        return self.pointer


@dataclass(frozen=True)
class Machine:
    """The backend's context for one Session."""

    threads: int
    kernels: Any
    fast: bool = False  # Whether the Session allows narrower arithmetic.
    l1_bytes: int = field(default_factory=lambda: cache_bytes(1))
    l2_bytes: int = field(default_factory=lambda: cache_bytes(2))
    scratch: Scratch = field(default_factory=Scratch)
    signatures: dict[Hashable, object] = field(default_factory=dict)  # One for each set of layers that are alike.
    _plans: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def lanes(self) -> int:
        return int(self.kernels.lanes)

    @cached_property
    def tile_rows(self) -> tuple[int, ...]:
        """The rows of the tallest float tile, by the vectors in each."""
        return 0, self.kernels.floats.tall_rows, *list(self.kernels.tile_rows)[2:]

    @cached_property
    def lean_tiles(self) -> int:
        return int(self.kernels.floats.lean_tiles)

    def remembered(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """`function(*arguments, self)`. Networks repeat their layers' shapes."""
        result: T | None = self._plans.get((function, arguments))
        if result is None:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            result = self._plans[function, arguments] = function(*arguments, self)
        return result

    @cached_property
    def kernel_names(self) -> dict[Any, str]:
        families = self.kernels.general, self.kernels.floats, self.kernels.quantised
        members = {name: getattr(family, name) for family in families for name in dir(family)}
        return {member: name for name, member in members.items() if isinstance(member, ffi.CData)}
