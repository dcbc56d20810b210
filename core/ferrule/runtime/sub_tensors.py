"""Carries out slices and concatenations by where their tensors lie, if their parts are contiguous and aligned."""

import itertools
from collections.abc import Sequence

from ferrule.graph import Dim, TensorInfo, dims, layers
from ferrule.runtime.schedule import Buffer, Slot


def _aligned(offset: Dim, buffer: Buffer) -> bool:
    unit = buffer.memory.sub_tensor_alignment
    return unit is not None and offset % unit == 0


def slice_in_place(layer: layers.Slice, source: Slot, result: TensorInfo) -> Slot | None:
    """The part of `source` that a slice takes, if that is one run of elements."""
    shape = source.info.shape
    last_cut = max((axis for axis, size in enumerate(shape) if size != layer.shape[axis]), default=0)
    if set(layer.steps) - {1} or set(layer.shape[:last_cut]) - {1} or set(layer.starts[last_cut + 1 :]) - {0}:
        return None
    offset = (
        sum(start * dims.product(shape[axis + 1 :]) for axis, start in enumerate(layer.starts)) * result.dtype.itemsize
    )
    return Slot(source.buffer, result, source.offset + offset) if _aligned(offset, source.buffer) else None


def concat_in_place(layer: layers.Concat, parts: Sequence[Slot], whole: Buffer) -> bool:
    """Move the parts' buffers into `whole`, so that whatever makes them writes them there."""
    sizes = [part.info.size * part.info.dtype.itemsize for part in parts]
    offsets = list(itertools.accumulate(sizes[:-1], initial=0))
    free = all(part.is_whole and not (part.buffer.callers or part.buffer.constant) for part in parts)
    distinct = len({part.buffer for part in parts}) == len(parts)
    contiguous = set(whole.info.shape[: layer.axis]) <= {1}
    if not (free and distinct and contiguous and all(_aligned(offset, whole) for offset in offsets)):
        return False
    for part, offset in zip(parts, offsets, strict=True):
        part.buffer.inside = Slot(whole, part.info, offset)
        whole.first = min(whole.first, part.buffer.first)
    return True
