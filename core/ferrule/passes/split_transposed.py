"""The sub-pixel split: a transposed convolution as ordinary convolutions whose outputs are interleaved.

Output rows that are equal modulo the stride form a phase. Each phase meets its own few taps of the kernel,
so no multiplication is spent on the zeros between input pixels.
"""

import itertools
import math
from typing import NamedTuple

from ferrule.graph import Dim, Graph, Layer, Quantisation, Tensor, dims, layers
from ferrule.passes.rewriter import Rewriter, rewrite


class _Phase(NamedTuple):
    """One phase along one axis: its kernel taps from last to first, and the convolution that applies them."""

    taps: range
    dilation: int
    pads: tuple[Dim, Dim]


def split_transposed(graph: Graph) -> Graph:
    """Call it after `channels_last`."""
    return rewrite(graph, _split)


def _phases(layer: layers.TransposeConvolution2d, axis: int, kernel: int, size: Dim, output: Dim) -> list[_Phase]:
    stride, dilation, crop = layer.strides[axis], layer.dilations[axis], layer.pads[axis][0]
    first = crop // stride
    count = (crop + output - 1) // stride - first + 1
    common = math.gcd(stride, dilation)
    phases, last_taps = [], {tap * dilation % stride: tap for tap in range(kernel)}
    for phase in range(stride):
        last = last_taps.get(phase)
        if last is None:  # The phase holds only the bias, so its convolution reads only padding.
            phases.append(_Phase(range(0, -1, -1), 1, (count, -size)))
            continue
        taps, spacing = range(last, -1, -(stride // common)), dilation // common
        before = last * dilation // stride - first
        phases.append(_Phase(taps, spacing, (before, count + (len(taps) - 1) * spacing - size - before)))
    return phases


def _split(layer: Layer, new: Rewriter) -> Tensor | None:
    transposed = layer.descriptor
    if not isinstance(transposed, layers.TransposeConvolution2d):
        return None
    x, weights, bias = new.with_bias(layer.inputs)
    kernel, size = dims.fixed(weights.shape), layer.output.shape
    along = [_phases(transposed, axis, kernel[axis + 1], x.shape[axis + 1], size[axis + 1]) for axis in (0, 1)]
    phases = list(itertools.product(*along))
    alike = len({(len(phase.taps), phase.pads) for phase in along[0]}) == 1
    alike &= len({(len(phase.taps), phase.pads) for phase in along[1]}) == 1
    batches = [phases] if alike and transposed.groups == 1 else [[phase] for phase in phases]
    parts = [_convolve(transposed, batch, x, weights, bias, new) for batch in batches]
    if len(phases) == 1:
        return parts[0]
    top, left = (transposed.pads[axis][0] % transposed.strides[axis] for axis in (0, 1))
    return new.add(layers.Interleave(transposed.strides, (top, left), (size[1], size[2])), *parts)


def _convolve(
    transposed: layers.TransposeConvolution2d,
    phases: list[tuple[_Phase, ...]],
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    new: Rewriter,
) -> Tensor:
    """One convolution for `phases`, which share a window. Their channels follow one another."""
    stored, (filters, _, _, depth) = new.reinterpret(weights, None), weights.shape
    slices = [
        layers.Slice((0, y.start, x.start, 0), (filters, len(y), len(x), depth), (1, y.step, x.step, 1))
        for y, x in ((rows.taps, columns.taps) for rows, columns in phases)
    ]
    joined = _join([new.add(taps, stored) for taps in slices], new)
    rows, columns = phases[0]
    convolution = layers.Convolution2d(
        layout="NHWC",
        dilations=(rows.dilation, columns.dilation),
        pads=(rows.pads, columns.pads),
        groups=transposed.groups,
        activation=transposed.activation,
        quantisation=transposed.quantisation,
    )
    joined = new.reinterpret(joined, _repeated(weights.info.quantisation, len(phases)))
    return new.add(convolution, x, joined, _join([new.reinterpret(bias, None)] * len(phases), new))


def _join(parts: list[Tensor], new: Rewriter) -> Tensor:
    return parts[0] if len(parts) == 1 else new.add(layers.Concat(0), *parts)


def _repeated(quantisation: Quantisation | None, times: int) -> Quantisation | None:
    if quantisation is None or quantisation.axis is None:
        return quantisation
    return Quantisation(quantisation.scale * times, quantisation.zero_point * times, axis=0)
