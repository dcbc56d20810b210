"""Resizing, two adjacent axes at a time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ferrule.graph import Array, Layer, dims, layers
from ferrule_cl.arguments import C_TYPES, divisor, ints
from ferrule_cl.device import Device
from ferrule_cl.plans import Operand, Plan
from ferrule_cl.workloads.base import KernelWorkload, lanes_for

_SAMPLE = np.dtype([("index", np.int32), ("weight", np.float32)])


class Resize(KernelWorkload[layers.Resize]):
    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        [x] = layer.inputs
        self._axes = self.descriptor.changed_axes(x.shape)
        self._lanes = lanes_for(dims.product(x.shape[self._axes[-1] + 1 :]))
        linear = self.descriptor.interpolation == "linear"
        self._kernel = device.kernel("resize", T=C_TYPES[x.dtype], LANES=self._lanes, LINEAR=linear)

    def launches(self, layer: layers.Resize, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        [x] = inputs
        sizes = [x.shape[axis] for axis in self._axes]
        tables = [_samples(layer, axis, x.shape, output.shape[axis]) for axis in self._axes]
        if len(tables) == 1:
            sizes, tables = [1, *sizes], [np.array([(0, -1)], _SAMPLE), *tables]
        items, packs = output.size // self._lanes, math.prod(x.shape[self._axes[-1] + 1 :]) // self._lanes
        resize = ints(items, *sizes) + b"".join(map(divisor, (*map(len, tables), packs)))
        samples = self.device.table(np.concatenate(tables))
        yield self._kernel.over_items(items, [x, samples, output, resize])


def _samples(layer: layers.Resize, axis: int, shape: tuple[int, ...], target: int) -> Array:
    table = np.empty(target, _SAMPLE)
    table["index"], table["weight"] = layer.samples(axis, shape[axis], target)
    if axis not in layer.changed_axes(shape):
        table["weight"] = -1
    return table
