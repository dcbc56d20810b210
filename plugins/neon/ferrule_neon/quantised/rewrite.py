"""Fuses dequantise, compute, quantise groups that the core leaves as they are. Each keeps the reference's bits."""

from functools import partial

import numpy as np

from ferrule.graph import Descriptor, Graph, Layer, Tensor, layers
from ferrule.passes import Rewriter, rewrite
from ferrule.passes.rewriter import both_ways
from ferrule_neon.quantised import kinds
from ferrule_neon.quantised.dequantising import fuse_dequantising
from ferrule_neon.quantised.fixed_point import byte_addition
from ferrule_neon.quantised.signs import use_native_sign
from ferrule_neon.quantised.tables import Tables, is_narrow
from ferrule_neon.quantised.weights import fits_tiles

_WIDEST_SOFTMAX = 600  # The range of its input, within which float64 holds all powers.


def fuse_quantised_groups(graph: Graph) -> Graph:
    if not any(tensor.info.quantisation for layer in graph.layers for tensor in (*layer.inputs, *layer.outputs)):
        return graph
    graph = use_native_sign(rewrite(fuse_dequantising(graph), _quantise_before_moving))
    return rewrite(graph, partial(_fuse, Tables()), _fuse_residual)


def _quantise_before_moving(layer: Layer, new: Rewriter) -> Tensor | None:
    """Bytes are cheaper to move than the floats that they stand for."""
    quantise = layer.descriptor
    if not isinstance(quantise, layers.Quantize) or not is_narrow(layer.output):
        return None

    def moves(x: Tensor) -> bool:
        source = new.private_producer(x, Descriptor)
        kind = source and source.descriptor
        nearest = isinstance(kind, layers.Resize) and kind.interpolation == "nearest" and is_narrow(layer.output, 1)
        return bool(source and (nearest or isinstance(kind, layers.Movement)) and all(map(stored, source.inputs)))

    def stored(x: Tensor) -> bool:
        return bool(x.is_constant or new.producer(x, layers.Dequantize) or moves(x))

    def quantised(x: Tensor) -> Tensor:
        source = new.producer(x, Descriptor)
        if not source or not moves(x):
            return new.add(quantise, x)
        kind = source.descriptor
        if isinstance(kind, layers.Resize):
            kind = kinds.QuantisedResize(layer.output.info.with_shape(x.shape), kind)
        return new.add(kind, *map(quantised, source.inputs), name=source.name)

    return quantised(layer.inputs[0]) if moves(layer.inputs[0]) else None


def _fuse(tables: Tables, layer: Layer, new: Rewriter) -> Tensor | None:
    if table := tables.tabulate(layer, new):
        return table
    if not isinstance(layer.descriptor, layers.Quantize) or not is_narrow(layer.output):
        return None
    source, output = new.private_producer(layer.inputs[0], Descriptor), layer.output
    if not source or layer.inputs[0].dtype != np.float32:
        return None
    match source.descriptor:
        case layers.Arithmetic() as arithmetic:
            return _fuse_arithmetic(arithmetic, [_stored(x, new) or x for x in source.inputs], output, new)
        case layers.Resize(interpolation="linear") as resize if is_narrow(output, 1):
            x = _stored(source.inputs[0], new)
            return new.add(kinds.QuantisedResize(output.info, resize), x) if x and is_narrow(x, 1) else None
        case layers.Softmax(axis) if axis == output.rank - 1 and is_narrow(output, 1):
            function = tables.functions.get(source.inputs[0])
            if function and is_narrow(function.source, 1) and np.ptp(logits := function.values()) < _WIDEST_SOFTMAX:
                powers = new.constant(np.exp(logits.astype(np.float64) - logits.max()))
                return new.add(kinds.QuantisedSoftmax(output.info), function.source, powers)
    return None


def _stored(real: Tensor, new: Rewriter) -> Tensor | None:
    source = new.producer(real, layers.Dequantize)
    return source.inputs[0] if source and is_narrow(source.inputs[0]) else None


def _fuse_arithmetic(layer: layers.Arithmetic, inputs: list[Tensor], output: Tensor, new: Rewriter) -> Tensor | None:
    a, b = inputs
    if layer.activation and (not layer.activation.bounds or isinstance(layer, layers.Division)):
        return None
    if not all(x.info.quantisation or (x.value is not None and np.isfinite(x.value).all()) for x in inputs):
        return None
    linear = isinstance(layer, layers.Addition | layers.Subtraction) and all(is_narrow(x, 1) for x in (a, b, output))
    addition = byte_addition(layer, a.info, b.info, output.info) if linear else None
    return new.add(kinds.QuantisedArithmetic(output.info, layer, addition), a, b)


def _fuse_residual(layer: Layer, new: Rewriter) -> Tensor | None:
    fields = isinstance(layer.descriptor, kinds.QuantisedArithmetic) and layer.descriptor.addition
    if not fields or layer.inputs[0].shape != layer.inputs[1].shape:
        return None
    for x, residual in both_ways(layer.inputs):
        source = new.private_producer(x, layers.Convolution2d)
        if source and source.descriptor.groups == 1 and len(source.inputs) == 3 and fits_tiles(*source.inputs):
            if x is not layer.inputs[0]:
                fields = fields | {p + end: fields[q + end] for p, q in ("ab", "ba") for end in ("", "_factor")}
            types = {"output": layer.output.info, "convolved": x.info}
            fused = kinds.ResidualConvolution.of(source.descriptor, addition=fields, **types)
            return new.add(fused, *source.inputs, residual, name=source.name)
    return None
