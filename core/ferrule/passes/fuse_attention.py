"""Recognises scaled dot-product attention: a product, factors, a mask, a softmax and another product."""

import numpy as np

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.passes.fold_affine import as_affine
from ferrule.passes.rewriter import Rewriter, both_ways, rewrite


def fuse_attention(graph: Graph) -> Graph:
    """Makes Attention layers of float32. Call it after `lower`."""
    return rewrite(graph, _fuse)


def _fuse(layer: Layer, new: Rewriter) -> Tensor | None:
    if not isinstance(layer.descriptor, layers.BatchMatMul) or layer.output.dtype != np.float32:
        return None
    weights, values = layer.inputs
    softmax = new.private_producer(weights, layers.Softmax)
    if not softmax or softmax.descriptor.axis != weights.rank - 1:
        return None
    for scores, *mask in _unmasked(softmax.inputs[0], new):
        scores, scale = _unscaled(scores, new)
        product = new.private_producer(scores, layers.BatchMatMul)
        if not product or any(tensor.rank != layer.output.rank for tensor in (*product.inputs, values, weights)):
            continue
        (queries, query_scale), (keys, key_scale) = (_unscaled(tensor, new) for tensor in product.inputs)
        if keys.shape[-1] == values.shape[-2]:  # Else the mask might repeat a single key.
            return new.add(layers.Attention(scale * query_scale * key_scale), queries, keys, values, *mask)
    return None


def _unmasked(scores: Tensor, new: Rewriter) -> list[tuple[Tensor, ...]]:
    """The ways to read `scores`: as a product alone, or as a product and a mask."""
    addition = new.private_producer(scores, layers.Addition)
    if not addition or addition.descriptor.activation:
        return [(scores,)]
    return [(x, mask) for x, mask in both_ways(addition.inputs) if x.rank == scores.rank]


def _unscaled(tensor: Tensor, new: Rewriter) -> tuple[Tensor, float]:
    """A tensor as another one times a constant."""
    source = new.private_producer(tensor, layers.Arithmetic)
    affine = source and as_affine(Layer(source.name, source.descriptor, source.inputs, (tensor,)))
    if not affine or affine.factor.size != 1 or affine.offset.any():
        return tensor, 1.0
    inner, scale = _unscaled(affine.x, new)
    return inner, scale * affine.factor.item()
