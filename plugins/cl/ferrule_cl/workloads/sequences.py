"""Layers with no inputs."""

import struct
from collections.abc import Iterator, Sequence

from ferrule.graph import Layer, layers
from ferrule_cl.arguments import ints
from ferrule_cl.device import Device
from ferrule_cl.plans import Argument, FreshSeed, Operand, Plan
from ferrule_cl.workloads.base import FixedKernelWorkload

_KINDS = {"uniform": 1, "normal": 2}


class Generate(FixedKernelWorkload[layers.Iota | layers.Random]):
    kernel_name = "sequence"

    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        self._parameters: list[Argument] = [ints(0), bytes(8)]
        if isinstance(random := self.descriptor, layers.Random):
            seed = FreshSeed() if random.seed is None else struct.pack("Q", random.seed % 2**64)
            self._parameters = [ints(_KINDS[random.distribution]), seed]

    def launches(
        self, layer: layers.Iota | layers.Random, inputs: Sequence[Operand], output: Operand
    ) -> Iterator[Plan]:
        yield self._kernel.over_items(output.size, [output, ints(output.size), *self._parameters])
