"""Cumulative and NonZero, in which each element depends on all those before it."""

from collections.abc import Iterator, Sequence

from ferrule.graph import Layer, layers
from ferrule.plugin.regions import around
from ferrule_cl.arguments import C_TYPES, MOST_AXES, divisor, element_type, ints
from ferrule_cl.device import Device, Kernel
from ferrule_cl.plans import ABSENT, Address, Argument, Checked, Operand, Plan, Scratch
from ferrule_cl.workloads.base import FixedKernelWorkload, KernelWorkload
from ferrule_cl.workloads.lines import Lines

_SHORTEST_RUN = 16
_LONGEST_RUN = 64  # Beyond this, lines are cut into parts, which takes a second launch.
_MOST_PARTS = 256
_COUNTED = Checked("{value} elements are not zero, instead of {size}")


def _passes(
    kernel: Kernel, x: Operand, output: Operand, shape: tuple[int, int, int], *more: Argument
) -> Iterator[Plan]:
    lines = Lines.of(kernel, *shape, shortest_share=_SHORTEST_RUN)
    parts = max(min(shape[1] // (lines.sharers * _LONGEST_RUN), _MOST_PARTS), 1)
    totals: Address = Scratch(8 * parts * shape[0] * shape[2]) if parts > 1 else ABSENT
    for totals_only in (True, False)[parts == 1 :]:
        arguments: list[Argument] = [x, output, totals, *lines.arguments, ints(totals_only), *more]
        yield kernel.over_groups((lines.groups, parts), kernel.group_size, arguments)


class Cumulative(KernelWorkload[layers.Cumulative]):
    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        dtype = layer.output.dtype
        unsigned = ("u" if dtype.kind == "i" else "") + C_TYPES[dtype]
        self._kernel = device.kernel("cumulative", T=unsigned, WRAPPING="float" if dtype.kind == "f" else "ulong")

    def launches(self, layer: layers.Cumulative, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        shape = around(output.shape, layer.axis, layer.axis)
        return _passes(self._kernel, inputs[0], output, shape, ints(layer.reduction == "product"))


class NonZero(FixedKernelWorkload[layers.NonZero]):
    kernel_name = "non_zero"

    def launches(self, layer: layers.NonZero, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        [x], (rank, count) = inputs, output.shape
        sizes = b"".join(map(divisor, (*reversed(x.shape), *[1] * (MOST_AXES - rank))))
        non_zero = element_type(x.dtype) + ints(count, rank) + sizes
        return _passes(self._kernel, x, output, (1, x.size, 1), non_zero, _COUNTED)
