"""For `precision="fast"`: float convolutions on dot products of bfloat16, where those are the cheapest."""

import dataclasses
import math

import numpy as np

from ferrule.graph import Array, Graph, Layer, Tensor, dims, layers
from ferrule.passes import Rewriter, rewrite
from ferrule_neon import parameters
from ferrule_neon.floats.convolution import FloatConvolution
from ferrule_neon.floats.typical import typical_sizes
from ferrule_neon.floats.winograd import method_to_pack_for
from ferrule_neon.machine import Machine
from ferrule_neon.quantised import kinds, layouts
from ferrule_neon.quantised.weights import window_fields
from ferrule_neon.sizing import divide_up

_ROUNDING_COST = 4  # Vector operations, for each vector of the input.
_WORTH_THE_ERROR = 0.85  # A layer takes bfloat16 if that brings its cost down to this share.


def pack_bfloat16(graph: Graph, machine: Machine) -> Graph:
    """Call it before the float layers are packed."""

    def rule(layer: Layer, new: Rewriter) -> Tensor | None:
        convolution = layer.descriptor
        if not isinstance(convolution, layers.FusedConvolution2d) or convolution.groups > 1:
            return None
        x, weights, bias, *residual = layer.inputs
        if weights.value is None or bias.value is None or not weights.value.size:
            return None
        fields = window_fields(convolution, weights.value.shape, 1)
        if 2 * fields["run_length"] % machine.kernels.quantised.step_bytes or not _pays(convolution, layer, machine):
            return None
        operands = _rounded(weights.value).reshape(len(weights.value), fields["runs"], -1)
        panels, chosen = layouts.product_panels(operands, [bias.value], 1, machine)
        fields |= chosen | {"input": parameters.storage(x.info)}
        fields["epilogue"] = parameters.epilogue(convolution.activation, convolution.scale, convolution.shift)
        packed = kinds.Bfloat16Convolution(
            layer.output.info, convolution=convolution, weights=weights.info, fields=fields
        )
        return new.add(packed, x, new.constant(panels), *residual)

    return rewrite(graph, rule) if machine.kernels.quantised.has_bfloat16() else graph


def _rounded(values: Array) -> Array:
    """The bits of the nearest bfloat16, with halves going to even."""
    bits = np.where(np.isnan(values), np.float32("nan"), values).view(np.uint32)
    return np.asarray((bits + (0x7FFF + (bits >> 16 & 1))) >> 16).astype(np.uint16, order="C")


def _pays(convolution: layers.FusedConvolution2d, layer: Layer, machine: Machine) -> bool:
    """At a typical size, against the best float kernel."""
    (x, weights), result, lanes = layer.inputs[:2], layer.output.info, machine.lanes
    floats = FloatConvolution(
        result, convolution=convolution, convolved=result.shape, weights=weights.info, panel_width=lanes
    )
    sizes = typical_sizes(x.shape, result.shape)
    geometry = floats.geometry(sizes.shape(x.shape), sizes)
    if not geometry.pixels:
        return False
    method = method_to_pack_for(geometry, True, machine)
    float_cost = dataclasses.replace(floats, method=method).plan(geometry, machine).work
    inputs = math.prod(sizes.shape(x.shape)) // lanes
    dots = geometry.pixels * divide_up(geometry.filters, lanes) * (math.prod(dims.fixed(weights.shape[1:])) // 2 + 8)
    return dots + _ROUNDING_COST * inputs < _WORTH_THE_ERROR * float_cost
