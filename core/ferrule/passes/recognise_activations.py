"""Recognises swish, hard swish and GELU in the arithmetic that exporters write them as."""

import itertools
import math

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.passes.rewriter import Rewriter, both_ways, rewrite, scalar


def recognise_activations(graph: Graph) -> Graph:
    return rewrite(graph, _recognise)


def _recognise(layer: Layer, new: Rewriter) -> Tensor | None:
    if not layer.outputs or layer.outputs[0].dtype.kind != "f":
        return None
    if product := _sixth_of(layer):
        return _hard_swish_of_product(product, layer, new)
    if layer.descriptor != layers.Multiplication():
        return None
    if argument := _gelu_argument(layer, new):
        return new.add(layers.Activation("gelu"), argument)
    for x, gate in both_ways(layer.inputs):
        activation = new.producer(gate, layers.Activation)
        if not activation or activation.inputs != (x,):
            continue
        match activation.descriptor:
            case layers.Activation("sigmoid"):
                return new.add(layers.Activation("swish"), x)
            case layers.Activation("hard_sigmoid", alpha, 0.5) if _is_sixth(alpha):
                return new.add(layers.Activation("hard_swish"), x)
    return None


def _is_sixth(value: float | None) -> bool:
    return value is not None and math.isclose(value, 1 / 6, rel_tol=1e-6)


def _sixth_of(layer: Layer) -> Tensor | None:
    """The tensor that `layer` divides by 6."""
    if layer.descriptor == layers.Division() and scalar(layer.inputs[1]) == 6:
        return layer.inputs[0]
    if layer.descriptor == layers.Multiplication():
        return next((x for x, factor in both_ways(layer.inputs) if _is_sixth(scalar(factor))), None)
    return None


def _hard_swish_of_product(product: Tensor, layer: Layer, new: Rewriter) -> Tensor | None:
    """Matches x * clip(x + 3, 0, 6)."""
    multiplication = new.producer(product, layers.Multiplication)
    if not multiplication or multiplication.descriptor.activation:
        return None
    for x, gate in both_ways(multiplication.inputs):
        clip = new.producer(gate, layers.Activation)
        if not clip or clip.descriptor.bounds != (0, 6) or x.shape != layer.output.shape:
            continue
        addition = new.producer(clip.inputs[0], layers.Addition)
        if not addition or addition.descriptor.activation:
            continue
        if any(a is x and scalar(b) == 3 for a, b in both_ways(addition.inputs)):
            return new.add(layers.Activation("hard_swish"), x)
    return None


def _gelu_argument(layer: Layer, new: Rewriter) -> Tensor | None:
    """Matches the product of x, 0.5 and erf(x / sqrt(2)) + 1, taken in any order."""
    for product, last in both_ways(layer.inputs):
        inner = new.producer(product, layers.Multiplication)
        for x, half, step in (
            itertools.permutations([*inner.inputs, last]) if inner and not inner.descriptor.activation else []
        ):
            if scalar(half) == 0.5 and x.shape == layer.output.shape and _is_erf_step(step, x, new):
                return x
    return None


def _is_erf_step(step: Tensor, x: Tensor, new: Rewriter) -> bool:
    addition = new.producer(step, layers.Addition)
    if not addition or addition.descriptor.activation:
        return False
    erf = next((new.producer(a, layers.Activation) for a, b in both_ways(addition.inputs) if scalar(b) == 1), None)
    scaling = new.producer(erf.inputs[0], layers.Arithmetic) if erf and erf.descriptor.function == "erf" else None
    if not scaling or x not in scaling.inputs:
        return False
    if scaling.descriptor == layers.Division():
        return math.isclose(scalar(scaling.inputs[1]) or 0, math.sqrt(2), rel_tol=1e-6)
    factors = [scalar(factor) or 0 for factor in scaling.inputs]
    return scaling.descriptor == layers.Multiplication() and math.isclose(max(factors), math.sqrt(0.5), rel_tol=1e-6)
