"""Factors for each channel of each image, as squeeze-and-excitation blocks make them."""

import dataclasses

import numpy as np

from ferrule.graph import Layer, Tensor, dims, layers
from ferrule.passes import Rewriter
from ferrule.passes.rewriter import both_ways
from ferrule_neon.floats.affine import Affine
from ferrule_neon.floats.convolution import FloatConvolution
from ferrule_neon.machine import Machine

_FEWEST_ROWS = 8
_SHORT_RUN_VECTORS = 4


def _is_per_channel(operand: Tensor, x: Tensor) -> bool:
    return x.rank == 4 and operand.shape == (x.shape[0], 1, 1, x.shape[3]) != x.shape


def absorb_gate(layer: Layer, new: Rewriter) -> Tensor | None:
    """A pointwise convolution scales its weights instead of its input, if there are fewer of them."""
    packed = layer.descriptor
    if not isinstance(packed, FloatConvolution) or not packed.pointwise or packed.convolution.groups > 1:
        return None
    product = new.private_producer(layer.inputs[0], layers.Multiplication)
    for x, gate in both_ways(product.inputs) if product and not product.descriptor.activation else []:
        if _is_per_channel(gate, x) and not dims.non_negative(layer.output.shape[3] - x.shape[1] * x.shape[2]):
            return new.add(dataclasses.replace(packed, gated=True), x, *layer.inputs[1:], gate)
    return None


def lengthen_runs(machine: Machine, layer: Layer, new: Rewriter) -> Tensor | None:
    """With few channels, arithmetic is quicker on an operand that is repeated for a whole row."""
    if (
        not isinstance(layer.descriptor, layers.Arithmetic | Affine)
        or layer.output.dtype != np.float32
        or layer.output.rank != 4
    ):
        return None
    _, height, width, channels = layer.output.shape
    if not dims.non_negative(_SHORT_RUN_VECTORS * machine.lanes - 1 - channels) or dims.non_negative(
        _FEWEST_ROWS - height
    ):
        return None
    short = [tensor.shape[-1:] == (channels,) and set(tensor.shape[-3:-1]) <= {1} for tensor in layer.inputs]
    if short.count(False) != 1 or 1 in (width, channels):
        return None
    row = layers.Broadcast((1, 1, width, channels))
    return new.add(layer.descriptor, *(new.add(row, x) if s else x for x, s in zip(layer.inputs, short, strict=True)))
