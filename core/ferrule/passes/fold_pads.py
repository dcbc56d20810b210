"""Moves zero padding into the convolution that reads it."""

import dataclasses

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.passes.rewriter import Rewriter, rewrite, scalar


def fold_pads(graph: Graph) -> Graph:
    return rewrite(graph, _fold_pad)


def _fold_pad(layer: Layer, new: Rewriter) -> Tensor | None:
    convolution = layer.descriptor
    if not isinstance(convolution, layers.Convolution2d) or layer.output.info.quantisation:
        return None
    pad = new.producer(layer.inputs[0], layers.Pad)
    if not pad or pad.descriptor.mode != "constant" or scalar(pad.inputs[1]) != 0:
        return None
    batch, rows, columns, channels = convolution.nhwc(pad.descriptor.pads)
    if batch != (0, 0) or channels != (0, 0):
        return None
    (top, bottom), (left, right) = convolution.pads
    pads = (top + rows[0], bottom + rows[1]), (left + columns[0], right + columns[1])
    return new.add(dataclasses.replace(convolution, pads=pads), pad.inputs[0], *layer.inputs[1:])
