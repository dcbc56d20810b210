"""Softmax and normalisation."""

import numpy as np

from ferrule.errors import UnsupportedError
from ferrule.formats.lowering import reduction
from ferrule.formats.onnx.node import OPERATORS, Node, operator
from ferrule.formats.onnx.reduction import reduced
from ferrule.graph import Tensor, dims, layers
from ferrule.graph.layers import Addition, Division, Multiplication, Subtraction


@operator("Softmax", "LogSoftmax", "Hardmax")
def softmax(node: Node, x: Tensor, *, axis: int | None = None) -> Tensor:
    def along(y: Tensor, axis: int) -> Tensor:
        if node.op_type == "Hardmax":
            best = reduction.arg_reduce(node, "max", y, axis)
            return node.cast(node.compare(node.iota(y.shape[axis], axis, y.rank), "equal", best), y.dtype)
        return node.add(layers.Softmax(axis), y) if node.op_type == "Softmax" else reduction.log_softmax(node, y, axis)

    if node.opset >= 13:
        return along(x, node.axis(-1 if axis is None else axis, x.rank))
    axis = node.axis(1 if axis is None else axis, x.rank)  # Older opsets flatten the axes from this one on.
    rows = node.reshape(x, (*x.shape[:axis], dims.product(x.shape[axis:])))
    return node.reshape(along(rows, axis), x.shape)


def _deviation(node: Node, variance: Tensor, epsilon: float) -> Tensor:
    return node.add(layers.Activation("sqrt"), node.add(Addition(), variance, node.constant(epsilon, variance.dtype)))


def _per_channel(node: Node, values: Tensor, x: Tensor) -> Tensor:
    """Parameters shaped to broadcast from axis 1 of x."""
    return node.reshape(node.cast(values, x.dtype), (*values.shape, *[1] * (x.rank - 1 - values.rank)))


def _scaled_and_shifted(node: Node, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    scaled = node.add(Multiplication(), x, _per_channel(node, scale, x))
    return node.add(Addition(), scaled, _per_channel(node, bias, x))


@operator("BatchNormalization")
def batch_normalization(
    node: Node, x: Tensor, *statistics: Tensor, epsilon: float = 1e-5, training_mode: int = 0, **training: object
) -> Tensor:
    if training_mode:
        raise UnsupportedError("training mode is not supported")
    scale, bias, mean, variance = (node.cast(t, np.promote_types(x.dtype, np.float32)) for t in statistics)
    factor = node.add(Division(), scale, _deviation(node, variance, epsilon))
    offset = node.add(Subtraction(), bias, node.add(Multiplication(), mean, factor))
    return _scaled_and_shifted(node, x, factor, offset)


@operator("InstanceNormalization")
def instance_normalization(node: Node, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return _scaled_and_shifted(node, reduction.standardised(node, x, 2, epsilon)[0], scale, bias)


@operator("GroupNormalization")
def group_normalization(
    node: Node, x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    """Before opset 21, the scale and bias are for each group instead of each channel."""
    groups = node.reshape(x, (x.shape[0], num_groups, x.shape[1] // num_groups * dims.product(x.shape[2:])))
    y = node.reshape(reduction.standardised(node, groups, 2, epsilon)[0], x.shape if node.opset >= 21 else groups.shape)
    return node.reshape(_scaled_and_shifted(node, y, scale, bias), x.shape)


@operator("LayerNormalization")
def layer_normalization(
    node: Node,
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Tensor]:
    y, mean, deviation = reduction.standardised(node, x, axis, epsilon)
    y = node.times(y, scale)
    return [node.plus(y, bias) if bias else y, *(node.cast(t, np.float32) for t in (mean, node.over(1, deviation)))]


@operator("LpNormalization")
def lp_normalization(node: Node, x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    norm = reduced(node, {1: "ReduceL1", 2: "ReduceL2"}[p], x, [node.axis(axis, x.rank)])
    smallest = node.constant(np.finfo(x.dtype).smallest_normal, x.dtype)  # Zeros stay zeros.
    return node.add(Division(), x, node.add(layers.Maximum(), norm, smallest))


OPERATORS.update(LRN=reduction.lrn)
