"""Movement layers, as strided copies."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

from ferrule.graph import Layer, layers
from ferrule.plugin.regions import Region, coalesce, regions
from ferrule_cl.arguments import MOST_AXES, axes, ints
from ferrule_cl.device import Device, Kernel
from ferrule_cl.plans import Operand, Plan
from ferrule_cl.workloads.base import KernelWorkload, ceil_divide

WIDTHS = 1, 2, 4, 8, 16  # Bytes in the elements that the kernel moves.
_RUN = 8
_NEIGHBOURS = 32  # Work items that should write adjacent elements.


def copy_kernel(device: Device) -> Kernel:
    return device.kernel("copy", RUN=_RUN)


class Movement(KernelWorkload[layers.Movement]):
    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        self._kernel = copy_kernel(device)

    def launches(self, layer: layers.Movement, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        for region in regions(layer, [handle.shape for handle in inputs], output.shape):
            wide, width = _widened(region, output.dtype.itemsize)
            for part in _within_rank(wide):
                yield self._copy(part, width, inputs[region.source], output)

    def _copy(self, region: Region, width: int, source: Operand, target: Operand) -> Plan:
        shape, reads, writes = map(list, (region.shape, region.source_strides, region.target_strides))
        positions, run = [0] * len(shape), (1, 0, 0)
        if (axis := _run_axis(region)) is not None:
            run = shape[axis], reads[axis], writes[axis]
            shape[axis], positions[axis] = ceil_divide(shape[axis], _RUN), _RUN
            reads[axis], writes[axis] = (steps[axis] * _RUN if shape[axis] > 1 else 0 for steps in (reads, writes))
        items = math.prod(shape)
        copy = ints(items, width, region.source_offset, region.target_offset, *run)
        return self._kernel.over_items(items, [source, target, copy, axes(shape, reads, writes, positions)])


def _widened(region: Region, width: int) -> tuple[Region, int]:
    """The same copy in the widest elements that stay aligned, and their width."""
    (*outer, row), (*reads, read), (*writes, write) = region.shape, region.source_strides, region.target_strides
    factor = math.gcd(WIDTHS[-1] // width, row, region.source_offset, region.target_offset, *reads, *writes)
    if (read, write) != (1, 1) or factor == 1:
        return region, width
    strides = [(*(step // factor for step in steps), 1) for steps in (reads, writes)]
    shape, (source, target) = coalesce((*outer, row // factor), *strides)
    wide = Region(region.source, shape, region.source_offset // factor, source, region.target_offset // factor, target)
    return wide, width * factor


def _within_rank(region: Region) -> Iterator[Region]:
    """Outer axes beyond those that the kernel walks become separate copies."""
    if len(region.shape) <= MOST_AXES:
        yield region
        return
    for index in range(region.shape[0]):
        yield from _within_rank(
            dataclasses.replace(
                region,
                shape=region.shape[1:],
                source_offset=region.source_offset + index * region.source_strides[0],
                source_strides=region.source_strides[1:],
                target_offset=region.target_offset + index * region.target_strides[0],
                target_strides=region.target_strides[1:],
            )
        )


def _run_axis(region: Region) -> int | None:
    """The axis along which reads are closest, of those that leave the innermost writes to neighbouring work items."""
    shape = region.shape
    outer = [axis for axis in range(len(shape)) if shape[axis] > 2 and math.prod(shape[axis + 1 :]) >= _NEIGHBOURS]
    return min(outer, key=lambda axis: abs(region.source_strides[axis]), default=None)
