"""A factor and an offset in one pass, as normalisations end."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from ferrule.graph import Layer, Tensor, layers
from ferrule.passes import Rewriter
from ferrule.passes.rewriter import both_ways
from ferrule_neon import parameters
from ferrule_neon.broadcasting import broadcasting_call
from ferrule_neon.packed import Packed
from ferrule_neon.planning import Bound, planner
from ferrule_neon.steps import Call


@dataclass(frozen=True)
class Affine(Packed):
    """activation(x * factor + offset). The last two have one shape, which broadcasts to that of x."""

    plans_alike = True
    activation: layers.Activation | None


def fuse_affine(layer: Layer, new: Rewriter) -> Tensor | None:
    if not isinstance(layer.descriptor, layers.Addition) or layer.output.dtype != np.float32:
        return None
    for scaled, offset in both_ways(layer.inputs):
        product = new.private_producer(scaled, layers.Multiplication)
        for x, factor in both_ways(product.inputs) if product and not product.descriptor.activation else []:
            if x.shape == layer.output.shape and factor.shape == offset.shape:
                return new.add(Affine(x.info, layer.descriptor.activation), x, factor, offset)
    return None


@planner
def affine(layer: Affine, bound: Bound) -> list[Call]:
    kernel, fields = bound.machine.kernels.floats.affine, {"epilogue": parameters.epilogue(layer.activation)}
    call = broadcasting_call(kernel, "struct arithmetic *", fields, dataclasses.replace(bound, inputs=bound.inputs[:2]))
    call.tensors = bound.tensors
    return [call]
