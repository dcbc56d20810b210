"""Pooling, in either layout."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ferrule.graph import Layer, layers, quantised
from ferrule_cl import arguments
from ferrule_cl.arguments import C_TYPES, divisor, ints
from ferrule_cl.device import Device
from ferrule_cl.plans import ABSENT, Operand, Plan
from ferrule_cl.tuning import Choice
from ferrule_cl.workloads.base import Tunable, lanes_for

_MODES = {"max": "MODE_MAX", "average": "MODE_AVERAGE", "l2": "MODE_L2"}


class Pooling(Tunable[layers.Pooling2d]):
    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        pooling, x = self.descriptor, layer.inputs[0].info
        self._input, self._output = x, layer.output.info
        self._lanes = lanes_for(x.shape[3]) if pooling.layout == "NHWC" else 1
        self._kernel = device.kernel(
            "pooling",
            T=C_TYPES[x.dtype],
            SUM="long" if x.quantisation and pooling.mode != "max" else C_TYPES[x.dtype],
            LOWEST=arguments.extremes(x.dtype)[0],
            QUANTISED=bool(x.quantisation),
            MODE=_MODES[pooling.mode],
            CLAMPED=pooling.mode == "max" and pooling.dilations == (1, 1),
            LANES=self._lanes,
            KERNEL_SIZE=arguments.unrolled_size(pooling.kernel, device.traits),
        )

    def usual_choice(self, layer: layers.Pooling2d, inputs: Sequence[Operand], output: Operand) -> Choice:
        return (self._kernel.group_size,)

    def choices(self, layer: layers.Pooling2d, inputs: Sequence[Operand], output: Operand) -> Iterator[Choice]:
        return ((size,) for size in self._kernel.group_sizes())

    def plan(self, choice: Choice, layer: layers.Pooling2d, inputs: Sequence[Operand], output: Operand) -> Plan:
        [x] = inputs
        size, output_size = layer.nhwc(x.shape)[1:3], layer.nhwc(output.shape)[1:3]
        kernel, rule, factors, fraction_bits = layer.window(*size), None, ABSENT, 0
        if self._input.quantisation:
            rule = quantised.for_pooling(layer, self._input, self._output, size, output_size)
            factors = self.device.table(rule.multipliers)
            fraction_bits = quantised.root_fraction_bits(self._input, math.prod(kernel))
        elif layer.mode != "max":
            factors = self.device.table(np.outer(*layer.divisors(size, output_size)).astype(np.float32))
        items, packs = output.size // self._lanes, x.shape[3] // self._lanes if layer.layout == "NHWC" else 1
        pooling = ints(items) + divisor(packs) + ints(quantised.zero_point(self._input), fraction_bits)
        window = arguments.window(layer, kernel, size, output_size)
        tensors = x, factors, output
        return self._kernel.over_items(items, [*tensors, window, pooling + arguments.requantiser(rule)], *choice)
