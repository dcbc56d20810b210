"""Gives convolutions the NHWC layout, and keeps tensors in it for as long as possible."""

import dataclasses

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.graph.layers.image import TO_NCHW, TO_NHWC
from ferrule.passes.remove_identities import remove_identities
from ferrule.passes.rewriter import Rewriter, rewrite


def channels_last(graph: Graph) -> Graph:
    """Every convolution ends up NHWC. Other layers follow only if an input already is: NCHW pooling may remain."""
    return remove_identities(rewrite(graph, _convert))


def _convert(layer: Layer, new: Rewriter) -> Tensor | None:
    descriptor, inputs = layer.descriptor, list(layer.inputs)
    if isinstance(descriptor, layers.Transpose):
        return new.transpose(inputs[0], descriptor.order)
    if isinstance(descriptor, layers.Convolution) and descriptor.layout == "NCHW":
        inputs = [new.transpose(tensor, TO_NHWC) if tensor.rank == 4 else tensor for tensor in inputs]
        return new.transpose(new.add(dataclasses.replace(descriptor, layout="NHWC"), *inputs), TO_NCHW)
    sources = [new.producer(tensor, layers.Transpose) for tensor in inputs]
    if not any(source and source.descriptor.order == TO_NCHW for source in sources) or layer.output.rank != 4:
        return None
    permuted = descriptor.permuted(TO_NHWC)
    if permuted is None or any(tensor.info.per_channel for tensor in inputs):
        return None
    inputs = [new.transpose(new.reshape(t, (1, 1, 1, 1, *t.shape)[-4:]), TO_NHWC) for t in inputs]
    return new.transpose(new.add(permuted, *inputs), TO_NCHW)
