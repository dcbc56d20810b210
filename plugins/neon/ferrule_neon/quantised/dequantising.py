"""Moves float convolutions onto the integer tiles where both their data and their weights are bytes times a scale.

That is so after dynamic quantisation, and wherever a model quantises a layer's inputs but not its result.
"""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from ferrule.graph import Array, Descriptor, Graph, Layer, Tensor, dims, layers, quantised
from ferrule.passes import Rewriter, rewrite
from ferrule.passes.rewriter import Match, both_ways
from ferrule_neon.quantised import kinds
from ferrule_neon.quantised.dynamic import Grid, quantise_to_grid, unmoved
from ferrule_neon.quantised.tables import is_narrow
from ferrule_neon.quantised.weights import MOST_TERMS

_TOLERANCE = 2.0**-22  # Between a weight and its whole number times a step: the rounding of a few float32 operations.
_FEWEST_GROUP_CHANNELS = 8


class Bytes(NamedTuple):
    """What some floats were made from. If they still lack the grid's scale, that is `missing_scale`."""

    stored: Tensor
    grid: Tensor
    missing_scale: Tensor | None = None


def fuse_dequantising(graph: Graph) -> Graph:
    return rewrite(graph, _Fusion().rule)


class _Fusion:
    def __init__(self) -> None:
        self._grids: dict[Tensor, Grid] = {}  # Of dynamically quantised bytes.

    def rule(self, layer: Layer, new: Rewriter) -> Tensor | None:
        if dynamic := quantise_to_grid(layer, new):
            self._grids[dynamic[0]] = dynamic[1]
            return dynamic[0]
        match layer.descriptor:
            case layers.FusedConvolution2d() as fused:
                return self._convolve(Match(fused, layer.inputs, layer.name), layer.output, None, np.ones(1), new)
            case layers.Multiplication(activation=activation) if layer.output.dtype == np.float32:
                return self._scale(layer, activation, new)
            case layers.Addition(activation=activation) if layer.output.dtype == np.float32:
                return _add(layer, activation, new)
        return None

    def _bytes(self, real: Tensor, new: Rewriter) -> Bytes | None:
        source = new.producer(real, Descriptor)
        if not source:
            return None
        match source.descriptor, source.inputs:
            case (layers.Reshape() | layers.Transpose()) as move, [x]:
                found = self._bytes(x, new)
                return found and found._replace(stored=new.add(move, found.stored))
            case layers.Dequantize(), [x] if is_narrow(x, 1):
                return Bytes(
                    x, new.constant(np.array([quantised.scale(x.info), quantised.zero_point(x.info)], np.float32))
                )
            case layers.Multiplication(activation=None), [x, scale]:
                found = self._bytes(x, new)
                return (
                    found._replace(missing_scale=None) if found and found.missing_scale is unmoved(scale, new) else None
                )
            case layers.Subtraction(activation=None), [x, zero]:
                casts = [new.producer(x, layers.Cast), new.producer(unmoved(zero, new), layers.Cast)]
                stored, zero = (cast.inputs[0] if cast else real for cast in casts)
                grid = self._grids.get(unmoved(stored, new))
                return Bytes(stored, grid.tensor, grid.scale) if grid and grid.zero is unmoved(zero, new) else None
        return None

    def _convolve(
        self,
        source: Match[layers.FusedConvolution2d],
        output: Tensor,
        scale: Tensor | None,
        factors: Array,
        new: Rewriter,
    ) -> Tensor | None:
        """For a convolution whose result is then multiplied by `factors`, and by any `scale`."""
        (x, weights, bias, *residual), fused = source.inputs, source.descriptor
        filters, *window = dims.fixed(weights.shape)
        if not 0 < math.prod(window) <= MOST_TERMS or (fused.groups > 1 and window[2] < _FEWEST_GROUP_CHANNELS):
            return None
        found = weights.is_constant and bias.is_constant and filters and self._bytes(x, new)
        if not found or found.missing_scale is not scale or not (whole := _whole_weights(np.asarray(weights.value))):
            return None
        integers, steps = new.constant(whole[0]), new.constant((whole[1] * factors).astype(np.float32))
        convolution = kinds.DequantisingConvolution.of(fused, output=output.info)
        return new.add(convolution, found.stored, integers, bias, steps, found.grid, *residual, name=source.name)

    def _scale(self, layer: Layer, activation: layers.Activation | None, new: Rewriter) -> Tensor | None:
        """The sums of a dynamic quantisation are multiplied by the data's scale, times that of the weights."""
        for x, multiplier in both_ways(layer.inputs):
            source = _open_producer(x, layer, layers.FusedConvolution2d, new)
            if not source or len(source[0].inputs) > 3 or not _is_zero(source[0].inputs[2]):
                continue
            (match, sums), product = source, new.producer(unmoved(multiplier, new), layers.Multiplication)
            pairs = both_ways(product.inputs) if product and not product.descriptor.activation else []
            for scale, constant in [*pairs, (multiplier, new.constant(np.float32(1)))]:
                if constant.value is not None and _is_by_channel(multiplier, x, sums):
                    match = match._replace(descriptor=dataclasses.replace(match.descriptor, activation=activation))
                    if fused := self._convolve(match, sums, unmoved(scale, new), constant.value.ravel(), new):
                        return new.reshape(fused, x.shape)
        return None


