"""Folds constant factors and offsets, batch normalisation among them, into the weights of the layer before."""

from typing import NamedTuple

import numpy as np

from ferrule.graph import Array, Graph, Layer, Tensor, layers
from ferrule.passes.rewriter import Rewriter, rewrite


class Affine(NamedTuple):
    """x * factor + offset, where the last two have one shape."""

    x: Tensor
    factor: Array
    offset: Array


def as_affine(layer: Layer) -> Affine | None:
    """A float32 arithmetic layer with one finite, constant operand that does not enlarge the other."""
    descriptor = layer.descriptor
    if not isinstance(descriptor, layers.Arithmetic) or descriptor.activation or layer.output.dtype != np.float32:
        return None
    flipped = layer.inputs[0].is_constant
    x, constant = reversed(layer.inputs) if flipped else layer.inputs
    if constant.value is None or x.shape != layer.output.shape:
        return None
    value, one, zero = constant.value, np.ones_like(constant.value), np.zeros_like(constant.value)
    match descriptor:
        case layers.Multiplication():
            result = Affine(x, value, zero)
        case layers.Addition():
            result = Affine(x, one, value)
        case layers.Subtraction():
            result = Affine(x, -one, value) if flipped else Affine(x, one, -value)
        case layers.Division() if not flipped and (np.abs(value) >= np.finfo(np.float32).tiny).all():
            result = Affine(x, 1 / value, zero)
        case _:
            return None
    return result if np.isfinite(value).all() else None


def fold_affine(graph: Graph) -> Graph:
    return rewrite(graph, _fold)


def _fold(layer: Layer, new: Rewriter) -> Tensor | None:
    affine = as_affine(layer)
    source = affine and new.private_producer(affine.x, layers.Weighted)
    if (
        not affine
        or not source
        or source.descriptor.activation
        or isinstance(source.descriptor, layers.FusedConvolution2d)
    ):
        return None
    x, weights, bias = new.with_bias(source.inputs)
    channels_first = isinstance(source.descriptor, layers.OnImages) and source.descriptor.layout == "NCHW"
    along_channels = (1, 1, 1, *affine.factor.shape)[-3 if channels_first else -1]
    if weights.value is None or bias.value is None or affine.factor.size != along_channels:
        return None
    factor, offset = affine.factor.ravel(), affine.offset.ravel()
    if (factor != 1).any():
        weights = new.constant(weights.value * factor.reshape(-1, *[1] * (weights.rank - 1)))
    return new.add(source.descriptor, x, weights, new.constant(bias.value * factor + offset), name=source.name)
