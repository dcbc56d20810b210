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
    "ReduceL1": "sum",
    "ReduceL2": "sum",
    "ReduceSumSquare": "sum",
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
    axes = sorted(set(axes)) or range(0 if noop_with_empty_axes else x.rank)
    return _finish(node, _reduced(node, node.op_type, x, axes), axes, keepdims)


def _reduced(node: Node, op_type: str, x: Tensor, axes: Sequence[int]) -> Tensor:
    y = x
    if op_type == "ReduceL1":
        y = node.add(layers.Activation("abs"), x)
    elif op_type in ("ReduceL2", "ReduceSumSquare"):
        y = _widened(node, x) if x.dtype.kind == "f" or op_type == "ReduceL2" else x
        y = node.add(Multiplication(), y, y)
    y = node.add(layers.Reduce(_REDUCTIONS[op_type], tuple(axes)), y) if axes else y
    return node.cast(node.add(layers.Activation("sqrt"), y) if op_type == "ReduceL2" else y, x.dtype)


def _finish(node: Node, y: Tensor, axes: Sequence[int], keepdims: int) -> Tensor:
    return y if keepdims else node.reshape(y, (size for axis, size in enumerate(y.shape) if axis not in axes))


def _widened(node: Node, x: Tensor) -> Tensor:
    """In a float type that is wide enough for sums of squares."""
    return node.cast(x, np.promote_types(x.dtype, np.float32))


@operator("ArgMax", "ArgMin")
def arg_extreme(node: Node, x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    """The first or last index at which x has its extreme value. NaN counts as that value, as in numpy."""
    axis = node.axis(axis, x.rank)
    count = x.shape[axis]
    extreme = node.add(layers.Reduce("max" if node.op_type == "ArgMax" else "min", (axis,)), x)
    indices = node.reshape(node.add(layers.Iota(count)), (count, *[1] * (x.rank - 1 - axis)))
    never = node.constant(-1 if select_last_index else np.iinfo(np.int64).max, np.int64)
    found = node.add(layers.Select(), node.add(layers.Comparison("equal"), x, extreme), indices, never)
    found = node.add(layers.Select(), node.add(layers.Comparison("equal"), x, x), found, indices)
    index = node.add(layers.Reduce("max" if select_last_index else "min", (axis,)), found)
    return _finish(node, index, [axis], keepdims)


def _log_softmax(node: Node, x: Tensor, axis: int) -> Tensor:
    shifted = node.add(Subtraction(), x, node.add(layers.Reduce("max", (axis,)), x))
    total = node.add(layers.Reduce("sum", (axis,)), node.add(layers.Activation("exp"), _widened(node, shifted)))
    return node.add(Subtraction(), shifted, node.cast(node.add(layers.Activation("log"), total), x.dtype))


@operator("Softmax", "LogSoftmax")
def softmax(node: Node, x: Tensor, *, axis: int | None = None) -> Tensor:
    def along(y: Tensor, axis: int) -> Tensor:
        return node.add(layers.Softmax(axis), y) if node.op_type == "Softmax" else _log_softmax(node, y, axis)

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


def _standardised(node: Node, x: Tensor, first_axis: int, epsilon: float) -> Tensor:
    mean = layers.Reduce("mean", tuple(range(first_axis, x.rank)))
    wide = _widened(node, x)
    centred = node.add(Subtraction(), wide, node.add(mean, wide))
    variance = node.add(mean, node.add(Multiplication(), centred, centred))
    return node.cast(node.add(Division(), centred, _deviation(node, variance, epsilon)), x.dtype)


@operator("InstanceNormalization")
def instance_normalization(node: Node, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return _scaled_and_shifted(node, _standardised(node, x, 2, epsilon), scale, bias)


@operator("GroupNormalization")
def group_normalization(
    node: Node, x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    """Before opset 21, the scale and bias are for each group instead of each channel."""
    groups = node.reshape(x, (x.shape[0], num_groups, x.shape[1] // num_groups * dims.product(x.shape[2:])))
    y = node.reshape(_standardised(node, groups, 2, epsilon), x.shape if node.opset >= 21 else groups.shape)
    return node.reshape(_scaled_and_shifted(node, y, scale, bias), x.shape)


@operator("LpNormalization")
def lp_normalization(node: Node, x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    norm = _reduced(node, {1: "ReduceL1", 2: "ReduceL2"}[p], x, [node.axis(axis, x.rank)])
    smallest = node.constant(np.finfo(x.dtype).smallest_normal, x.dtype)  # Zeros stay zeros.
    return node.add(Division(), x, node.add(layers.Maximum(), norm, smallest))


@operator("LRN")
def lrn(node: Node, x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Tensor:
    """The mean square of neighbouring channels comes from pooling an image whose rows are the channels."""
    wide = _widened(node, x)
    rows = node.reshape(node.add(Multiplication(), wide, wide), (x.shape[0], 1, x.shape[1], dims.product(x.shape[2:])))
    pooling = layers.Pooling2d("average", (size, 1), count_padding=True, pads=(((size - 1) // 2, size // 2), (0, 0)))
    y = node.reshape(node.add(pooling, rows), x.shape)
    for descriptor, operand in ((Multiplication(), alpha), (Addition(), bias), (layers.Power(), -beta)):
        y = node.add(descriptor, y, node.constant(operand, y.dtype))
    return node.add(Multiplication(), x, node.cast(y, x.dtype))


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
