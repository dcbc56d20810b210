"""The sequence of passes that leaves a backend with the fewest kernels to write."""

import numpy as np

from ferrule.graph import Graph, Layer, Tensor, dims, layers
from ferrule.passes.adjacent_axes import adjacent_axes
from ferrule.passes.channels_last import channels_last
from ferrule.passes.convolve_before_enlarging import convolve_before_enlarging
from ferrule.passes.fold_affine import fold_affine
from ferrule.passes.fuse_epilogues import fuse_epilogues
from ferrule.passes.remove_identities import remove_identities
from ferrule.passes.rewriter import Rewriter, rewrite
from ferrule.passes.split_transposed import split_transposed
from ferrule.passes.widen_half import widen_half


def lower(graph: Graph) -> Graph:
    """Afterwards:

    - float16 appears only in Cast and movement layers;
    - every weighted layer is an NHWC convolution with a bias: a FusedConvolution2d, or a quantised Convolution2d;
    - global max and average pooling of floats is a Reduce;
    - a Reduce's axes are adjacent, and a Resize changes at most two adjacent ones.
    """
    graph = convolve_before_enlarging(channels_last(fold_affine(widen_half(graph))))
    graph = split_transposed(fuse_epilogues(rewrite(graph, _use_general_layers)))
    return remove_identities(adjacent_axes(fuse_epilogues(graph)))


def _use_general_layers(layer: Layer, new: Rewriter) -> Tensor | None:
    match layer.descriptor:
        case layers.FullyConnected() if 0 in layer.inputs[0].shape[:-1]:  # No image is that small.
            nothing = new.constant(np.zeros((), layer.output.dtype), layer.output.info.quantisation)
            return new.add(layers.Broadcast(layer.output.shape), nothing)
        case layers.FullyConnected(activation=activation, quantisation=quantisation):
            x, weights, bias = new.with_bias(layer.inputs)
            pixels = new.reshape(x, (1, 1, dims.product(x.shape[:-1]), x.shape[-1]))
            filters = new.reshape(weights, (weights.shape[0], 1, 1, weights.shape[1]))
            pointwise = layers.Convolution2d(layout="NHWC", activation=activation, quantisation=quantisation)
            return new.reshape(new.add(pointwise, pixels, filters, bias), layer.output.shape)
        case layers.Convolution2d() if len(layer.inputs) == 2:
            return new.add(layer.descriptor, *new.with_bias(layer.inputs))
        case layers.Pooling2d("max" | "average" as mode, None) as pooling if layer.output.dtype.kind == "f":
            axes = pooling.nhwc(range(4))[1:3]
            return new.add(layers.Reduce("max" if mode == "max" else "mean", axes), *layer.inputs)
    return None
