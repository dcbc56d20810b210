"""Gathering and scattering. The kernels check every index."""

import math
from collections.abc import Iterator, Sequence
from typing import get_args

from ferrule.graph import Layer, layers
from ferrule.graph.layers.indexing import Combination
from ferrule_cl.arguments import C_TYPES, MOST_AXES, divisor, element_type, ints
from ferrule_cl.device import Device
from ferrule_cl.plans import ABSENT, Address, Checked, Operand, Plan, Scratch
from ferrule_cl.workloads.base import FixedKernelWorkload, KernelWorkload
from ferrule_cl.workloads.movement import WIDTHS

_IN_RANGE = Checked("index {value} is out of bounds for an axis of size {size}")
_CLEAR, _LINK, _COMBINE = range(3)
_FEW_TUPLES, _FEW_TRIALS = 64, 1 << 18  # Up to both of these, trying every tuple beats two more launches.


def _coordinates(indices: Operand, sizes: Sequence[int]) -> bytes:
    return element_type(indices.dtype) + ints(len(sizes), *sizes, *[0] * (MOST_AXES - len(sizes)))


class Gather(FixedKernelWorkload[layers.Gather | layers.GatherND]):
    kernel_name = "gather"

    def launches(
        self, layer: layers.Gather | layers.GatherND, inputs: Sequence[Operand], output: Operand
    ) -> Iterator[Plan]:
        x, indices = inputs
        first, depth = (layer.axis, 1) if isinstance(layer, layers.Gather) else (0, indices.shape[-1])
        sizes, inner = x.shape[first : first + depth], math.prod(x.shape[first + depth :])
        together = math.gcd(WIDTHS[-1] // x.dtype.itemsize, inner)
        items = output.size // together
        gather = ints(items, together * x.dtype.itemsize, math.prod(sizes))
        gather += divisor(indices.size // depth) + divisor(inner // together)
        yield self._kernel.over_items(items, [x, indices, output, gather, _coordinates(indices, sizes), _IN_RANGE])


class Scatter(KernelWorkload[layers.ScatterND]):
    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        dtype = layer.output.dtype
        self._kernel = device.kernel("scatter", T=C_TYPES[dtype], WRAPPING="float" if dtype.kind == "f" else "ulong")
        combination = self.descriptor.combination
        if dtype.kind == "b":
            combination = "max" if combination == "sum" else combination
        self._combination = get_args(Combination).index(combination)

    def launches(self, layer: layers.ScatterND, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        indices = inputs[1]
        sizes = output.shape[: indices.shape[-1]]
        slices, tuples = math.prod(sizes), indices.size // len(sizes)
        few = tuples <= 1 or (tuples <= _FEW_TUPLES and tuples * output.size <= _FEW_TRIALS)
        links: Address = ABSENT if few else Scratch(4 * (slices + tuples))
        common = ints(self._combination, slices, tuples) + divisor(output.size // slices)
        checked = _coordinates(indices, sizes), _IN_RANGE
        for phase, items in [(_CLEAR, slices), (_LINK, tuples), (_COMBINE, output.size)][2 * few :]:
            yield self._kernel.over_items(items, [*inputs, output, links, ints(items, phase) + common, *checked])
