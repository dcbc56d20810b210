"""Layers that find the indices of the largest or smallest elements."""

from collections.abc import Iterator, Sequence

from ferrule.graph import layers
from ferrule.plugin.regions import around
from ferrule_cl.arguments import divisor, element_type, ints
from ferrule_cl.plans import ABSENT, Address, Argument, Operand, Plan, Scratch
from ferrule_cl.workloads.base import FixedKernelWorkload
from ferrule_cl.workloads.lines import Lines

_FIRST_FAN, _FAN = 64, 16  # Runs that a pass of the sort merges.


class ArgReduce(FixedKernelWorkload[layers.ArgReduce]):
    kernel_name = "arg_reduce"

    def launches(self, layer: layers.ArgReduce, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        [x] = inputs
        lines = Lines.of(self._kernel, *around(x.shape, layer.axis, layer.axis), shortest_share=16)
        extreme = element_type(x.dtype) + ints(layer.reduction == "min", layer.last)
        arguments: list[Argument] = [x, output, *lines.arguments, extreme]
        yield self._kernel.over_groups((lines.groups, 1), self._kernel.group_size, arguments)


class ArgSort(FixedKernelWorkload[layers.ArgSort]):
    kernel_name = "arg_sort"

    def launches(self, layer: layers.ArgSort, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        [x] = inputs
        _, size, inner = around(x.shape, layer.axis, layer.axis)
        passes = [(1, _FIRST_FAN)]
        while (run := passes[-1][0] * passes[-1][1]) < size:
            passes.append((run, _FAN))
        order: Address = ABSENT
        for number, (run, fan) in enumerate(passes):
            target = output if (len(passes) - number) % 2 else Scratch(8 * x.size)
            sort = element_type(x.dtype) + ints(x.size, layer.descending, run, fan) + divisor(size) + divisor(inner)
            yield self._kernel.over_items(x.size, [x, order, target, sort])
            order = target


class Suppression(FixedKernelWorkload[layers.NonMaxSuppression]):
    kernel_name = "suppression"

    def launches(self, layer: layers.NonMaxSuppression, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        scores, (batch, classes, limit), group_size = inputs[1], output.shape, self._kernel.group_size
        lines = Lines.shared_by(group_size, self._kernel, batch * classes, scores.shape[2], 1)
        tensors: list[Argument] = [*inputs, output, Scratch(4 * max(scores.size, 1))]
        arguments = [*tensors, *lines.arguments, ints(classes), ints(limit)]
        yield self._kernel.over_groups((lines.groups, 1), group_size, arguments)
