"""Layers that only move elements, as strided copies."""

import math

from ferrule.graph import layers
from ferrule.plugin.regions import Region, regions
from ferrule_neon import parameters
from ferrule_neon._native import ffi
from ferrule_neon.planning import Bound, planner
from ferrule_neon.sizing import even_block
from ferrule_neon.steps import Call

_BLOCK_BYTES = 16384
_TRANSPOSE_SIDE = 64
_LONG_SIDE = 512


@planner
def movement(layer: layers.Movement, bound: Bound) -> list[Call]:
    shapes = [handle.shape for handle in bound.inputs]
    return [_copy(region, bound) for region in regions(layer, shapes, bound.output.shape)]


def whole_copy(bound: Bound) -> Call:
    """From the first input to the output."""
    return _copy(Region(0, (bound.output.size,), 0, (1,), 0, (1,)), bound)


def _copy(region: Region, bound: Bound) -> Call:
    element = size = bound.output.dtype.itemsize
    pairs = zip(region.shape, region.target_strides, region.source_strides, strict=True)
    axes = [(1, 0, 0)] * 2 + [(count, target * size, source * size) for count, target, source in pairs]
    if axes[-1][1:] == (size, size) and axes[-1][0] * size in (2, 4, 8):  # A short run moves as one element.
        element *= axes.pop()[0]
    contiguous = [axis for axis in axes[:-1] if axis[2] == element]
    transposes = bool(contiguous) and axes[-1][2] != element
    if transposes:  # The rows of a block then run along the source, and its columns along the target.
        axes.remove(contiguous[-1])
        axes.insert(-1, contiguous[-1])
    shape, *strides = zip(*axes[min(2, len(axes) - 2) :], strict=True)
    elements = _BLOCK_BYTES // element
    if transposes:
        rows, columns = _transposed_block(shape[-2], shape[-1], strides[1][-1] > strides[0][-2], elements, bound)
        grid, units = parameters.grid(shape, strides, rows, columns)
    else:
        grid, units = parameters.flat_grid(shape, strides, elements)
    fields = grid, element, region.target_offset * size, region.source_offset * size
    tensors, work = [bound.output, bound.inputs[region.source]], 4 * bound.vectors(math.prod(shape))
    return Call(bound.machine.kernels.general.copy, ffi.new("struct copy *", fields), tensors, units, work)


def _transposed_block(rows: int, columns: int, along_source: bool, elements: int, bound: Bound) -> tuple[int, int]:
    """Blocks are long on the side whose runs lie far apart."""
    long, short = (rows, columns) if along_source else (columns, rows)
    short = even_block(short, _TRANSPOSE_SIDE, bound.machine.lanes)
    long = even_block(long, max(_LONG_SIDE, elements // min(short, rows, columns)), bound.machine.lanes)
    return (long, short) if along_source else (short, long)
