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


def _strides(shape: Sequence[int], unit: int = 1) -> list[int]:
    """Zero along axes of size 1, which broadcast."""
    return [math.prod(shape[axis + 1 :]) // unit if size != 1 else 0 for axis, size in enumerate(shape)]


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
        keys = inputs[1].shape[layer.orders[1][-2]]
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
        placed = [layer.output_order.index(axis) for axis in range(len(output.shape))]
        queries, keys, values, results = (
            [_strides(tensor.shape, self._lanes)[axis] for axis in order[:-1]]
            for tensor, order in zip((*inputs[:3], output), (*layer.orders, placed), strict=True)
        )
        third = math.prod(inputs[0].shape[-2:]) // 3 // self._lanes if layer.merged else 0
        *masks, mask_stride = _strides(((1,) * len(placed) + (inputs[3].shape if inputs[3:] else ()))[-len(placed) :])
        rows = tuple(output.shape[axis] for axis in placed[:-1])
        shape, walked = coalesce(rows, *map(tuple, (queries, [*keys[:-1], 0], [*values[:-1], 0], masks, results)))
        count = math.prod(rows)
        sizes = count, inputs[1].shape[layer.orders[1][-2]], slices, third, 2 * third
        attention = ints(*sizes, keys[-1], values[-1], mask_stride) + floats(layer.scale)
        sharers = group_size if slices > 1 else 1
        local = LocalMemory(4 * self._width * sharers), LocalMemory(8 * sharers)
        tensors: list[Argument] = [*inputs, ABSENT]
        arguments = [*tensors[:4], output, *local, attention, axes(shape, *walked, walked=5)]
        return self._kernel.over_groups((ceil_divide(count * slices, group_size), 1), group_size, arguments)
