"""Recognises layer normalisation and its root-mean-square form in the arithmetic that they are lowered to."""

from typing import NamedTuple

import numpy as np

from ferrule.graph import Graph, Layer, Tensor, dims, layers
from ferrule.passes.rewriter import Rewriter, both_ways, rewrite, scalar


def fuse_normalisation(graph: Graph) -> Graph:
    """Makes LayerNormalisation layers of float32. Call it after `lower`."""
    return rewrite(graph, _fuse)


class _Spread(NamedTuple):
    """sqrt(mean(x * x) + epsilon), over the axes from `axis` on."""

    x: Tensor
    axis: int
    epsilon: float


def _fuse(layer: Layer, new: Rewriter) -> Tensor | None:
    descriptor = layer.descriptor
    if not isinstance(descriptor, layers.Arithmetic) or layer.output.dtype != np.float32:
        return None
    result = _normalise(layer, new) or _scale_or_shift(layer, new)
    return new.add(descriptor.activation, result) if result and descriptor.activation else result


def _normalise(layer: Layer, new: Rewriter) -> Tensor | None:
    """Matches x / spread and x * (1 / spread)."""
    quotients = [layer.inputs] if isinstance(layer.descriptor, layers.Division) else []
    for x, factor in both_ways(layer.inputs) if isinstance(layer.descriptor, layers.Multiplication) else []:
        inverse = new.producer(factor, layers.Division)
        if inverse and not inverse.descriptor.activation and scalar(inverse.inputs[0]) == 1:
            quotients.append((x, inverse.inputs[1]))
    for x, divisor in quotients:
        spread = _spread(divisor, new)
        if spread and spread.x is x and x.shape == layer.output.shape:
            uncentred = _uncentred(x, spread.axis, new)
            rows = new.reshape(uncentred or x, (*x.shape[: spread.axis], dims.product(x.shape[spread.axis :])))
            return new.reshape(new.add(layers.LayerNormalisation(spread.epsilon, bool(uncentred)), rows), x.shape)
    return None


def _spread(tensor: Tensor, new: Rewriter) -> _Spread | None:
    addition = new.producer(tensor, layers.Addition)
    if not addition or addition.descriptor.activation != layers.Activation("sqrt"):
        return None
    for variance, constant in both_ways(addition.inputs):
        epsilon, (squares, axis) = scalar(constant), _mean(variance, new)
        product = squares and new.producer(squares, layers.Multiplication)
        if epsilon is not None and product and not product.descriptor.activation and len(set(product.inputs)) == 1:
            return _Spread(product.inputs[0], axis, epsilon)
    return None


def _mean(tensor: Tensor, new: Rewriter) -> tuple[Tensor | None, int]:
    """What `tensor` is the mean of, if that is over its last axes, and the first of those."""
    mean = new.producer(tensor, layers.Reduce)
    if not mean or mean.descriptor.reduction != "mean" or not mean.descriptor.axes:
        return None, 0
    first = min(mean.descriptor.axes)
    return mean.inputs[0] if len(mean.descriptor.axes) == tensor.rank - first else None, first


def _uncentred(centred: Tensor, axis: int, new: Rewriter) -> Tensor | None:
    """The x of x - mean(x)."""
    difference = new.producer(centred, layers.Subtraction)
    if not difference or difference.descriptor.activation:
        return None
    x, mean = difference.inputs
    return x if _mean(mean, new) == (x, axis) else None


def _scale_or_shift(layer: Layer, new: Rewriter) -> Tensor | None:
    """A factor, then an offset, for each position along the normalised axis."""
    taken = {"Multiplication": 1, "Addition": 2}.get(layer.kind)
    for x, operand in both_ways(layer.inputs):
        source = new.private_producer(x, layers.LayerNormalisation)
        along_last = operand.shape[-1:] == x.shape[-1:] and set(operand.shape[:-1]) <= {1}
        if source and len(source.inputs) == taken and along_last and x.shape == layer.output.shape:
            return new.add(source.descriptor, *source.inputs, new.reshape(operand, x.shape[-1:]), name=source.name)
    return None
