"""Reduce and Softmax, which combine the elements of lines."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ferrule.graph import Layer, layers
from ferrule.plugin.regions import around
from ferrule_cl.arguments import C_TYPES, divisor, extremes, ints
from ferrule_cl.device import Device, Kernel, power_of_two_above
from ferrule_cl.driver import Address, Argument, Launch, LocalMemory, Scratch
from ferrule_cl.memory import DeviceHandle
from ferrule_cl.workloads.base import KernelWorkload, ceil_divide

_ADJACENT_LINES = 8  # Of a work-group, so that its reads fill whole memory transactions.
_SHORTEST_SHARE = 4  # Elements for one work item.
_LONGEST_SHARE = 128  # Beyond this, a second launch costs less than leaving compute units idle.
_GROUPS_PER_UNIT = 4
_WIDEST_SUM = 8  # Bytes.
_Shape: TypeAlias = tuple[int, int, int]


class _Lines(NamedTuple):
    """How the work-groups of a kernel share out the lines of a tensor of shape [outer, size, inner]."""

    groups: int
    sharers: int
    arguments: tuple[LocalMemory, bytes]

    @classmethod
    def of(cls, kernel: Kernel, outer: int, size: int, inner: int) -> "_Lines":
        most = max(kernel.group_size // min(power_of_two_above(inner), _ADJACENT_LINES), 1)
        sharers = min(power_of_two_above(size // _SHORTEST_SHARE), most)
        in_group, count = kernel.group_size // sharers, outer * inner
        lines = ints(count, size) + divisor(inner) + ints(sharers, 1 if inner == 1 else in_group)
        return cls(ceil_divide(count, in_group), sharers, (LocalMemory(kernel.group_size * _WIDEST_SUM), lines))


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
        return shape[1] // _Lines.of(self._kernel, *shape).sharers

    def useful_parts(self, shape: _Shape) -> int:
        """Into how many parts to cut each line, so that the whole device has work."""
        wanted = self._enough_groups // _Lines.of(self._kernel, *shape).groups
        return max(min(wanted, self.share(shape) // _SHORTEST_SHARE), 1)

    def launch(self, source: Address, target: Address, shape: _Shape, parts: int = 1, divided_by: int = 1) -> Launch:
        """The result has shape [parts, outer, inner]."""
        lines = _Lines.of(self._kernel, *shape)
        arguments: list[Argument] = [source, target, *lines.arguments, ints(divided_by)]
        return self._kernel.over_groups((lines.groups, parts), self._kernel.group_size, arguments)


class Reduce(KernelWorkload[layers.Reduce]):
    """A few long lines of floats are reduced in parts, and then the parts are."""

    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        self._reducer = Reducer(device, layer.output.dtype, self.descriptor.reduction)

    def launches(self, layer: layers.Reduce, inputs: Sequence[DeviceHandle], output: DeviceHandle) -> Iterator[Launch]:
        [x], reducer = inputs, self._reducer
        source, shape = x.address, around(x.shape, min(layer.axes), max(layer.axes))
        count = shape[1] if layer.reduction == "mean" else 1
        if x.dtype.kind == "f" and reducer.share(shape) > _LONGEST_SHARE and (parts := reducer.useful_parts(shape)) > 1:
            source = Scratch(self.device.allocate(parts * output.nbytes))
            yield reducer.launch(x.address, source, shape, parts)
            shape = 1, parts, output.size
        yield reducer.launch(source, output.address, shape, divided_by=count)


class Softmax(KernelWorkload[layers.Softmax]):
    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        self._kernel = device.kernel("softmax")

    def launches(self, layer: layers.Softmax, inputs: Sequence[DeviceHandle], output: DeviceHandle) -> Iterator[Launch]:
        lines = _Lines.of(self._kernel, *around(output.shape, layer.axis, layer.axis))
        arguments: list[Argument] = [inputs[0].address, output.address, *lines.arguments]
        yield self._kernel.over_groups((lines.groups, 1), self._kernel.group_size, arguments)
