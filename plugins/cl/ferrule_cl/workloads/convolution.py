"""Convolutions, float and quantised, whose weights `packing` has arranged."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ferrule.graph import Layer, dims, layers, quantised
from ferrule_cl import arguments
from ferrule_cl.arguments import C_TYPES, divisor, ints
from ferrule_cl.device import Device
from ferrule_cl.plans import ABSENT, Address, LocalMemory, Operand, Plan
from ferrule_cl.tuning import Choice
from ferrule_cl.workloads import tiling
from ferrule_cl.workloads.base import Tunable, ceil_divide
from ferrule_cl.workloads.packing import Packed, PackedConvolution, PackedDepthwise, is_pointwise
from ferrule_cl.workloads.products import Tile

_DEPTHWISE_ROWS = 2
_TUNED_DEPTHWISE_ROWS = 1, 2, 4


def _arithmetic(packed: Packed, layer: Layer) -> tuple[dict[str, str | int], bytes]:
    """The macros and the `Epilogue` that weighted.cl needs."""
    x = layer.inputs[0].info
    if x.quantisation:
        terms = math.prod(dims.fixed(packed.weights.shape[1:]))
        largest = terms * quantised.largest_magnitude(x) * quantised.largest_magnitude(packed.weights)
        rule = quantised.for_products(x, packed.weights, packed.output, packed.convolution.activation)
        sum_type, expression = "int" if largest <= np.iinfo(np.int32).max else "long", "x"
        epilogue = ints(quantised.zero_point(x)) + arguments.requantiser(rule)
    else:
        sum_type, (expression, epilogue) = "float", arguments.response(packed.convolution)
    weight_type = C_TYPES[layer.inputs[1].dtype] if x.quantisation else "float"
    types = {"T": C_TYPES[x.dtype], "WEIGHT": weight_type, "SUM": sum_type}
    return {**types, "QUANTISED": bool(x.quantisation), "ACTIVATION": expression}, epilogue


def _kernel_size(packed: Packed) -> tuple[int, ...]:
    return dims.fixed(packed.weights.shape[1:3])


def _with_extra(tensors: Sequence[Address]) -> list[Address]:
    """The kernels always take a fourth tensor."""
    return [*tensors, ABSENT][:4]


class Depthwise(Tunable[PackedDepthwise]):
    """A choice is the pixels for each work item, and a work-group's size."""

    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        macros, self._epilogue = _arithmetic(self.descriptor, layer)
        self._kernel = device.kernel(
            "depthwise",
            ROWS=_DEPTHWISE_ROWS,
            CHANNELS_ALIGNED=self.descriptor.convolution.groups % 4 == 0,
            KERNEL_SIZE=arguments.unrolled_size(_kernel_size(self.descriptor), device.traits),
            **macros,
        )

    def usual_choice(self, layer: PackedDepthwise, inputs: Sequence[Operand], output: Operand) -> Choice:
        return _DEPTHWISE_ROWS, self._kernel.group_size

    def choices(self, layer: PackedDepthwise, inputs: Sequence[Operand], output: Operand) -> Iterator[Choice]:
        return itertools.product(_TUNED_DEPTHWISE_ROWS, self._kernel.group_sizes())

    def plan(self, choice: Choice, layer: PackedDepthwise, inputs: Sequence[Operand], output: Operand) -> Plan:
        rows, group_size = choice
        kernel = self._kernel if rows == _DEPTHWISE_ROWS else self.device.variant(self._kernel, ROWS=rows)
        pixels, channels = math.prod(output.shape[:3]), output.shape[3]
        quads = ceil_divide(channels, 4)
        items = ceil_divide(pixels, rows) * quads
        window = arguments.window(layer.convolution, _kernel_size(layer), inputs[0].shape[1:3], output.shape[1:3])
        tensors = _with_extra(inputs)
        depthwise = ints(items, pixels, channels) + divisor(quads)
        return kernel.over_items(items, [*tensors, output, window, depthwise, self._epilogue], group_size)


