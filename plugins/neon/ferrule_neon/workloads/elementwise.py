"""Arithmetic on broadcast tensors."""

from ferrule.graph import layers
from ferrule_neon import parameters
from ferrule_neon._native import lib
from ferrule_neon.broadcasting import broadcasting_call
from ferrule_neon.planning import Bound, planner
from ferrule_neon.quantised.workloads import multiplication_calls
from ferrule_neon.steps import Call

_OPERATIONS = {
    layers.Addition: lib.ADD,
    layers.Subtraction: lib.SUBTRACT,
    layers.Multiplication: lib.MULTIPLY,
    layers.Division: lib.DIVIDE,
    layers.Maximum: lib.MAXIMUM,
    layers.Minimum: lib.MINIMUM,
    layers.ParametricRelu: lib.PARAMETRIC_RELU,
}


@planner
def arithmetic(layer: layers.Arithmetic, bound: Bound) -> list[Call]:
    kernels, output, fields = bound.machine.kernels.general, bound.output_info, {"operation": _OPERATIONS[type(layer)]}
    if output.quantisation:
        return multiplication_calls(layer, bound)
    if output.dtype.kind == "f":
        fields |= {"epilogue": parameters.epilogue(layer.activation)}
        return [broadcasting_call(kernels.arithmetic, "struct arithmetic *", fields, bound)]
    fields |= {"output": parameters.storage(output, layer.activation)}
    return [broadcasting_call(kernels.integer_arithmetic, "struct arithmetic *", fields, bound)]