def _is_zero(tensor: Tensor) -> bool:
    return tensor.value is not None and not tensor.value.any()


def _is_by_channel(operand: Tensor, x: Tensor, sums: Tensor) -> bool:
    """Whether an operand of x, which is `sums` reshaped, has one value, or one for each channel of `sums`."""
    return operand.info.size == 1 or (
        operand.info.size == sums.shape[3] and operand.shape[-1:] == x.shape[-1:] == sums.shape[3:]
    )


def _open_producer(x: Tensor, user: Layer, kind: type[Any], new: Rewriter) -> tuple[Match[Any], Tensor] | None:
    """The convolution that makes x, and its result before any reshape, if it can still take on x's only user."""
    reshape = new.private_producer(x, layers.Reshape)
    source = new.private_producer(sums := reshape.inputs[0] if reshape else x, kind)
    if not source or x.shape != user.output.shape:
        return None
    layer = source.descriptor
    return None if layer.activation or (layer.scale, layer.shift) != (1, 0) else (source, sums)


def _add(layer: Layer, activation: layers.Activation | None, new: Rewriter) -> Tensor | None:
    """Takes on a bias or a residual."""
    for x, other in both_ways(layer.inputs):
        source = _open_producer(x, layer, kinds.DequantisingConvolution, new)
        if not source or len(source[0].inputs) > 5:
            continue
        (descriptor, (stored, weights, bias, *rest), name), sums = source
        if other.value is not None and _is_by_channel(other, x, sums):
            bias = new.constant(np.asarray(bias.value) + other.value.ravel())
        elif other.info == x.info:
            rest.append(new.reshape(other, sums.shape))
        else:
            continue
        fused = new.add(dataclasses.replace(descriptor, activation=activation), stored, weights, bias, *rest, name=name)
        return new.reshape(fused, x.shape)
    return None


def _whole_weights(weights: Array) -> tuple[Array, Array] | None:
    """Each filter as whole numbers that span a byte at most, and its step, if there are such."""
    rows = weights.reshape(len(weights), -1)
    least, most = np.minimum(rows.min(1), 0), np.maximum(rows.max(1), 0)
    peaks = np.maximum(most, -least)
    if not np.isfinite(peaks).all():
        return None
    if (most - least <= 255).all() and np.array_equal(whole := weights.astype(np.int16), weights):
        return whole, np.ones(len(rows))
    gaps = np.diff(np.sort(rows[:, :4096]), append=np.float32(np.inf))
    gaps = np.where(gaps > 0, gaps, np.inf).min(1)
    whole, steps, left = np.zeros(rows.shape, np.int16), np.ones(len(rows)), np.flatnonzero(peaks)
    for guess in (gaps, peaks / 127, peaks / 128, np.full_like(gaps, gaps.min())):
        step = peaks[left].astype(np.float64) / np.rint(peaks[left] / guess[left]).clip(1, 255)
        numbers = np.rint(rows[left] / step[:, None])
        close = np.abs(numbers * step[:, None] - rows[left]) <= _TOLERANCE * np.abs(rows[left])
        fits = close.all(1) & (np.ptp(numbers, 1) <= 255)
        whole[left[fits]], steps[left[fits]], left = numbers[fits], step[fits], left[~fits]
    return None if left.size else (whole.reshape(weights.shape), steps)
