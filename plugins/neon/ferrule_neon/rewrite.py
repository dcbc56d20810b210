"""Turns a subgraph into the layers that have kernels."""

import dataclasses
from functools import partial

from ferrule.graph import Graph, Layer, Tensor, dims, layers
from ferrule.graph.layers.image import TO_NCHW, TO_NHWC
from ferrule.passes import Rewriter, lower, rewrite
from ferrule_neon.machine import Machine
from ferrule_neon.packed import QuantisedAddition
from ferrule_neon.packing import pack_weights


def rewrite_subgraph(graph: Graph, machine: Machine) -> Graph:
    graph = lower(rewrite(graph, partial(_pool_channels_last, machine.lanes)))
    return pack_weights(rewrite(graph, _fuse_quantised_addition, partial(_separate_activation, machine.lanes)), machine)


def _pool_channels_last(lanes: int, layer: Layer, new: Rewriter) -> Tensor | None:
    """The integer kernel's lanes are channels. So are the float kernel's, best, where rows would not fill them."""
    pooling = layer.descriptor
    if not isinstance(pooling, layers.Pooling2d) or pooling.layout == "NHWC":
        return None
    _, channels, _, width = layer.output.shape
    narrow = pooling.kernel and isinstance(width, int) and width < lanes and dims.non_negative(channels - lanes)
    if layer.output.dtype.kind == "f" and not narrow:
        return None
    pooled = new.add(dataclasses.replace(pooling, layout="NHWC"), new.transpose(layer.inputs[0], TO_NHWC))
    return new.transpose(pooled, TO_NCHW)


def _separate_activation(lanes: int, layer: Layer, new: Rewriter) -> Tensor | None:
    """With very few filters most lanes are idle, so a costly function is cheaper in a pass of its own."""
    fused = layer.descriptor
    if not isinstance(fused, layers.FusedConvolution2d) or not fused.activation or fused.activation.bounds:
        return None
    if (fused.scale, fused.shift) != (1, 0) or dims.fixed(layer.inputs[1].shape)[0] > lanes // 2:
        return None
    return new.add(fused.activation, new.add(dataclasses.replace(fused, activation=None), *layer.inputs))


def _fuse_quantised_addition(layer: Layer, new: Rewriter) -> Tensor | None:
    addition = isinstance(layer.descriptor, layers.Quantize) and new.private_producer(layer.inputs[0], layers.Addition)
    if not addition or ((activation := addition.descriptor.activation) and not activation.bounds):
        return None
    stored = [source.inputs[0] for real in addition.inputs if (source := new.producer(real, layers.Dequantize))]
    return new.add(QuantisedAddition(layer.output.info, activation), *stored) if len(stored) == 2 else None
