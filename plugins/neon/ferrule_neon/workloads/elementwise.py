"""Arithmetic, activations and conversions."""

import math

from ferrule.graph import TensorInfo, layers, quantised
from ferrule.plugin.regions import broadcast_strides
from ferrule_neon import parameters
from ferrule_neon._native import ffi, lib
from ferrule_neon.sizing import divide_up
from ferrule_neon.steps import Call
from ferrule_neon.workloads.base import Bound, planner

_BLOCK = 8192  # Elements in a unit of work.
_OPERATIONS = {
    layers.Addition: lib.ADD,
    layers.Subtraction: lib.SUBTRACT,
    layers.Multiplication: lib.MULTIPLY,
    layers.Division: lib.DIVIDE,
    layers.Maximum: lib.MAXIMUM,
    layers.Minimum: lib.MINIMUM,
}


@planner
def arithmetic(layer: layers.Arithmetic, bound: Bound) -> list[Call]:
    kernels, output = bound.machine.kernels, bound.output_info
    shape, strides = broadcast_strides(bound.output.shape, *(handle.shape for handle in bound.tensors))
    grid, units = parameters.flat_grid(shape, strides, _BLOCK)
    fields = {"grid": grid, "operation": _OPERATIONS[type(layer)]}
    if output.dtype.kind == "f":
        kernel, fields["epilogue"] = kernels.arithmetic, parameters.epilogue(layer.activation)
    else:
        kernel, fields["output"] = kernels.integer_arithmetic, parameters.storage(output, layer.activation)
    if output.quantisation:
        a, b = bound.input_infos
        kernel, fields["a"], fields["b"] = kernels.quantised_multiply, parameters.storage(a), parameters.storage(b)
        fields["multiplier"] = quantised.for_products(a, b, output, layer.activation).multipliers.item()
    work = 4 * bound.vectors(math.prod(shape))
    return [Call(kernel, ffi.new("struct arithmetic *", fields), bound.tensors, units, work)]


@planner
def convert(layer: layers.Activation | layers.Cast | layers.Quantize | layers.Dequantize, bound: Bound) -> list[Call]:
    [x], size = bound.input_infos, bound.output.size
    scale = quantised.scale(x).item() if isinstance(layer, layers.Dequantize) else 1.0
    fields = {
        "size": size,
        "block": _BLOCK,
        "input": parameters.storage(TensorInfo((), x.dtype) if isinstance(layer, layers.Cast) else x),
        "output": parameters.storage(bound.output_info),
        "divisor": quantised.scale(bound.output_info).item(),
        "epilogue": parameters.epilogue(layer if isinstance(layer, layers.Activation) else None, scale),
    }
    units, work = divide_up(size, _BLOCK), 8 * bound.vectors(size)
    return [Call(bound.machine.kernels.convert, ffi.new("struct conversion *", fields), bound.tensors, units, work)]
