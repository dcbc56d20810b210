"""Computes half-precision layers in float32, for backends that have no half arithmetic."""

import dataclasses

import numpy as np

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.passes.rewriter import Rewriter, rewrite


def widen_half(graph: Graph) -> Graph:
    """Afterwards only casts and movement touch float16. Between widened layers, tensors stay in float32."""
    wide: dict[Tensor, Tensor] = {}

    def widened(tensor: Tensor, new: Rewriter) -> Tensor:
        if tensor.dtype == np.float16 and tensor not in wide:
            wide[tensor] = new.add(layers.Cast(np.float32), tensor)
        return wide.get(tensor, tensor)

    def rule(layer: Layer, new: Rewriter) -> Tensor | None:
        descriptor = layer.descriptor
        if not any(tensor.dtype == np.float16 for tensor in (*layer.inputs, *layer.outputs)):
            return None
        if isinstance(descriptor, layers.Cast | layers.Movement) and not wide.keys() & layer.inputs:
            return None
        if isinstance(descriptor, layers.Dequantize | layers.Cast) and layer.output.dtype == np.float16:
            descriptor = dataclasses.replace(descriptor, dtype=np.float32)
        result = new.add(descriptor, *(widened(tensor, new) for tensor in layer.inputs))
        if layer.output.dtype != np.float16:
            return result
        narrow = new.add(layers.Cast(np.float16), result)
        wide[narrow] = result
        return narrow

    return rewrite(graph, rule)
