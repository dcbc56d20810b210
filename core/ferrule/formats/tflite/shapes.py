"""Operators that read, make or change shapes."""

from collections.abc import Sequence

from ferrule.formats.lowering import shapes
from ferrule.formats.tflite.operation import Operation, operator
from ferrule.graph import Tensor

operator("RANGE")(shapes.range_)


@operator("SHAPE", takes="stored")
def shape_(op: Operation, x: Tensor) -> Tensor:
    return op.from_sizes(x.shape)


@operator("RANK", takes="stored")
def rank(op: Operation, x: Tensor) -> Tensor:
    return op.from_sizes(x.rank)


@operator("RESHAPE", takes="moved")
def reshape(op: Operation, x: Tensor, target: Tensor | None = None, *, new_shape: Sequence[int] = ()) -> Tensor:
    if target and target.rank == 1:
        return shapes.reshape(op, x, target, allowzero=True)
    return shapes.reshape(op, x, [] if new_shape == [0] else new_shape, allowzero=True)  # Old files' scalar is [0].


@operator("SQUEEZE", takes="moved")
def squeeze(op: Operation, x: Tensor, *, squeeze_dims: Sequence[int] = ()) -> Tensor:
    return shapes.squeeze(op, x, squeeze_dims)


@operator("EXPAND_DIMS", takes="moved")
def expand_dims(op: Operation, x: Tensor, axis: Tensor) -> Tensor:
    return op.with_axis(x, op.integer(axis, "axis"))


@operator("FILL", takes="stored")
def fill(op: Operation, shape: Tensor, value: Tensor) -> Tensor:
    return op.broadcast(value, op.sizes(shape))


@operator("BROADCAST_TO", takes="moved")
def broadcast_to(op: Operation, x: Tensor, shape: Tensor) -> Tensor:
    return op.broadcast(x, op.sizes(shape))


@operator("BROADCAST_ARGS")
def broadcast_args(op: Operation, a: Tensor, b: Tensor) -> Tensor:
    return op.from_sizes(op.broadcast(op.filled(op.sizes(a), 0, bool), op.sizes(b)).shape)


@operator("ZEROS_LIKE")
def zeros_like(op: Operation, x: Tensor) -> Tensor:
    return op.filled(x.shape, 0, x.dtype)
