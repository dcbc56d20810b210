"""Attention, which reads and writes its heads wherever they lie."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ferrule.graph import Dim, Layer, Tensor, TensorInfo, layers
from ferrule.passes import Rewriter
from ferrule_neon import parameters
from ferrule_neon._native import ffi, lib
from ferrule_neon.packed import Packed
from ferrule_neon.planning import Bound, planner
from ferrule_neon.sizing import FLOAT_BYTES, divide_up, round_up, shared_block
from ferrule_neon.steps import Call

_MOST_QUERIES = 1024  # In a unit. Each unit packs its head's keys and values.


@dataclass(frozen=True)
class StridedAttention(Packed):
    """Attention whose output, and then each input, takes its usual form when transposed by its order."""

    plans_alike = True
    attention: layers.Attention
    orders: tuple[tuple[int, ...], ...]

    @property
    def kind(self) -> str:
        return "Attention"

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        pairs = zip((output, *inputs), self.orders, strict=True)
        result, *usual = (info.with_shape(info.shape[axis] for axis in order) for info, order in pairs)
        return self.attention.work(usual, result)


def absorb_transposes(layer: Layer, new: Rewriter) -> Tensor | None:
    """Features must stay contiguous, except that keys and values may be so along either of their last axes."""
    unmoved = tuple(range(layer.output.rank))
    match layer.descriptor:
        case layers.Attention() as attention:
            pairs = [_untransposed(tensor, 1 + (index in (1, 2)), new) for index, tensor in enumerate(layer.inputs)]
            inputs, orders = zip(*pairs, strict=True)
            return new.add(StridedAttention(layer.output.info, attention, (unmoved, *orders)), *inputs)
        case layers.Transpose(order) if source := new.private_producer(layer.inputs[0], StridedAttention):
            output, *others = source.descriptor.orders
            moved = StridedAttention(
                layer.output.info, source.descriptor.attention, (tuple(map(order.index, output)), *others)
            )
            return new.add(moved, *source.inputs, name=source.name) if order[-1] == unmoved[-1] else None
    return None


def _untransposed(tensor: Tensor, last_axes: int, new: Rewriter) -> tuple[Tensor, tuple[int, ...]]:
    source = new.producer(tensor, layers.Transpose)
    if source and tensor.rank - 1 in source.descriptor.order[-last_axes:]:
        return source.inputs[0], source.descriptor.order
    return tensor, tuple(range(tensor.rank))


def _usual(shape: Sequence[int], order: Sequence[int], rank: int) -> tuple[list[int], list[int]]:
    """The shape and strides of a transposed tensor, broadcast to `rank`."""
    missing = rank - len(order)
    strides = [math.prod(shape[axis + 1 :]) if shape[axis] != 1 else 0 for axis in order]
    return [1] * missing + [shape[axis] for axis in order], [0] * missing + strides


@planner
def attention(layer: StridedAttention, bound: Bound) -> list[Call]:
    machine, rank = bound.machine, len(bound.output.shape)
    tensors = [_usual(handle.shape, order, rank) for handle, order in zip(bound.tensors, layer.orders, strict=True)]
    (shape, output), (_, queries), (key_shape, keys), (_, values), (_, mask), *_ = *tensors, ([], [0] * rank)
    (*heads, rows, width), (depth, count) = shape, key_shape[-2:]
    block = shared_block(rows, _MOST_QUERIES, divide_up(machine.threads, math.prod(heads)))
    query_grid, units = parameters.grid(shape, [output, queries, mask], block, width)
    head_grid, _ = parameters.grid(shape, [[*keys[:-2], 0, 0], [*values[:-2], 0, 0]], block, width)
    steps = [(row, column or 1) for row, column in (keys[-2:], values[-2:])]
    struct = ffi.new(
        "struct attention *", (query_grid, head_grid, depth, count, *steps, mask[-1], layer.attention.scale)
    )
    floats = (depth + lib.ATTENTION_ROWS) * round_up(count, machine.lanes) + count * round_up(width, machine.lanes)
    work = bound.vectors(math.prod(heads) * rows * count * (depth + width + 16))
    return [Call(machine.kernels.floats.attention, struct, bound.tensors, units, work, floats * FLOAT_BYTES)]
