"""Leaves each reduction and resize with one run of axes, so that a kernel sees [outer, those axes, inner]."""

import dataclasses

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.passes.rewriter import Rewriter, rewrite


def adjacent_axes(graph: Graph) -> Graph:
    return rewrite(graph, _gather_axes, _split_into_pairs)


def _gather_axes(layer: Layer, new: Rewriter) -> Tensor | None:
    """Afterwards the axes of a Reduce are adjacent, and there is at least one."""
    reduce = layer.descriptor
    if not isinstance(reduce, layers.Reduce):
        return None
    [x], axes = layer.inputs, sorted(reduce.axes)
    if not axes:
        return x
    if axes[-1] - axes[0] + 1 == len(axes):
        return None
    kept = [axis for axis in range(x.rank) if axis not in axes]
    last = layers.Reduce(reduce.reduction, tuple(range(len(kept), x.rank)))
    return new.reshape(new.add(last, new.transpose(x, kept + axes)), layer.output.shape)


def _split_into_pairs(layer: Layer, new: Rewriter) -> Tensor | None:
    """Afterwards a Resize changes one axis, or two that are adjacent."""
    resize = layer.descriptor
    if not isinstance(resize, layers.Resize):
        return None
    [x] = layer.inputs
    changed = resize.changed_axes(x.shape)
    while changed:
        pair = [axis for axis in changed if axis <= changed[0] + 1]
        shape = tuple(resize.shape[axis] if axis in pair else size for axis, size in enumerate(x.shape))
        scales = resize.scales and tuple(scale if axis in pair else 1.0 for axis, scale in enumerate(resize.scales))
        x, changed = new.add(dataclasses.replace(resize, shape=shape, scales=scales), x), changed[len(pair) :]
    return x
