"""Rearranges weights for the kernels.

Packing is written as layers. For constant weights they are folded at once; for computed ones they run as copies.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ferrule.graph import Descriptor, Graph, Layer, Requirements, Shape, Sizes, Tensor, TensorInfo, dims, layers
from ferrule.graph.quantised import largest_magnitude
from ferrule.passes import Rewriter, rewrite
from ferrule.plugin.winograd import KERNEL_SIDES, tile_count, transformed_weights
from ferrule_neon import parameters
from ferrule_neon.machine import Machine
from ferrule_neon.parameters import Fields
from ferrule_neon.sizing import divide_up, round_up

_INTEGER_VECTORS = 2  # As in quantised_convolution.c.
_FEWEST_WINOGRAD_CHANNELS = 8
_MOST_TRANSFORMED_WEIGHTS = 256 * 256  # Channels x filters. Larger layers transform their weights in registers.


class Panel(NamedTuple):
    """How many filters are packed side by side, and over how many lanes each is folded (see product.h)."""

    width: int
    fold: int = 1


@dataclass(frozen=True)
class Packed(Descriptor):
    """Stands for a layer whose inputs no longer have their usual shapes."""

    arity = (2, 5)
    result: TensorInfo

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return self.result

    def resolve(self, sizes: Sizes) -> Self:
        """Its planner evaluates the little that it needs."""
        return self


@dataclass(frozen=True, kw_only=True)
class PackedConvolution(Packed):
    """An NHWC convolution. Inputs: data, packed weights, bias, then any residual, then any `transformed` weights."""

    convolution: layers.Convolution2d
    convolved: Shape  # The result's shape, before any `row_phases` are interleaved.
    weights: TensorInfo  # As they were before packing.
    panel_width: int
    fold: int
    row_phases: int = 1
    depthwise: bool = False
    winograd: bool = False
    transformed: bool = False
    wide_sums: bool = False

    @cached_property
    def kernel(self) -> tuple[int, ...]:
        return dims.fixed(self.weights.shape[1:3])

    @cached_property
    def epilogue(self) -> Fields:
        layer = self.convolution
        if isinstance(layer, layers.FusedConvolution2d):
            return parameters.epilogue(layer.activation, layer.scale, layer.shift)
        return parameters.epilogue(None)

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> dims.Dim:
        return self.convolution.work([inputs[0], self.weights], output)


class PaddedMatMul(Packed):
    """A BatchMatMul whose right matrix has its rows padded to whole vectors."""

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> dims.Dim:
        return layers.BatchMatMul().work(inputs, output)


def pack_weights(graph: Graph, machine: Machine) -> Graph:
    def rule(layer: Layer, new: Rewriter) -> Tensor | None:
        match layer.descriptor:
            case layers.Convolution2d() as convolution:
                return _pack_convolution(convolution, layer, new, machine)
            case layers.Interleave() as interleave:
                return _absorb_interleave(interleave, layer, new)
            case layers.BatchMatMul():
                return _pad_right_matrix(layer, new, machine.lanes)
        return None

    return rewrite(graph, rule)


def _pack_convolution(convolution: layers.Convolution2d, layer: Layer, new: Rewriter, machine: Machine) -> Tensor:
    x, weights, *rest = layer.inputs
    filters, *kernel, depth = dims.fixed(weights.shape)
    quantised, groups = bool(x.info.quantisation), convolution.groups
    depthwise = depth == 1 and filters == groups
    plain = (convolution.strides, convolution.dilations, groups) == ((1, 1), (1, 1), 1) and not quantised
    tileable = plain and kernel[0] == kernel[1] in KERNEL_SIDES and depth >= _FEWEST_WINOGRAD_CHANNELS
    transformed = tileable and _repays_transform(weights, layer.output.shape)
    winograd = transformed or (tileable and kernel == [3, 3])
    if depthwise:
        groups, panel = 1, Panel(round_up(filters, machine.lanes))
    elif quantised:
        panel = Panel(_INTEGER_VECTORS * machine.lanes)
    elif winograd and depth * filters > _MOST_TRANSFORMED_WEIGHTS:
        panel = Panel(machine.lanes)  # The lean kernel takes one vector of filters at a time.
    else:
        panel = _float_panel(filters // groups, depth, machine)
    if transformed:
        rest.append(_panels(new.constant(transformed_weights(np.asarray(weights.value))), 1, panel, new))
    descriptor = PackedConvolution(
        layer.output.info,
        convolution=convolution,
        convolved=layer.output.shape,
        weights=weights.info,
        panel_width=panel.width,
        fold=panel.fold,
        depthwise=depthwise,
        winograd=winograd,
        transformed=transformed,
        wide_sums=quantised and _needs_wide_sums(*layer.inputs),
    )
    return new.add(descriptor, x, _panels(_centred(weights, new) if quantised else weights, groups, panel, new), *rest)


def _repays_transform(weights: Tensor, output: Shape) -> bool:
    """Transformed weights are many times larger, so they need enough tiles to be read for."""
    filters, kernel, _, depth = dims.fixed(weights.shape)
    batch, height, width, _ = output
    few = isinstance(height, int) and isinstance(width, int) and batch == 1 and tile_count(height, width, kernel) < 8
    return weights.is_constant and not few and depth * filters <= _MOST_TRANSFORMED_WEIGHTS


def _absorb_interleave(interleave: layers.Interleave, layer: Layer, new: Rewriter) -> Tensor | None:
    """Where nothing is cropped, a direct convolution can write each row of phases to its place."""
    source = new.private_producer(layer.inputs[0], PackedConvolution)
    if not source or len(layer.inputs) > 1 or len(source.inputs) > 3 or layer.output.dtype != np.float32:
        return None
    packed, (down, across) = source.descriptor, interleave.strides
    _, height, width, filters = packed.convolved
    whole = (interleave.offset, interleave.size) == ((0, 0), (height * down, width * across))
    if not whole or packed.winograd or packed.depthwise or filters // down % packed.panel_width != 0:
        return None
    return new.add(dataclasses.replace(packed, result=layer.output.info, row_phases=down), *source.inputs)


def _needs_wide_sums(x: Tensor, weights: Tensor, bias: Tensor) -> bool:
    products = largest_magnitude(x.info) * largest_magnitude(weights.info) * math.prod(dims.fixed(weights.shape[1:]))
    return bias.value is None or bool(products + np.abs(bias.value, dtype=np.float64).max(initial=0) >= 2**31)


def _float_panel(filters: int, depth: int, machine: Machine) -> Panel:
    """One folded panel if that leaves fewer lanes idle; else the fewest panels, about equally full."""
    lanes, most = machine.lanes, machine.kernels.panel_vectors
    vectors = max(1, divide_up(filters, lanes))
    best = Panel(divide_up(vectors, divide_up(vectors, most)) * lanes)
    for fold in (2, 4):
        folded = divide_up(filters * fold, lanes)
        if depth % fold == 0 and 0 < folded <= most and folded * lanes // fold < best.width:
            best = Panel(folded * lanes // fold, fold)
    return best


def _centred(weights: Tensor, new: Rewriter) -> Tensor:
    assert weights.info.quantisation
    zero_points = new.constant(weights.info.quantisation.arrays(weights.rank)[1].astype(np.int32))
    return new.add(layers.Subtraction(), new.add(layers.Cast(np.int32), new.reinterpret(weights, None)), zero_points)


def _panels(weights: Tensor, groups: int, panel: Panel, new: Rewriter) -> Tensor:
    """[filters, ...] weights as [group, panel, ... / fold, width, fold], with zeros to fill each group's last panel."""
    filters, size = weights.shape[0] // groups, dims.product(weights.shape[1:])
    panels = dims.ceil_divide(filters, panel.width)
    grouped = _pad_with_zeros(new.reshape(weights, (groups, filters, size)), 1, panels * panel.width, new)
    split = new.reshape(grouped, (groups, panels, panel.width, size // panel.fold, panel.fold))
    return new.transpose(split, (0, 1, 3, 2, 4))


def _pad_with_zeros(x: Tensor, axis: int, size: dims.Dim, new: Rewriter) -> Tensor:
    if size == x.shape[axis]:
        return x
    pads = tuple((0, size - present if index == axis else 0) for index, present in enumerate(x.shape))
    return new.add(layers.Pad(pads), x, new.constant(np.zeros((), x.dtype)))


def _pad_right_matrix(layer: Layer, new: Rewriter, lanes: int) -> Tensor:
    a, b = layer.inputs
    padded = _pad_with_zeros(b, b.rank - 1, dims.ceil_divide(b.shape[-1], lanes) * lanes, new)
    return new.add(PaddedMatMul(layer.output.info), a, padded)
