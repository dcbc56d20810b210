"""Reductions and running totals."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ferrule.formats.lowering import reduction
from ferrule.formats.onnx.axes import by_axis, fixed_axes, is_dynamic, read_axes, shape_without
from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Tensor, dims
from ferrule.graph.layers.reduction import Reduction

_PLAIN: dict[str, Reduction] = {
    "ReduceSum": "sum",
    "ReduceMean": "mean",
    "ReduceMax": "max",
    "ReduceMin": "min",
    "ReduceProd": "product",
}


@operator(*_PLAIN, "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp")
def reduce(
    node: Node,
    x: Tensor,
    chosen: Tensor | None = None,
    *,
    axes: Sequence[int] = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    if chosen and is_dynamic(chosen):
        y = _reduced_at_run_time(node, x, chosen)
        return y if keepdims else node.reshape(y, shape_without(node, y.shape, chosen))
    axes = sorted(set(fixed_axes(node, chosen or axes, x.rank))) or range(0 if noop_with_empty_axes else x.rank)
    y = reduced(node, node.op_type, x, axes)
    return y if keepdims else node.without_axes(y, axes)


def _size_if(flag: int, size: int) -> int:
    return size if flag else 1


def _reduced_at_run_time(node: Node, x: Tensor, axes: Tensor) -> Tensor:
    """Each axis becomes two, one that is kept and one that is reduced. One of them has size 1."""
    flags = by_axis(node, axes, x.rank, ([1] * dims.fixed([axes.info.size])[0], 0))
    shape = [dims.derived(_size_if, on, x.shape[axis]) for axis, [flag] in flags.items() for on in (1 - flag, flag)]
    return node.reshape(reduced(node, node.op_type, node.reshape(x, shape), range(1, len(shape), 2)), shape[::2])


def reduced(node: Node, op_type: str, x: Tensor, axes: Sequence[int]) -> Tensor:
    if op_type in _PLAIN:
        return node.reduce(_PLAIN[op_type], x, axes)
    if op_type == "ReduceL1":
        return node.reduce("sum", node.apply("abs", x), axes)
    wide = x if op_type == "ReduceSumSquare" and x.dtype.kind != "f" else node.widened(x)
    if op_type == "ReduceLogSum":
        y = node.apply("log", node.reduce("sum", wide, axes))
    elif op_type == "ReduceLogSumExp":
        largest = float(np.finfo(wide.dtype).max)
        shift = node.apply("clip", node.reduce("max", wide, axes), -largest, largest)
        y = node.plus(node.apply("log", node.reduce("sum", node.apply("exp", node.minus(wide, shift)), axes)), shift)
    else:
        y = node.reduce("sum", node.times(wide, wide), axes)
    return node.cast(node.apply("sqrt", y) if op_type == "ReduceL2" else y, x.dtype)


@operator("ArgMax", "ArgMin")
def arg_extreme(node: Node, x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    index = reduction.arg_reduce(node, "max" if node.op_type == "ArgMax" else "min", x, axis, bool(select_last_index))
    return index if keepdims else node.without_axes(index, [axis])


def _span(position: int, axis: int, *shape: int) -> int:
    """The number of elements before (0), along (1) or after (2) an axis."""
    axis %= len(shape)
    return math.prod((shape[:axis], shape[axis : axis + 1], shape[axis + 1 :])[position])


@operator("CumSum", "CumProd")
def cumulative(node: Node, x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    kind: Literal["sum", "product"] = "sum" if node.op_type == "CumSum" else "product"
    [along] = read_axes(node, axis, x.rank)
    if isinstance(along, int):
        return reduction.cumulative(node, kind, x, along, bool(exclusive), bool(reverse))
    lines = node.reshape(x, (dims.derived(_span, position, along, *x.shape) for position in range(3)))
    return node.reshape(reduction.cumulative(node, kind, lines, 1, bool(exclusive), bool(reverse)), x.shape)
