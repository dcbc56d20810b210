"""Reduce, Softmax and LayerNormalisation, which combine the elements of lines."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from ferrule.graph import Layer, layers
from ferrule.plugin.regions import around
from ferrule_cl.arguments import C_TYPES, extremes, floats, ints
from ferrule_cl.device import Device
from ferrule_cl.plans import ABSENT, Address, Argument, Operand, Plan, Scratch
from ferrule_cl.workloads.base import FixedKernelWorkload, KernelWorkload
from ferrule_cl.workloads.lines import SHORTEST_SHARE, Lines

_LONGEST_SHARE = 128  # Beyond this, a second launch costs less than leaving compute units idle.
_GROUPS_PER_UNIT = 4
_Shape: TypeAlias = tuple[int, int, int]


class Reducer:
    """Launches the kernel for one reduction. Shapes are [outer, size, inner]."""

    def __init__(self, device: Device, dtype: np.dtype[Any], reduction: str) -> None:
        lowest, highest = extremes(dtype)
        rules = {"max": ("LARGER", lowest), "min": ("SMALLER", highest), "product": ("MULTIPLY", "1")}
        combine, neutral = rules.get(reduction, ("ADD", "0"))
        if dtype.kind == "f":
            sum_type, finish = "float", "divide(sum, divisor)"
        else:
            sum_type, finish = "long" if dtype.kind == "i" else "ulong", "sum / max(divisor, 1)"
        self._enough_groups = device.traits.compute_units * _GROUPS_PER_UNIT
        self._kernel = device.kernel(
            "reduce", T=C_TYPES[dtype], SUM=sum_type, COMBINE=combine, NEUTRAL=neutral, FINISH=finish
        )

    def share(self, shape: _Shape) -> int:
        """The elements that one work item takes if lines are not cut into parts."""
        return shape[1] // Lines.of(self._kernel, *shape).sharers

    def useful_parts(self, shape: _Shape) -> int:
        """Into how many parts to cut each line, so that the whole device has work."""
        wanted = self._enough_groups // Lines.of(self._kernel, *shape).groups
        return max(min(wanted, self.share(shape) // SHORTEST_SHARE), 1)

    def launch(self, source: Address, target: Address, shape: _Shape, parts: int = 1, divided_by: int = 1) -> Plan:
        """The result has shape [parts, outer, inner]."""
        lines = Lines.of(self._kernel, *shape)
        arguments: list[Argument] = [source, target, *lines.arguments, ints(divided_by)]
        return self._kernel.over_groups((lines.groups, parts), self._kernel.group_size, arguments)


class Reduce(KernelWorkload[layers.Reduce]):
    """A few long lines of floats are reduced in parts, and then the parts are."""

    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        self._reducer = Reducer(device, layer.output.dtype, self.descriptor.reduction)

    def launches(self, layer: layers.Reduce, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        [x], reducer = inputs, self._reducer
        source: Address = x
        shape = around(x.shape, min(layer.axes), max(layer.axes))
        count = shape[1] if layer.reduction == "mean" else 1
        if x.dtype.kind == "f" and reducer.share(shape) > _LONGEST_SHARE and (parts := reducer.useful_parts(shape)) > 1:
            source = Scratch(parts * output.size * output.dtype.itemsize)
            yield reducer.launch(x, source, shape, parts)
            shape = 1, parts, output.size
        yield reducer.launch(source, output, shape, divided_by=count)


class Softmax(FixedKernelWorkload[layers.Softmax]):
    kernel_name = "softmax"

    def launches(self, layer: layers.Softmax, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        lines = Lines.of(self._kernel, *around(output.shape, layer.axis, layer.axis))
        arguments: list[Argument] = [inputs[0], output, *lines.arguments]
        yield self._kernel.over_groups((lines.groups, 1), self._kernel.group_size, arguments)


class Normalisation(FixedKernelWorkload[layers.LayerNormalisation]):
    kernel_name = "normalisation"

    def launches(self, layer: layers.LayerNormalisation, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        row = output.shape[-1]
        lines = Lines.of(self._kernel, output.size // row, row, 1, shortest_share=8)
        tensors: list[Argument] = [*inputs, ABSENT, ABSENT]
        arguments = [*tensors[:3], output, *lines.arguments, floats(layer.epsilon) + ints(layer.centred)]
        yield self._kernel.over_groups((lines.groups, 1), self._kernel.group_size, arguments)
