"""From layers to kernel calls. Each module here plans the calls for a family of layers."""

from ferrule_neon.planning import KernelWorkload
from ferrule_neon.workloads import (  # noqa: F401 (they register their planners)
    accumulation,
    elementwise,
    indexing,
    movement,
    ordering,
    pooling,
    reduction,
    resize,
    sequences,
)

__all__ = ["KernelWorkload"]
