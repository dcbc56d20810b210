"""Rearranges float weights for the kernels.

Packing is written as layers. For constant weights they are folded at once; for computed ones they run as copies.
"""

import dataclasses

import numpy as np

from ferrule.graph import Graph, Layer, Tensor, dims, layers
from ferrule.passes import Rewriter, rewrite
from ferrule.passes.packing import padded, repeat_channels
from ferrule.plugin.winograd import transformed_lines, transformed_weights
from ferrule_neon.floats.convolution import FloatConvolution
from ferrule_neon.floats.mat_mul import PaddedMatMul
from ferrule_neon.floats.typical import typical_sizes
from ferrule_neon.floats.winograd import method_to_pack_for
from ferrule_neon.machine import Machine
from ferrule_neon.panels import Panel, panel_width, panels
from ferrule_neon.sizing import divide_up, round_up


def pack_floats(graph: Graph, machine: Machine) -> Graph:
    def rule(layer: Layer, new: Rewriter) -> Tensor | None:
        match layer.descriptor:
            case layers.FusedConvolution2d() as convolution:
                return _pack_convolution(convolution, layer, new, machine)
            case layers.Interleave() as interleave:
                return _absorb_interleave(interleave, layer, new)
            case layers.BatchMatMul():
                a, b = layer.inputs
                return new.add(PaddedMatMul(layer.output.info), a, padded(b, (*[1] * (b.rank - 1), machine.lanes), new))
        return None

    return rewrite(graph, rule)


def _pack_convolution(convolution: layers.FusedConvolution2d, layer: Layer, new: Rewriter, machine: Machine) -> Tensor:
    (x, weights, *rest), result, groups = layer.inputs, layer.output.info, convolution.groups
    filters, _, _, depth = dims.fixed(weights.shape)
    if depth == 1 and 1 < groups < filters < groups * machine.lanes:  # Repeating each channel makes it depthwise.
        x, groups = repeat_channels(x, filters // groups, new), filters
        convolution = dataclasses.replace(convolution, groups=groups)
    depthwise = depth == 1 and filters == groups
    panel = Panel(round_up(filters, machine.lanes)) if depthwise else _panel(filters // groups, depth, machine)
    packed = FloatConvolution(
        result,
        convolution=convolution,
        convolved=result.shape,
        weights=weights.info,
        panel_width=panel.width,
        fold=panel.fold,
        depthwise=depthwise,
    )
    if depthwise:
        return new.add(packed, x, panels(weights, 1, panel, new), *rest)
    sizes = typical_sizes(x.shape, result.shape)
    method = method_to_pack_for(packed.geometry(sizes.shape(x.shape), sizes), weights.is_constant, machine)
    if method == "winograd_lean":  # That kernel takes one vector at a time.
        panel = Panel(machine.lanes)
    elif method:
        value = np.asarray(weights.value)
        value = transformed_weights(value) if method == "winograd" else transformed_lines(value, convolution.strides[1])
        rest.append(panels(new.constant(value), 1, panel, new))
    packed = dataclasses.replace(packed, panel_width=panel.width, method=method)
    inputs = x, panels(weights, groups, panel, new), *rest
    activation, busy = convolution.activation, filters * (1 if method else panel.fold)
    if (
        activation
        and not activation.bounds
        and busy <= machine.lanes // 2
        and (convolution.scale, convolution.shift) == (1, 0)
    ):
        # Most lanes would be idle, so the function is cheaper in a pass of its own.
        plain = dataclasses.replace(packed, convolution=dataclasses.replace(convolution, activation=None))
        return new.add(activation, new.add(plain, *inputs))
    return new.add(packed, *inputs)


def _absorb_interleave(interleave: layers.Interleave, layer: Layer, new: Rewriter) -> Tensor | None:
    """Where nothing is cropped, a direct convolution can write each row of phases to its place."""
    source = new.private_producer(layer.inputs[0], FloatConvolution)
    if not source or len(layer.inputs) > 1 or len(source.inputs) > 3:
        return None
    packed, (down, across) = source.descriptor, interleave.strides
    _, height, width, filters = packed.convolved
    whole = (interleave.offset, interleave.size) == ((0, 0), (height * down, width * across))
    if not whole or packed.method or packed.depthwise or filters // down % packed.panel_width != 0:
        return None
    return new.add(dataclasses.replace(packed, result=layer.output.info, row_phases=down), *source.inputs)


def _panel(filters: int, depth: int, machine: Machine) -> Panel:
    """One folded panel, if that leaves fewer lanes idle."""
    lanes, most = machine.lanes, machine.kernels.panel_vectors
    best = Panel(panel_width(filters, machine))
    for fold in (2, 4):
        folded = divide_up(filters * fold, lanes)
        if depth % fold == 0 and 0 < folded <= most and folded * lanes // fold < best.width:
            best = Panel(folded * lanes // fold, fold)
    return best
