"""Products of two tensors that are both computed. Products with weights are convolutions."""

import math
from collections.abc import Iterator, Sequence

from ferrule.graph import Layer, layers
from ferrule.plugin.regions import broadcast_strides
from ferrule_cl.arguments import C_TYPES, axes, divisor, ints
from ferrule_cl.device import Device
from ferrule_cl.plans import Operand, Plan
from ferrule_cl.workloads.base import KernelWorkload, ceil_divide

_ROWS = 4


class MatMul(KernelWorkload[layers.BatchMatMul]):
    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        dtype = layer.output.dtype
        wrapping = ("u" if dtype.kind == "i" else "") + C_TYPES[dtype]
        self._kernel = device.kernel("matmul", T=wrapping, ROWS=_ROWS)

    def launches(self, layer: layers.BatchMatMul, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        a, b = inputs
        rows, columns = output.shape[-2:]
        batch, strides = broadcast_strides(output.shape[:-2], a.shape[:-2], b.shape[:-2])
        tiles = ceil_divide(rows, _ROWS), ceil_divide(columns, 4)
        items = math.prod(batch) * math.prod(tiles)
        product = ints(items, rows, a.shape[-1], columns) + b"".join(map(divisor, tiles))
        yield self._kernel.over_items(items, [a, b, output, product, axes(batch, *strides)])
