"""Operations that combine the elements along axes."""

from ferrule.formats.lowering import movement
from ferrule.formats.lowering.context import Lowering
from ferrule.graph import Tensor, dims, layers
from ferrule.graph.layers import Addition, Multiplication
from ferrule.graph.layers.reduction import Accumulation, Extreme


def log_softmax(node: Lowering, x: Tensor, axis: int) -> Tensor:
    """The sum of the powers is kept as 1 + rest, so that a log probability near 0 keeps its digits."""
    wide = node.widened(x)
    shifted = node.minus(wide, node.reduce("max", wide, [axis]))
    powers = node.apply("exp", shifted)
    ones = node.apply("floor", powers)
    rest = node.plus(
        node.reduce("sum", node.minus(powers, ones), [axis]), node.minus(node.reduce("sum", ones, [axis]), 1)
    )
    total = node.plus(rest, 1)
    rounded_away = node.over(node.minus(rest, node.minus(total, 1)), total)
    return node.cast(node.minus(shifted, node.plus(node.apply("log", total), rounded_away)), x.dtype)


def lrn(node: Lowering, x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Tensor:
    """The mean square of neighbouring channels comes from pooling an image whose rows are the channels."""
    wide = node.widened(x)
    rows = node.reshape(node.add(Multiplication(), wide, wide), (x.shape[0], 1, x.shape[1], dims.product(x.shape[2:])))
    pooling = layers.Pooling2d("average", (size, 1), count_padding=True, pads=(((size - 1) // 2, size // 2), (0, 0)))
    y = node.reshape(node.add(pooling, rows), x.shape)
    for descriptor, operand in ((Multiplication(), alpha), (Addition(), bias), (layers.Power(), -beta)):
        y = node.add(descriptor, y, node.constant(operand, y.dtype))
    return node.add(Multiplication(), x, node.cast(y, x.dtype))


def arg_reduce(node: Lowering, reduction: Extreme, x: Tensor, axis: int, last: bool = False) -> Tensor:
    return node.add(layers.ArgReduce(reduction, node.axis(axis, x.rank), last), x)


def cumulative(node: Lowering, reduction: Accumulation, x: Tensor, axis: int, exclusive: bool, reverse: bool) -> Tensor:
    """`exclusive` leaves each element out of its own result. `reverse` runs from the end."""
    axis = node.axis(axis, x.rank)
    flipped = [axis] if reverse else []
    y = node.add(layers.Cumulative(reduction, axis), movement.flip(node, x, flipped))
    if exclusive:
        y = movement.pad(node, y, {axis: (1, -1)}, node.constant(reduction == "product", x.dtype))
    return movement.flip(node, y, flipped)


def standardised(node: Lowering, x: Tensor, first_axis: int, epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """x with mean 0 and variance 1 over the axes from `first_axis` on, then its mean and its deviation, widened."""
    axes, wide = range(node.axis(first_axis, x.rank), x.rank), node.widened(x)
    mean = node.reduce("mean", wide, axes)
    centred = node.minus(wide, mean)
    deviation = node.apply("sqrt", node.plus(node.reduce("mean", node.times(centred, centred), axes), epsilon))
    return node.cast(node.over(centred, deviation), x.dtype), mean, deviation
