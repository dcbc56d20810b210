"""Gives convolutions the NHWC layout, and keeps tensors in it for as long as possible."""

import dataclasses

from ferrule.graph import Graph, Layer, Shape, Tensor, layers
from ferrule.passes.remove_identities import remove_identities
from ferrule.passes.rewriter import Rewriter, rewrite


def channels_last(graph: Graph) -> Graph:
    """Every convolution ends up NHWC. Other layers follow only if an input already is: NCHW pooling may remain.

    Sequences and volumes, which are reshaped into images and back, keep their channels last too.
    """
    return remove_identities(rewrite(graph, _convert))


def _to_last(rank: int) -> tuple[int, ...]:
    return 0, *range(2, rank), 1


def _to_first(rank: int) -> tuple[int, ...]:
    return 0, rank - 1, *range(1, rank - 1)


def _held_last(tensor: Tensor, new: Rewriter) -> bool:
    """Whether a tensor is the transpose of one whose channels are last."""
    source = new.producer(tensor, layers.Transpose)
    return source is not None and tensor.rank > 2 and source.descriptor.order == _to_first(tensor.rank)


def _keeps_channels(source: Shape, target: Shape) -> bool:
    return min(len(source), len(target)) > 2 and source[:2] == target[:2]


def _last(tensor: Tensor, rank: int, new: Rewriter) -> Tensor:
    """A tensor, broadcast to `rank`, with its channels last."""
    tensor = new.reshape(tensor, (*[1] * (rank - tensor.rank), *tensor.shape))
    moved = tuple(tensor.shape[axis] for axis in _to_last(rank))
    reshaped = new.producer(tensor, layers.Reshape)
    if reshaped and _keeps_channels((source := reshaped.inputs[0]).shape, tensor.shape):
        return new.reshape(new.transpose(source, _to_last(source.rank)), moved)
    return new.transpose(tensor, _to_last(rank))


def _convert(layer: Layer, new: Rewriter) -> Tensor | None:
    descriptor, inputs, rank = layer.descriptor, layer.inputs, layer.output.rank
    if isinstance(descriptor, layers.Transpose):
        return new.transpose(inputs[0], descriptor.order)
    if isinstance(descriptor, layers.Convolution) and descriptor.layout == "NCHW":
        moved = [_last(tensor, 4, new) if tensor.rank == 4 else tensor for tensor in inputs]
        return new.transpose(new.add(dataclasses.replace(descriptor, layout="NHWC"), *moved), _to_first(4))
    if not any(_held_last(tensor, new) for tensor in inputs) or any(tensor.info.per_channel for tensor in inputs):
        return None
    if isinstance(descriptor, layers.Reshape) and _keeps_channels(inputs[0].shape, descriptor.shape):
        shape = [descriptor.shape[axis] for axis in _to_last(rank)]
        return new.transpose(new.reshape(_last(inputs[0], inputs[0].rank, new), shape), _to_first(rank))
    follows = any(tensor.rank == rank and _held_last(tensor, new) for tensor in inputs)
    permuted = descriptor.permuted(_to_last(rank)) if follows else None
    if permuted is None:
        return None
    return new.transpose(new.add(permuted, *(_last(tensor, rank, new) for tensor in inputs)), _to_first(rank))
