"""Chooses how a quantised convolution sums, and gives its weights and bias the types for that."""

import dataclasses
from typing import NamedTuple

import numpy as np

from ferrule.graph import Tensor, dims, quantised
from ferrule.passes import Rewriter, packing
from ferrule_neon.machine import Machine
from ferrule_neon.packed import OPERANDS_IN_A_LANE, Method, PackedConvolution
from ferrule_neon.panels import Panel, panel_width, panels


class IntegerWeights(NamedTuple):
    method: Method
    weights: Tensor
    bias: Tensor


def pack_integers(packed: PackedConvolution, inputs: tuple[Tensor, ...], new: Rewriter, machine: Machine) -> Tensor:
    method, weights, bias = _integer_weights(packed, inputs, new, machine)
    filters, operands = dims.fixed(weights.shape)[0], OPERANDS_IN_A_LANE[method]
    groups, width = 1, packed.panel_width
    if not packed.depthwise:
        groups = packed.convolution.groups
        width = machine.lanes if method == "wide" else panel_width(filters // groups, machine)
    packed_weights = panels(packing.padded(weights, (1, 1, 1, operands), new), groups, Panel(width, operands), new)
    return new.add(dataclasses.replace(packed, method=method, panel_width=width), inputs[0], packed_weights, bias)


def _integer_weights(
    packed: PackedConvolution, inputs: tuple[Tensor, ...], new: Rewriter, machine: Machine
) -> IntegerWeights:
    """The fastest method whose sums are certain to be exact."""
    x, weights, bias = inputs
    if weights.value is None or bias.value is None or x.dtype.itemsize > 1 or weights.dtype.itemsize > 1:
        return IntegerWeights("wide", packing.centred(weights, np.int32, new), bias)
    assert weights.info.quantisation
    centred = weights.value.astype(np.int16) - weights.info.quantisation.arrays(weights.rank)[1].astype(np.int16)
    offsets, reach = bias.value.astype(np.int64), 255 * np.abs(centred).sum(axis=(1, 2, 3), dtype=np.int64)
    # A dead filter has a minute scale, and so a huge bias. If its result cannot vary, its weights do not matter.
    rule = quantised.for_products(x.info, weights.info, packed.result, packed.convolution.activation)
    dead = rule.apply(offsets - reach) == rule.apply(offsets + reach)
    centred[dead], reach[dead] = 0, 0
    limit = np.where(dead, 2**31, 2**24 if packed.depthwise else 2**31)
    if not ((-limit <= offsets - reach) & (offsets + reach < limit)).all():
        return IntegerWeights("wide", new.constant(centred.astype(np.int32)), bias)
    if packed.depthwise:
        return IntegerWeights("exact floats", *(new.constant(array.astype(np.float32)) for array in (centred, offsets)))
    if machine.kernels.quantised.has_quads and (centred == centred.astype(np.int8)).all():
        # The kernel's bytes still include their zero point. Its sums wrap, so the correction may too.
        zero = quantised.zero_point(x.info) - np.iinfo(x.dtype).min - 128 * machine.kernels.quantised.signed_quads
        offsets -= zero * centred.sum(axis=(1, 2, 3), dtype=np.int64)
        return IntegerWeights("quads", new.constant(centred.astype(np.int8)), new.constant(offsets.astype(np.int32)))
    return IntegerWeights("pairs", new.constant(centred), new.constant(offsets.astype(np.int32)))
