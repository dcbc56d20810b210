"""Moves activations, residual sums and constant factors into the layer that makes their input."""

import dataclasses

import numpy as np

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.passes.fold_affine import as_affine
from ferrule.passes.rewriter import Rewriter, both_ways, rewrite


def fuse_epilogues(graph: Graph) -> Graph:
    """Every float32 Convolution2d becomes a FusedConvolution2d, and float32 arithmetic takes on activations."""
    return rewrite(graph, _factor_gate, _fuse)


def _factor_gate(layer: Layer, new: Rewriter) -> Tensor | None:
    """x + x * gate becomes x * (gate + 1), which passes over x once."""
    if layer.descriptor != layers.Addition() or layer.output.dtype != np.float32:
        return None
    for x, gated in both_ways(layer.inputs):
        product = new.private_producer(gated, layers.Multiplication)
        for factor, gate in both_ways(product.inputs) if product and not product.descriptor.activation else []:
            if factor is x and gate.shape != x.shape:
                more = new.add(layers.Addition(), gate, new.constant(np.float32(1)))
                return new.add(layers.Multiplication(), x, more)
    return None


def _fuse(layer: Layer, new: Rewriter) -> Tensor | None:
    descriptor = layer.descriptor
    if layer.output.dtype != np.float32:
        return None
    if type(descriptor) is layers.Convolution2d:
        parameters = {field.name: getattr(descriptor, field.name) for field in dataclasses.fields(descriptor)}
        return new.add(layers.FusedConvolution2d(**parameters), *new.with_bias(layer.inputs))
    if isinstance(descriptor, layers.Activation):
        return _fuse_activation(descriptor, layer.inputs[0], new)
    if isinstance(descriptor, layers.Addition) and (fused := _fuse_residual(descriptor, layer, new)):
        return fused
    return _fuse_affine(layer, new)


def _is_open(descriptor: layers.Activated) -> bool:
    """Whether nothing is applied to the layer's sums yet."""
    scaled = isinstance(descriptor, layers.FusedConvolution2d) and (descriptor.scale, descriptor.shift) != (1, 0)
    return not (descriptor.activation or scaled)


def _before_reshape(x: Tensor, new: Rewriter) -> Tensor:
    """Sequences and fully connected layers reach a convolution through reshapes, which need not stop a fusion."""
    reshape = new.private_producer(x, layers.Reshape)
    return reshape.inputs[0] if reshape else x


def _fuse_activation(activation: layers.Activation, x: Tensor, new: Rewriter) -> Tensor | None:
    source = new.private_producer(_before_reshape(x, new), layers.Activated)
    if not source or not _is_open(source.descriptor):
        return None
    fused = dataclasses.replace(source.descriptor, activation=activation)
    return new.reshape(new.add(fused, *source.inputs, name=source.name), x.shape)


def _fuse_residual(addition: layers.Addition, layer: Layer, new: Rewriter) -> Tensor | None:
    for x, residual in both_ways(layer.inputs):
        source = new.private_producer(sums := _before_reshape(x, new), layers.FusedConvolution2d)
        if source and _is_open(source.descriptor) and len(source.inputs) == 3 and residual.info == x.info:
            fused = dataclasses.replace(source.descriptor, activation=addition.activation)
            result = new.add(fused, *source.inputs, new.reshape(residual, sums.shape), name=source.name)
            return new.reshape(result, x.shape)
    return None


def _fuse_affine(layer: Layer, new: Rewriter) -> Tensor | None:
    affine = as_affine(layer)
    if not affine or affine.factor.size != 1:
        return None
    source = new.private_producer(_before_reshape(affine.x, new), layers.FusedConvolution2d)
    if not source:
        return None
    factor, fused = affine.factor.item(), source.descriptor
    fused = dataclasses.replace(fused, scale=fused.scale * factor, shift=fused.shift * factor + affine.offset.item())
    return new.reshape(new.add(fused, *source.inputs, name=source.name), affine.x.shape)