class Convolution(Tunable[PackedConvolution]):
    """Builds every tile that may suit the layer, so that binding only has to choose. A choice is a flat Tiling."""

    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        packed, traits = self.descriptor, device.traits
        filters, height, width, self._depth = dims.fixed(packed.weights.shape)
        self._filters, self._terms = filters // packed.convolution.groups, height * width * self._depth
        macros, self._epilogue = _arithmetic(packed, layer)
        self._sum_bytes = 8 if macros["SUM"] == "long" else 4
        if packed.depthwise:
            size = _kernel_size(packed.depthwise)
            macros |= {"GATHER": "GATHER_DEPTHWISE", "KERNEL_SIZE": arguments.unrolled_size(size, traits)}
            self._loads, self._depthwise_response = math.prod(size), arguments.response(packed.depthwise.convolution)[1]
        else:
            quads = "GATHER_PIXELS" if is_pointwise(packed.convolution, packed.weights) else "GATHER_QUADS"
            macros["GATHER"], self._loads = ("GATHER_ELEMENTS", 4) if self._depth % 4 else (quads, 1)
            self._depthwise_response = arguments.response(layers.FusedConvolution2d())[1]
        macros |= {"TENSOR_CORES": packed.product.tensor_cores, "SLICED": traits.local_bytes > 0}
        macros |= {"OPERANDS": packed.product.operands.upper(), "FILTERS_ALIGNED": self._filters % 4 == 0}
        self._kernels = {
            tile: device.kernel("convolution", ROWS=tile.rows, COLUMNS=tile.columns, **macros)
            for tile in tiling.useful_tiles(packed.product, self._filters, traits)
        }
        self._group_sizes = tuple((tile, kernel.group_size) for tile, kernel in self._kernels.items())

    def _problem(self, layer: PackedConvolution, output: Operand) -> tiling.Problem:
        pixels, steps = math.prod(output.shape[:3]), ceil_divide(max(self._terms, 1), layer.product.block)
        groups = layer.convolution.groups
        return tiling.Problem(layer.product, pixels, self._filters, steps, groups, self._loads, self._sum_bytes)

    def usual_choice(self, layer: PackedConvolution, inputs: Sequence[Operand], output: Operand) -> Choice:
        way = tiling.best_tiling(self._problem(layer, output), self._group_sizes, self.device.traits)
        return *way.tile, *way[1:]

    def choices(self, layer: PackedConvolution, inputs: Sequence[Operand], output: Operand) -> Iterator[Choice]:
        return ((*way.tile, *way[1:]) for way in tiling.promising(self._problem(layer, output), self.device.traits))

    def plan(self, choice: Choice, layer: PackedConvolution, inputs: Sequence[Operand], output: Operand) -> Plan:
        tile, problem = Tile(*choice[:2]), self._problem(layer, output)
        way, smallest = tiling.Tiling(tile, *choice[2:]), self._kernels[layer.product.tiles[0]]
        kernel = self._kernels.get(tile) or self.device.variant(smallest, ROWS=tile.rows, COLUMNS=tile.columns)
        tensors: list[Address] = list(inputs)
        depthwise = tensors.pop() if layer.depthwise else ABSENT
        across, padded_filters = way.groups_across(problem), inputs[2].shape[1]
        teams = ints(way.across.bit_length() - 1, way.down.bit_length() - 1, way.slices)
        tiles = ints(problem.pixels, problem.steps, self._filters, padded_filters) + teams + divisor(across)
        tensors = [*_with_extra(tensors), depthwise, output]
        scratch, patches = LocalMemory(way.local_bytes(problem)), self._window_and_patches(layer, inputs[0], output)
        return kernel.over_groups(
            (across * way.groups_down(problem), problem.groups),
            way.group_size(problem),
            [*tensors, scratch, *patches, tiles, self._epilogue],
        )

    def _window_and_patches(self, layer: PackedConvolution, x: Operand, output: Operand) -> tuple[bytes, bytes]:
        sliding = layer.depthwise or layer
        size, channels = (x.shape[2:], x.shape[1]) if layer.planar else (x.shape[1:3], x.shape[3])
        window = arguments.window(sliding.convolution, _kernel_size(sliding), size, output.shape[1:3])
        strides = ints(math.prod(x.shape[1:]), *((1, math.prod(size)) if layer.planar else (channels, 1)))
        terms = ints(self._terms) + divisor(self._depth) + divisor(_kernel_size(layer)[1])
        return window, terms + strides + self._depthwise_response
