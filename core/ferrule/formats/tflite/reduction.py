"""Reductions, softmax and normalisation."""

from ferrule.formats.lowering import reduction
from ferrule.formats.tflite.operation import Operation, operator
from ferrule.graph import Tensor, layers
from ferrule.graph.layers.reduction import Reduction

_REDUCTIONS: dict[str, Reduction] = {
    "SUM": "sum",
    "MEAN": "mean",
    "REDUCE_MAX": "max",
    "REDUCE_MIN": "min",
    "REDUCE_PROD": "product",
    "REDUCE_ANY": "max",
    "REDUCE_ALL": "min",
}
_SMALLEST_NORM = 1e-6


@operator(*_REDUCTIONS)
def reduce(op: Operation, x: Tensor, chosen: Tensor, *, keep_dims: bool = False) -> Tensor:
    axes = sorted(set(op.axes(chosen, x.rank))) if x.rank else []
    y = op.reduce(_REDUCTIONS[op.code], x, axes)
    return y if keep_dims else op.without_axes(y, axes)


@operator("ARG_MAX", "ARG_MIN", takes="stored")
def arg_extreme(op: Operation, x: Tensor, axis: Tensor) -> Tensor:
    along = op.integer(axis, "axis")
    return op.without_axes(reduction.arg_reduce(op, "max" if op.code == "ARG_MAX" else "min", x, along), [along])


@operator("CUMSUM")
def cumsum(op: Operation, x: Tensor, axis: Tensor, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return reduction.cumulative(op, "sum", x, op.integer(axis, "axis"), exclusive, reverse)


@operator("SOFTMAX")
def softmax(op: Operation, x: Tensor, *, beta: float) -> Tensor:
    return op.add(layers.Softmax(x.rank - 1), x if beta == 1 else op.times(x, beta))


@operator("LOG_SOFTMAX")
def log_softmax(op: Operation, x: Tensor) -> Tensor:
    return reduction.log_softmax(op, x, x.rank - 1)


@operator("L2_NORMALIZATION")
def l2_normalization(op: Operation, x: Tensor, *, fused_activation_function: int = 0) -> Tensor:
    norm = op.apply("sqrt", op.reduce("sum", op.times(x, x), [-1]))
    return op.activated(op.over(x, op.larger(norm, _SMALLEST_NORM)), fused_activation_function)


@operator("LOCAL_RESPONSE_NORMALIZATION")
def lrn(op: Operation, x: Tensor, *, radius: int, bias: float, alpha: float, beta: float) -> Tensor:
    size = 2 * radius + 1
    y = reduction.lrn(op, op.move_axis(x, -1, 1), size=size, alpha=alpha * size, beta=beta, bias=bias)
    return op.move_axis(y, 1, -1)
