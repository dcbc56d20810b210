"""A pointwise convolution mixes channels and a resize mixes pixels, so the convolution can have the smaller image."""

import dataclasses

from ferrule.graph import Graph, Layer, Tensor, dims, layers
from ferrule.passes.rewriter import Rewriter, rewrite


def convolve_before_enlarging(graph: Graph) -> Graph:
    """Call it after `channels_last`."""
    return (
        rewrite(graph, _swap) if any(isinstance(layer.descriptor, layers.Resize) for layer in graph.layers) else graph
    )


def _swap(layer: Layer, new: Rewriter) -> Tensor | None:
    convolution = layer.descriptor
    if type(convolution) is not layers.Convolution2d or layer.output.dtype.kind != "f":
        return None
    enlarged, weights, *bias = layer.inputs
    resize = new.private_producer(enlarged, layers.Resize)
    if not resize or (weights.shape[1:3], convolution.strides, convolution.pads) != ((1, 1), (1, 1), ((0, 0), (0, 0))):
        return None
    [x] = resize.inputs
    doubles = all(dims.non_negative(enlarged.shape[axis] - 2 * x.shape[axis]) for axis in (1, 2))
    if not doubles or resize.descriptor.changed_axes(x.shape) != [1, 2]:
        return None
    small = new.add(dataclasses.replace(convolution, activation=None), x, weights, *bias)
    large = new.add(dataclasses.replace(resize.descriptor, shape=layer.output.shape), small, name=resize.name)
    return new.add(convolution.activation, large) if convolution.activation else large
