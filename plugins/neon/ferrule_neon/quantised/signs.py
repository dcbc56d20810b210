"""Gives bytes the sign that the CPU's dot products take, so that convolutions can read them in place.

An int8 and the uint8 that is 128 larger mean the same, if their zero points differ by 128 too.
"""

import numpy as np

from ferrule.graph import Graph, Layer, Quantisation, Tensor, TensorInfo, layers, quantised
from ferrule.passes import Rewriter, rewrite
from ferrule_neon.machine import kernel_sets
from ferrule_neon.quantised import kinds
from ferrule_neon.quantised.tables import is_narrow


def use_native_sign(graph: Graph) -> Graph:
    """Only where the layer that writes a tensor and all that read it take either sign at no cost."""
    native = np.dtype(np.int8 if next(iter(kernel_sets().values())).quantised.signed_values else np.uint8)
    wanted, fixed = set(), set(graph.outputs.values())
    for layer in graph.layers:
        either = isinstance(layer.descriptor, layers.Convolution2d | layers.Dequantize)
        fixed.update(layer.inputs[either:])
        if isinstance(layer.descriptor, layers.Convolution2d) and not isinstance(layer.descriptor, kinds.Extended):
            wanted.add(layer.inputs[0])
    changed = {x for x in wanted - fixed if is_narrow(x, 1) and x.dtype != native}

    def rule(layer: Layer, new: Rewriter) -> Tensor | None:
        if layer.output not in changed or not layer.output.info.quantisation:
            return None
        info = layer.output.info
        zero_point = quantised.zero_point(info) - np.iinfo(info.dtype).min + np.iinfo(native).min
        quantisation = Quantisation(quantised.scale(info), zero_point)
        match layer.descriptor:
            case layers.Quantize():
                return new.add(layers.Quantize(native, quantisation), *layer.inputs)
            case layers.Convolution2d() as convolution:
                output = TensorInfo(info.shape, native, quantisation)
                return new.add(kinds.Extended.of(convolution, output=output), *layer.inputs)
        return None

    return rewrite(graph, rule) if changed else graph
