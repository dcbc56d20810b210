"""Convolutions, float and quantised, whose weights `packing` has arranged."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ferrule.graph import Layer, dims, layers, quantised
from ferrule_cl import arguments
from ferrule_cl.arguments import C_TYPES, divisor, ints
from ferrule_cl.device import Device
from ferrule_cl.driver import ABSENT, Address, Launch, LocalMemory
from ferrule_cl.memory import DeviceHandle
from ferrule_cl.workloads import tiling
from ferrule_cl.workloads.base import KernelWorkload, ceil_divide
from ferrule_cl.workloads.packing import Packed, PackedConvolution, PackedDepthwise, is_pointwise

_DEPTHWISE_ROWS = 2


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
    types = {"T": C_TYPES[x.dtype], "WEIGHT": C_TYPES[layer.inputs[1].dtype], "SUM": sum_type}
    return {**types, "QUANTISED": bool(x.quantisation), "ACTIVATION": expression}, epilogue


def _kernel_size(packed: Packed) -> tuple[int, ...]:
    return dims.fixed(packed.weights.shape[1:3])


def _with_extra(tensors: list[Address]) -> list[Address]:
    """The kernels always take a fourth tensor."""
    return [*tensors, ABSENT][:4]


class Depthwise(KernelWorkload[PackedDepthwise]):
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

    def launches(
        self, layer: PackedDepthwise, inputs: Sequence[DeviceHandle], output: DeviceHandle
    ) -> Iterator[Launch]:
        pixels, channels = math.prod(output.shape[:3]), output.shape[3]
        quads = ceil_divide(channels, 4)
        items = ceil_divide(pixels, _DEPTHWISE_ROWS) * quads
        window = arguments.window(layer.convolution, _kernel_size(layer), inputs[0].shape[1:3], output.shape[1:3])
        tensors = _with_extra([handle.address for handle in inputs])
        depthwise = ints(items, pixels, channels) + divisor(quads)
        yield self._kernel.over_items(items, [*tensors, output.address, window, depthwise, self._epilogue])


class Convolution(KernelWorkload[PackedConvolution]):
    """Builds every tile that may suit the layer, so that binding only has to choose."""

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
        macros |= {"TF32_ONLY": packed.product.tf32_only, "FILTERS_ALIGNED": self._filters % 4 == 0}
        self._kernels = {
            tile: device.kernel("convolution", ROWS=tile.rows, COLUMNS=tile.columns, **macros)
            for tile in tiling.useful_tiles(packed.product, self._filters, traits)
        }
        self._group_sizes = tuple((tile, kernel.group_size) for tile, kernel in self._kernels.items())

    def launches(
        self, layer: PackedConvolution, inputs: Sequence[DeviceHandle], output: DeviceHandle
    ) -> Iterator[Launch]:
        tensors = [handle.address for handle in inputs]
        depthwise = tensors.pop() if layer.depthwise else ABSENT
        pixels, steps = math.prod(output.shape[:3]), ceil_divide(max(self._terms, 1), layer.product.block)
        problem = tiling.Problem(
            layer.product, pixels, self._filters, steps, layer.convolution.groups, self._loads, self._sum_bytes
        )
        way = tiling.best_tiling(problem, self._group_sizes, self.device.traits)
        across, padded_filters = way.groups_across(problem), inputs[2].shape[1]
        teams = ints(way.across.bit_length() - 1, way.down.bit_length() - 1, way.slices)
        tiles = ints(pixels, steps, self._filters, padded_filters) + teams + divisor(across)
        tensors = [*_with_extra(tensors), depthwise, output.address]
        scratch, patches = LocalMemory(way.local_bytes(problem)), self._window_and_patches(layer, inputs[0], output)
        yield self._kernels[way.tile].over_groups(
            (across * way.groups_down(problem), problem.groups),
            way.group_size(problem),
            [*tensors, scratch, *patches, tiles, self._epilogue],
        )

    def _window_and_patches(
        self, layer: PackedConvolution, x: DeviceHandle, output: DeviceHandle
    ) -> tuple[bytes, bytes]:
        sliding = layer.depthwise or layer
        size, channels = (x.shape[2:], x.shape[1]) if layer.planar else (x.shape[1:3], x.shape[3])
        window = arguments.window(sliding.convolution, _kernel_size(sliding), size, output.shape[1:3])
        strides = ints(math.prod(x.shape[1:]), *((1, math.prod(size)) if layer.planar else (channels, 1)))
        terms = ints(self._terms) + divisor(self._depth) + divisor(_kernel_size(layer)[1])
        return window, terms + strides + self._depthwise_response
