"""Reductions, softmax and normalisation."""

from collections.abc import Sequence

import numpy as np

from ferrule.errors import UnsupportedError
from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Tensor, dims, layers
from ferrule.graph.layers import Addition, Division, Multiplication, Subtraction
from ferrule.graph.layers.reduction import Reduction

_REDUCTIONS: dict[str, Reduction] = {
    "ReduceSum": "sum",
    "ReduceMean": "mean",
    "ReduceMax": "max",
    "ReduceMin": "min",
    "ReduceProd": "product",
}


@operator(*_REDUCTIONS)
def reduce(
    node: Node,
    x: Tensor,
    chosen: Tensor | None = None,
    *,
    axes: Sequence[int] = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    axes = node.axes(chosen or axes, x.rank)
    if not axes and noop_with_empty_axes:
        return x
    axes = sorted(set(axes)) or range(x.rank)
    y = node.add(layers.Reduce(_REDUCTIONS[node.op_type], tuple(axes)), x)
    return y if keepdims else node.reshape(y, (size for axis, size in enumerate(x.shape) if axis not in axes))


@operator("Softmax")
def softmax(node: Node, x: Tensor, *, axis: int | None = None) -> Tensor:
    if node.opset >= 13:
        return node.add(layers.Softmax(node.axis(-1 if axis is None else axis, x.rank)), x)
    axis = node.axis(1 if axis is None else axis, x.rank)  # Older opsets flatten the axes from this one on.
    rows = node.reshape(x, (*x.shape[:axis], dims.product(x.shape[axis:])))
    return node.reshape(node.add(layers.Softmax(axis), rows), x.shape)


def _deviation(node: Node, variance: Tensor, epsilon: float) -> Tensor:
    return node.add(layers.Activation("sqrt"), node.add(Addition(), variance, node.constant(epsilon, variance.dtype)))


def _per_channel(node: Node, values: Tensor, x: Tensor) -> Tensor:
    """Parameters shaped to broadcast from axis 1 of x."""
    return node.reshape(node.cast(values, x.dtype), (*values.shape, *[1] * (x.rank - 1 - values.rank)))


@operator("BatchNormalization")
def batch_normalization(
    node: Node, x: Tensor, *statistics: Tensor, epsilon: float = 1e-5, training_mode: int = 0, **training: object
) -> Tensor:
    if training_mode:
        raise UnsupportedError("training mode is not supported")
    scale, bias, mean, variance = (node.cast(t, np.promote_types(x.dtype, np.float32)) for t in statistics)
    factor = node.add(Division(), scale, _deviation(node, variance, epsilon))
    offset = node.add(Subtraction(), bias, node.add(Multiplication(), mean, factor))
    scaled = node.add(Multiplication(), x, _per_channel(node, factor, x))
    return node.add(Addition(), scaled, _per_channel(node, offset, x))


def _standardised(node: Node, x: Tensor, first_axis: int, epsilon: float) -> Tensor:
    mean = layers.Reduce("mean", tuple(range(first_axis, x.rank)))
    wide = node.cast(x, np.promote_types(x.dtype, np.float32))
    centred = node.add(Subtraction(), wide, node.add(mean, wide))
    variance = node.add(mean, node.add(Multiplication(), centred, centred))
    return node.cast(node.add(Division(), centred, _deviation(node, variance, epsilon)), x.dtype)


@operator("InstanceNormalization")
def instance_normalization(node: Node, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    scaled = node.add(Multiplication(), _standardised(node, x, 2, epsilon), _per_channel(node, scale, x))
    return node.add(Addition(), scaled, _per_channel(node, bias, x))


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
) -> Tensor:
    scaled = node.add(Multiplication(), _standardised(node, x, node.axis(axis, x.rank), epsilon), scale)
    return node.add(Addition(), scaled, bias) if bias else scaled
