"""The layers that `fuse_normalisation` and `fuse_attention` make, in numpy."""

import numpy as np

from ferrule.graph import Array, TensorInfo, layers
from ferrule.reference.dispatch import Operand, compute, implements


@implements
def layer_normalisation(layer: layers.LayerNormalisation, output: TensorInfo, x: Operand, *others: Operand) -> Array:
    length = x.data.shape[-1]
    values = x.data - x.data.sum(-1, np.float64, keepdims=True) / length if layer.centred else x.data
    values = values / np.sqrt(np.square(values).sum(-1, keepdims=True) / length + layer.epsilon)
    for operation, operand in zip((np.multiply, np.add), others, strict=False):
        values = operation(values, operand.data)
    return np.asarray(values)


@implements
def attention(layer: layers.Attention, output: TensorInfo, *inputs: Operand) -> Array:
    queries, keys, values, *mask = (operand.data for operand in inputs)
    scores = queries @ keys * layer.scale + sum(mask)
    return np.asarray(compute(layers.Softmax(scores.ndim - 1), output, Operand(scores, output)) @ values)
