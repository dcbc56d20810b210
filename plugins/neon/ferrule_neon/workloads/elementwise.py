"""Arithmetic, activations and conversions."""

from typing import Any

from ferrule.graph import TensorInfo, layers, quantised
from ferrule.plugin.regions import broadcast_strides
from ferrule_neon import parameters
from ferrule_neon._native import ffi, lib
from ferrule_neon.packed import QuantisedAddition
from ferrule_neon.parameters import Fields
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
    layers.ParametricRelu: lib.PARAMETRIC_RELU,
}


def _broadcasting(kernel: Any, fields: Fields, bound: Bound) -> list[Call]:
    shape, strides = broadcast_strides(bound.output.shape, *(handle.shape for handle in bound.tensors))
    grid, units = parameters.flat_grid(shape, strides, _BLOCK)
    struct, work = ffi.new("struct arithmetic *", fields | {"grid": grid}), 4 * bound.vectors(bound.output.size)
    return [Call(kernel, struct, bound.tensors, units, work)]


def _storages(activation: layers.Activation | None, bound: Bound) -> Fields:
    a, b = map(parameters.storage, bound.input_infos)
    return {"a": a, "b": b, "output": parameters.storage(bound.output_info, activation)}


@planner
def arithmetic(layer: layers.Arithmetic, bound: Bound) -> list[Call]:
    kernels, output, fields = bound.machine.kernels, bound.output_info, {"operation": _OPERATIONS[type(layer)]}
    if output.dtype.kind == "f":
        return _broadcasting(kernels.arithmetic, fields | {"epilogue": parameters.epilogue(layer.activation)}, bound)
    fields |= _storages(layer.activation, bound)
    if not output.quantisation:
        return _broadcasting(kernels.integer_arithmetic, fields, bound)
    a, b = bound.input_infos
    factor = quantised.for_products(a, b, output, layer.activation).multipliers.item()
    return _broadcasting(kernels.quantised_arithmetic, fields | {"a_scale": factor}, bound)


@planner
def quantised_addition(layer: QuantisedAddition, bound: Bound) -> list[Call]:
    a, b, output = (quantised.scale(info).item() for info in (*bound.input_infos, bound.output_info))
    fields = {"operation": lib.ADD, "a_scale": a, "b_scale": b, "divisor": output}
    return _broadcasting(bound.machine.kernels.quantised_arithmetic, fields | _storages(layer.activation, bound), bound)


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
