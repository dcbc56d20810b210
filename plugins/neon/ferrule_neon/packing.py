"""Rearranges weights for the kernels.

Packing is written as layers. For constant weights they are folded at once; for computed ones they run as copies.
"""

import dataclasses

import numpy as np

from ferrule.graph import Graph, Layer, Shape, Tensor, dims, layers
from ferrule.passes import Rewriter, rewrite
from ferrule.passes.packing import padded
from ferrule.plugin.winograd import KERNEL_SIDES, tile_count, transformed_weights
from ferrule_neon.machine import Machine
from ferrule_neon.packed import PackedConvolution, PaddedMatMul
from ferrule_neon.panels import Panel, panel_width, panels
from ferrule_neon.quantised.weights import pack_integers
from ferrule_neon.sizing import divide_up, round_up

_FEWEST_WINOGRAD_CHANNELS = 8
_MOST_TRANSFORMED_WEIGHTS = 256 * 256  # Channels x filters. Larger layers transform their weights in registers.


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
    weights, result = layer.inputs[1].info, layer.output.info
    filters, _, _, depth = dims.fixed(weights.shape)
    depthwise = depth == 1 and filters == convolution.groups
    packed = PackedConvolution(
        result,
        convolution=convolution,
        convolved=result.shape,
        weights=weights,
        method="floats",
        panel_width=round_up(filters, machine.lanes),  # Depthwise weights are one panel.
        depthwise=depthwise,
    )
    return (pack_integers if result.quantisation else _pack_floats)(packed, layer.inputs, new, machine)


def _pack_floats(packed: PackedConvolution, inputs: tuple[Tensor, ...], new: Rewriter, machine: Machine) -> Tensor:
    (x, weights, *rest), convolution = inputs, packed.convolution
    if packed.depthwise:
        return new.add(packed, x, panels(weights, 1, Panel(packed.panel_width), new), *rest)
    (filters, *kernel, depth), groups = dims.fixed(weights.shape), convolution.groups
    plain = (convolution.strides, convolution.dilations, groups) == ((1, 1), (1, 1), 1)
    tileable = plain and kernel[0] == kernel[1] in KERNEL_SIDES and depth >= _FEWEST_WINOGRAD_CHANNELS
    transformed = tileable and _repays_transform(weights, packed.convolved)
    winograd = transformed or (tileable and kernel == [3, 3])
    lean_only = winograd and depth * filters > _MOST_TRANSFORMED_WEIGHTS  # That kernel takes one vector at a time.
    panel = Panel(machine.lanes) if lean_only else _float_panel(filters // groups, depth, machine)
    if transformed:
        rest.append(panels(new.constant(transformed_weights(np.asarray(weights.value))), 1, panel, new))
    packed = dataclasses.replace(packed, panel_width=panel.width, fold=panel.fold)
    packed = dataclasses.replace(packed, winograd=winograd, transformed=transformed)
    return new.add(packed, x, panels(weights, groups, panel, new), *rest)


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


def _float_panel(filters: int, depth: int, machine: Machine) -> Panel:
    """One folded panel, if that leaves fewer lanes idle."""
    lanes, most = machine.lanes, machine.kernels.panel_vectors
    best = Panel(panel_width(filters, machine))
    for fold in (2, 4):
        folded = divide_up(filters * fold, lanes)
        if depth % fold == 0 and 0 < folded <= most and folded * lanes // fold < best.width:
            best = Panel(folded * lanes // fold, fold)
    return best


def _pad_right_matrix(layer: Layer, new: Rewriter, lanes: int) -> Tensor:
    a, b = layer.inputs
    return new.add(PaddedMatMul(layer.output.info), a, padded(b, (*[1] * (b.rank - 1), lanes), new))
