"""Gives Attention layers the transposes around them, and merges the three projections before them."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ferrule.graph import Descriptor, Dim, Layer, Requirements, Tensor, TensorInfo, dims, layers
from ferrule.passes import Rewriter
from ferrule.passes.rewriter import Match
from ferrule_cl.workloads.packing import is_pointwise

Order: TypeAlias = tuple[int, ...]
_LONGEST_ROW = 64  # A work item holds a query and a result in registers.


@dataclass(frozen=True)
class StridedAttention(Descriptor):
    """Attention on queries, keys and values that are transposed by `orders` first. Keys are rows, like the others.

    The result is transposed by `output_order`. No order moves the last axis. If `merged`, the three are one tensor,
    in which they lie side by side along the last axis but one.
    """

    arity = (3, 4)
    scale: float
    orders: tuple[Order, ...]
    output_order: Order
    merged: bool
    result: TensorInfo

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return self.result.with_shape(self.result.shape[axis] for axis in self.output_order)

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        keys = inputs[1].shape[self.orders[1][-2]]
        return dims.product(output.shape[:-1]) * keys * (inputs[0].shape[-1] + output.shape[-1])

    @property
    def kind(self) -> str:
        return "Attention"


def absorb_movement(layer: Layer, new: Rewriter) -> Tensor | None:
    match layer.descriptor:
        case layers.Attention(scale):
            rows = [tensor.shape[-1] for tensor in (layer.inputs[0], layer.inputs[2])]
            fits = all(isinstance(size, int) and 0 < size <= _LONGEST_ROW for size in rows)
            alike = {tensor.rank for tensor in layer.inputs[:3]} == {layer.output.rank}
            return _strided(scale, layer, new) if fits and alike else _in_steps(scale, layer, new)
        case layers.Transpose(order) if order and order[-1] == len(order) - 1:
            if source := new.private_producer(layer.inputs[0], StridedAttention):
                order = tuple(source.descriptor.output_order[axis] for axis in order)
                return new.add(dataclasses.replace(source.descriptor, output_order=order), *source.inputs)
    return None


def _in_steps(scale: float, layer: Layer, new: Rewriter) -> Tensor:
    queries, keys, values, *mask = layer.inputs
    products = new.add(layers.BatchMatMul(), queries, keys)
    scores = new.add(layers.Multiplication(), products, new.constant(products.dtype.type(scale)))
    masked = new.add(layers.Addition(), scores, *mask) if mask else scores
    return new.add(layers.BatchMatMul(), new.add(layers.Softmax(masked.rank - 1), masked), values)


def _strided(scale: float, layer: Layer, new: Rewriter) -> Tensor:
    queries, keys, values, *mask = layer.inputs
    same = tuple(range(keys.rank))
    rows = queries, new.transpose(keys, (*same[:-2], same[-1], same[-2])), values
    sources, orders = zip(*(_untransposed(tensor, new) for tensor in rows), strict=True)
    by_heads = len(set(orders)) == 1 and orders[0][-2] != same[-2] and sources[0].shape[-2] != 1
    merged = _merged_projections(sources, new) if by_heads else None
    attention = StridedAttention(scale, orders, same, bool(merged), layer.output.info)
    return new.add(attention, *([merged] * 3 if merged else sources), *mask)


def _untransposed(tensor: Tensor, new: Rewriter) -> tuple[Tensor, Order]:
    source = new.producer(tensor, layers.Transpose)
    if source and source.descriptor.order[-1] == tensor.rank - 1:
        return source.inputs[0], source.descriptor.order
    return tensor, tuple(range(tensor.rank))


def _projection(heads: Tensor, new: Rewriter) -> Match[layers.FusedConvolution2d] | None:
    """The fully connected layer whose outputs fill the last two axes of `heads`."""
    reshape = new.private_producer(heads, layers.Reshape)
    source = new.private_producer(reshape.inputs[0], layers.FusedConvolution2d) if reshape else None
    if not source or len(source.inputs) > 3 or source.descriptor.groups > 1:
        return None
    weights = source.inputs[1].info
    return (
        source
        if is_pointwise(source.descriptor, weights) and weights.shape[0] == dims.product(heads.shape[-2:])
        else None
    )


def _merged_projections(parts: Sequence[Tensor], new: Rewriter) -> Tensor | None:
    sources = [source for part in parts if (source := _projection(part, new))]
    forms = {(source.descriptor, source.inputs[1].shape, _unreshaped(source.inputs[0], new)) for source in sources}
    if len(sources) < 3 or len(forms) > 1 or len({part.shape for part in parts}) > 1:
        return None
    weights, bias = (new.add(layers.Concat(0), *(source.inputs[at] for source in sources)) for at in (1, 2))
    *outer, heads, depth = parts[0].shape
    return new.reshape(new.add(sources[0].descriptor, sources[0].inputs[0], weights, bias), (*outer, 3 * heads, depth))


def _unreshaped(tensor: Tensor, new: Rewriter) -> Tensor:
    reshape = new.producer(tensor, layers.Reshape)
    return reshape.inputs[0] if reshape else tensor
