"""From layers to kernel calls. Each module here plans the calls for a family of layers."""

from ferrule_neon.planning import KernelWorkload
from ferrule_neon.workloads import (  # noqa: F401 (they register their planners)
    convolution,
    elementwise,
    mat_mul,
    movement,
    pooling,
    reduction,
    resize,
)

__all__ = ["KernelWorkload"]
