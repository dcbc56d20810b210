"""Drops layers that change nothing, and merges runs of reshapes or of transposes."""

from collections.abc import Sequence

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.passes.regrouping import regroup
from ferrule.passes.rewriter import Rewriter, rewrite, scalar


def remove_identities(graph: Graph) -> Graph:
    return rewrite(graph, _remove_identity)


def _remove_identity(layer: Layer, new: Rewriter) -> Tensor | None:
    match layer.descriptor, layer.inputs:
        case layers.Reshape(shape), [x]:
            return new.reshape(x, shape)
        case layers.Reinterpret(quantisation), [x]:
            return new.reinterpret(x, quantisation)
        case layers.Transpose(order), [x]:
            return new.reshape(_transposed(x, order, new), layer.output.shape)
        case (layers.Cast() | layers.Broadcast() | layers.Concat() | layers.Pad() | layers.DepthToSpace(), [x, *_]):
            return x if x.info == layer.output.info else None
        case layers.Slice(starts, shape, steps), [x] if shape == x.shape and set(starts) <= {0} and set(steps) <= {1}:
            return x
        case layers.Multiplication(activation=None), [x, y] if x.info == layer.output.info and not x.info.quantisation:
            return x if scalar(y) == 1 else None
        case layers.Addition(activation=None), [x, y] if x.info == layer.output.info and x.dtype.kind in "iu":
            return x if scalar(y) == 0 else None
        case layers.Resize() as resize, [x] if not resize.changed_axes(x.shape):
            return x
    return None


def _transposed(x: Tensor, order: Sequence[int], new: Rewriter) -> Tensor:
    """The elements in the order that the transpose gives them, in any shape."""
    reshape = new.private_producer(x, layers.Reshape)
    first = new.private_producer(reshape.inputs[0], layers.Transpose) if reshape else None
    if reshape and first and (merged := regroup(first.descriptor.order, reshape.inputs[0].shape, x.shape, order)):
        x, order = new.reshape(first.inputs[0], merged.shape), merged.order
    moved = [axis for axis in order if x.shape[axis] != 1]
    return x if moved == sorted(moved) else new.transpose(x, order)
