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
    x = layer.inputs[0]
    reshape = new.producer(x, layers.Reshape)  # A sequence is padded before it becomes an image of one row.
    pad = new.producer(reshape.inputs[0] if reshape else x, layers.Pad)
    if not pad or pad.descriptor.mode != "constant" or scalar(pad.inputs[1]) != 0:
        return None
    source, pads = pad.inputs[0], pad.descriptor.pads
    if reshape:
        row = convolution.nhwc(range(4))[1]
        if (*x.shape[:row], *x.shape[row + 1 :]) != reshape.inputs[0].shape or x.shape[row] != 1:
            return None
        source, pads = (
            new.reshape(source, (*source.shape[:row], 1, *source.shape[row:])),
            (*pads[:row], (0, 0), *pads[row:]),
        )
    batch, rows, columns, channels = convolution.nhwc(pads)
    if batch != (0, 0) or channels != (0, 0):
        return None
    (top, bottom), (left, right) = convolution.pads
    pads = (top + rows[0], bottom + rows[1]), (left + columns[0], right + columns[1])
    return new.add(dataclasses.replace(convolution, pads=pads), source, *layer.inputs[1:])
