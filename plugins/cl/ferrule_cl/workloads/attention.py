"""Attention in one launch."""

import math
from collections.abc import Iterator, Sequence

from ferrule.graph import Layer, dims
from ferrule.plugin.regions import coalesce
from ferrule_cl.arguments import axes, floats, ints
from ferrule_cl.device import Device, power_of_two_below
from ferrule_cl.plans import ABSENT, Argument, LocalMemory, Operand, Plan
from ferrule_cl.tuning import Choice
from ferrule_cl.workloads.attention_fusion import StridedAttention
from ferrule_cl.workloads.base import Tunable, ceil_divide, lanes_for

_USUAL_GROUP_SIZE = 128
_ITEMS_PER_UNIT = 512  # That keep a compute unit busy.
_KEYS_AT_ONCE = 4
_MOST_SLICES = 16


def _strides(shape: Sequence[int], order: Sequence[int], unit: int) -> tuple[int, ...]:
    """Zero along axes of size 1, which broadcast."""
    return tuple(math.prod(shape[axis + 1 :]) // unit if shape[axis] != 1 else 0 for axis in order)


def _key_count(layer: StridedAttention, inputs: Sequence[Operand]) -> int:
    return inputs[1].shape[layer.orders[1][-2]]


class Attention(Tunable[StridedAttention]):
    """A choice is a work-group's size and its slices."""

    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        depth, self._width = dims.fixed([layer.inputs[0].shape[-1], layer.output.shape[-1]])
        self._lanes = lanes_for(math.gcd(depth, self._width))
        self._kernel = device.kernel(
            "attention",
            T="float",
            LANES=self._lanes,
            DEPTH=depth // self._lanes,
            WIDTH=self._width // self._lanes,
            SLICED=device.traits.local_bytes > 0,
        )

    def _most_slices(self, layer: StridedAttention, inputs: Sequence[Operand], group_size: int) -> int:
        fits = 4 * (self._width + 2) * group_size < self.device.traits.local_bytes
        keys = _key_count(layer, inputs)
        return power_of_two_below(min(keys // _KEYS_AT_ONCE, group_size, _MOST_SLICES)) if fits else 1

    def usual_choice(self, layer: StridedAttention, inputs: Sequence[Operand], output: Operand) -> Choice:
        group_size = min(self._kernel.group_size, _USUAL_GROUP_SIZE)
        wanted = self.device.traits.compute_units * _ITEMS_PER_UNIT * self._width // output.size
        return group_size, min(power_of_two_below(wanted), self._most_slices(layer, inputs, group_size))

    def choices(self, layer: StridedAttention, inputs: Sequence[Operand], output: Operand) -> Iterator[Choice]:
        for size in self._kernel.group_sizes():
            yield from ((size, 1 << bits) for bits in range(self._most_slices(layer, inputs, size).bit_length()))

    def plan(self, choice: Choice, layer: StridedAttention, inputs: Sequence[Operand], output: Operand) -> Plan:
        group_size, slices = choice
        shape, queries, keys, values, mask, results = self._views(layer, inputs, output)
        # One walk goes over the queries. Within it, the kernel steps through the keys by itself.
        rows, walked = coalesce(shape[:-1], queries[:-1], (*keys[:-2], 0), (*values[:-2], 0), mask[:-1], results[:-1])
        count, third = math.prod(rows), math.prod(inputs[0].shape[-2:]) // 3 // self._lanes if layer.merged else 0
        sizes = ints(count, _key_count(layer, inputs), slices, third, 2 * third)
        attention = sizes + ints(keys[-2], values[-2], mask[-1]) + floats(layer.scale)
        sharers = group_size if slices > 1 else 1
        local = LocalMemory(4 * self._width * sharers), LocalMemory(8 * sharers)
        tensors: list[Argument] = [*inputs, ABSENT]
        arguments = [*tensors[:4], output, *local, attention, axes(rows, *walked, walked=5)]
        return self._kernel.over_groups((ceil_divide(count * slices, group_size), 1), group_size, arguments)

    def _views(self, layer: StridedAttention, inputs: Sequence[Operand], output: Operand) -> list[tuple[int, ...]]:
        """In the order of plain attention's axes: the result's shape, then the strides of each tensor."""
        rank = len(output.shape)
        back = [layer.output_order.index(axis) for axis in range(rank)]
        mask = ((1,) * rank + (inputs[3].shape if inputs[3:] else ()))[-rank:]
        return [
            tuple(output.shape[axis] for axis in back),
            *(_strides(x.shape, order, self._lanes) for x, order in zip(inputs, layer.orders, strict=False)),
            _strides(mask, range(rank), 1),
            _strides(output.shape, back, self._lanes),
        ]
