"""Rearranges weights for the kernels.

Packing is written as layers. For constant weights they are folded at once; for computed ones they run as copies.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ferrule.graph import Descriptor, Graph, Layer, Requirements, Tensor, TensorInfo, dims, layers
from ferrule.graph.quantised import largest_magnitude
from ferrule.passes import Rewriter, rewrite
from ferrule.plugin.winograd import transformed_weights
from ferrule_neon.machine import Machine
from ferrule_neon.sizing import divide_up, round_up

_INTEGER_VECTORS = 2  # As in quantised_convolution.c.
_FEWEST_WINOGRAD_CHANNELS = 8
_MOST_TRANSFORMED_WEIGHTS = 256 * 256  # Channels x filters. Larger layers transform their weights in registers.


@dataclass(frozen=True)
class PackedConvolution(Descriptor):
    """An NHWC convolution. Inputs: data, packed weights, bias, then any residual, then any `transformed` weights."""

    arity = (3, 5)
    convolution: layers.Convolution2d
    weights: TensorInfo  # As they were before packing.
    result: TensorInfo
    panel_width: int
    depthwise: bool
    winograd: bool
    transformed: bool
    wide_sums: bool

    @property
    def kind(self) -> str:
        return "Convolution2d"

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return self.result


def pack_weights(graph: Graph, machine: Machine) -> Graph:
    def rule(layer: Layer, new: Rewriter) -> Tensor | None:
        match layer.descriptor:
            case layers.Convolution2d() as convolution:
                return _pack_convolution(convolution, layer, new, machine)
            case layers.BatchMatMul():
                return _pad_right_matrix(layer, new, machine.lanes)
        return None

    return rewrite(graph, rule)


def _pack_convolution(convolution: layers.Convolution2d, layer: Layer, new: Rewriter, machine: Machine) -> Tensor:
    x, weights, *rest = layer.inputs
    filters, *kernel, depth = dims.fixed(weights.shape)
    quantised, groups = bool(x.info.quantisation), convolution.groups
    depthwise = depth == 1 and filters == groups
    width = round_up(filters, machine.lanes) if depthwise else _panel_width(filters // groups, quantised, machine)
    packed = _panels(_centred(weights, new) if quantised else weights, 1 if depthwise else groups, width, new)
    plain = (kernel, convolution.strides, convolution.dilations, groups) == ([3, 3], (1, 1), (1, 1), 1)
    winograd = plain and not quantised and depth >= _FEWEST_WINOGRAD_CHANNELS
    transformed = False
    if winograd and weights.value is not None and depth * filters <= _MOST_TRANSFORMED_WEIGHTS:
        rest.append(_panels(new.constant(transformed_weights(weights.value)), 1, width, new))
        transformed = True
    flags = depthwise, winograd, transformed, quantised and _needs_wide_sums(*layer.inputs)
    return new.add(PackedConvolution(convolution, weights.info, layer.output.info, width, *flags), x, packed, *rest)


def _needs_wide_sums(x: Tensor, weights: Tensor, bias: Tensor) -> bool:
    products = largest_magnitude(x.info) * largest_magnitude(weights.info) * math.prod(dims.fixed(weights.shape[1:]))
    return bias.value is None or bool(products + np.abs(bias.value, dtype=np.float64).max(initial=0) >= 2**31)


def _panel_width(filters: int, quantised: bool, machine: Machine) -> int:
    """The fewest panels, about equally full."""
    if quantised:
        return _INTEGER_VECTORS * machine.lanes
    vectors = max(1, divide_up(filters, machine.lanes))
    return divide_up(vectors, divide_up(vectors, machine.kernels.panel_vectors)) * machine.lanes


def _centred(weights: Tensor, new: Rewriter) -> Tensor:
    assert weights.info.quantisation
    zero_points = new.constant(weights.info.quantisation.arrays(weights.rank)[1].astype(np.int32))
    return new.add(layers.Subtraction(), new.add(layers.Cast(np.int32), new.reinterpret(weights, None)), zero_points)


def _panels(weights: Tensor, groups: int, width: int, new: Rewriter) -> Tensor:
    """[filters, ...] weights as [group, panel, ..., width], with zeros to fill each group's last panel."""
    filters, size = weights.shape[0] // groups, dims.product(weights.shape[1:])
    panels = dims.ceil_divide(filters, width)
    grouped = _pad_with_zeros(new.reshape(weights, (groups, filters, size)), 1, panels * width, new)
    return new.transpose(new.reshape(grouped, (groups, panels, width, size)), (0, 1, 3, 2))


def _pad_with_zeros(x: Tensor, axis: int, size: dims.Dim, new: Rewriter) -> Tensor:
    if size == x.shape[axis]:
        return x
    pads = tuple((0, size - present if index == axis else 0) for index, present in enumerate(x.shape))
    return new.add(layers.Pad(pads), x, new.constant(np.zeros((), x.dtype)))


@dataclass(frozen=True)
class PaddedMatMul(Descriptor):
    """A BatchMatMul whose right matrix has its rows padded to whole vectors."""

    arity = (2, 2)
    result: TensorInfo

    @property
    def kind(self) -> str:
        return "BatchMatMul"

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return self.result


def _pad_right_matrix(layer: Layer, new: Rewriter, lanes: int) -> Tensor:
    a, b = layer.inputs
    padded = _pad_with_zeros(b, b.rank - 1, dims.ceil_divide(b.shape[-1], lanes) * lanes, new)
    return new.add(PaddedMatMul(layer.output.info), a, padded)
