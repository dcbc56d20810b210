"""Fuses dequantise, compute, quantise groups that the core leaves as they are."""

from dataclasses import dataclass

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.passes import Rewriter, rewrite
from ferrule_neon.packed import Packed


@dataclass(frozen=True)
class QuantisedAddition(Packed):
    """Dequantises two tensors, adds them, clamps the sum and quantises it, in one pass."""

    activation: layers.Activation | None


def fuse_quantised_groups(graph: Graph) -> Graph:
    return rewrite(graph, _fuse_quantised_addition)


def _fuse_quantised_addition(layer: Layer, new: Rewriter) -> Tensor | None:
    addition = isinstance(layer.descriptor, layers.Quantize) and new.private_producer(layer.inputs[0], layers.Addition)
    if not addition or ((activation := addition.descriptor.activation) and not activation.bounds):
        return None
    stored = [source.inputs[0] for real in addition.inputs if (source := new.producer(real, layers.Dequantize))]
    return new.add(QuantisedAddition(layer.output.info, activation), *stored) if len(stored) == 2 else None
