"""How work-groups share out the lines of a tensor of shape [outer, size, inner]. See lines.cl."""

from typing import NamedTuple

from ferrule_cl.arguments import divisor, ints
from ferrule_cl.device import Kernel, power_of_two_above
from ferrule_cl.plans import LocalMemory
from ferrule_cl.workloads.base import ceil_divide

SHORTEST_SHARE = 4  # Elements for one work item.
_ADJACENT_LINES = 8  # Of a work-group, so that its reads fill whole memory transactions.
_WIDEST_VALUE = 16  # Bytes.


class Lines(NamedTuple):
    groups: int
    sharers: int
    arguments: tuple[LocalMemory, bytes]

    @classmethod
    def of(cls, kernel: Kernel, outer: int, size: int, inner: int, shortest_share: int = SHORTEST_SHARE) -> "Lines":
        most = max(kernel.group_size // min(power_of_two_above(inner), _ADJACENT_LINES), 1)
        return cls.shared_by(min(power_of_two_above(size // shortest_share), most), kernel, outer, size, inner)

    @classmethod
    def shared_by(cls, sharers: int, kernel: Kernel, outer: int, size: int, inner: int) -> "Lines":
        in_group, count = kernel.group_size // sharers, outer * inner
        lines = ints(count, size) + divisor(inner) + ints(sharers, 1 if inner == 1 else in_group)
        return cls(ceil_divide(count, in_group), sharers, (LocalMemory(kernel.group_size * _WIDEST_VALUE), lines))
