"""Elementwise layers. float32 has its own kernels for what is common, and all else goes to the general ones."""

import dataclasses

import numpy as np

from ferrule.graph import layers
from ferrule.plugin.regions import broadcast_strides
from ferrule_neon import parameters
from ferrule_neon._native import lib
from ferrule_neon.broadcasting import broadcasting_call
from ferrule_neon.general import RUN, Rescale, general_call, new_fault
from ferrule_neon.general_rewrites import FLOATS, NARROW_INTEGERS
from ferrule_neon.parameters import Fields
from ferrule_neon.planning import Bound, planner
from ferrule_neon.quantised.workloads import convert, multiplication_calls
from ferrule_neon.sizing import divide_up
from ferrule_neon.steps import Call

_MIRRORED = {"greater": "less", "greater_equal": "less_equal"}
_CHEAP, _COSTLY = 6, 60  # Operations for each element.


def _broadcast(name: str, operation: int, bound: Bound, cost: int = _CHEAP) -> Call:
    shape, strides = broadcast_strides(bound.output.shape, *(handle.shape for handle in bound.tensors))
    grid, units = parameters.flat_grid(shape, strides[:3], RUN)
    source, target = parameters.element(bound.inputs[0].dtype), parameters.element(bound.output.dtype)
    fields: Fields = {"grid": grid, "input": source, "output": target, "operation": operation}
    if len(strides) > 3:
        fields["third"] = parameters.flat_grid(shape, strides[3:], RUN)[0]
    if operation == lib.DIVIDE:
        fields["fault"] = new_fault()
    return general_call(name, "elementwise", fields, units, cost * bound.output.size, bound)


def _map(fields: Fields, bound: Bound, cost: int = _CHEAP) -> Call:
    size, source, target = bound.output.size, bound.inputs[0].dtype, bound.output.dtype
    fields |= {"size": size, "input": parameters.element(source), "output": parameters.element(target)}
    return general_call("map_elements", "mapping", fields, divide_up(size, RUN), cost * size, bound)


def _activate(activation: layers.Activation, bound: Bound) -> Call:
    epilogue, storage = parameters.epilogue(activation), parameters.storage(bound.output_info, activation)
    fields = {"epilogue": epilogue, "alpha": epilogue["alpha"], "beta": epilogue["beta"]}
    if bound.output.dtype.kind == "f":
        return _map(fields, bound, _COSTLY)
    return _map(fields | {"lowest": storage["lowest"], "highest": storage["highest"]}, bound)


@planner
def arithmetic(layer: layers.Arithmetic, bound: Bound) -> list[Call]:
    output, operation = bound.output_info, parameters.OPERATIONS[type(layer)]
    if output.quantisation:
        return multiplication_calls(layer, bound)
    if output.dtype == np.float32 and operation != lib.POWER:
        fields = {"operation": operation, "epilogue": parameters.epilogue(layer.activation)}
        return [broadcasting_call(bound.machine.kernels.general.arithmetic, "struct arithmetic *", fields, bound)]
    calls = [
        _broadcast("typed_arithmetic", operation, bound, _COSTLY if operation in (lib.POWER, lib.DIVIDE) else _CHEAP)
    ]
    if layer.activation:
        calls.append(_activate(layer.activation, dataclasses.replace(bound, inputs=[bound.output])))
    return calls


@planner
def binary(layer: layers.Binary, bound: Bound) -> list[Call]:
    cost = _COSTLY if bound.output.dtype.kind == "f" else _CHEAP
    return [_broadcast("typed_arithmetic", getattr(lib, layer.function.upper()), bound, cost)]


@planner
def comparison(layer: layers.Comparison, bound: Bound) -> list[Call]:
    if layer.relation in _MIRRORED:
        bound = dataclasses.replace(bound, inputs=bound.inputs[::-1])
    return [_broadcast("typed_arithmetic", getattr(lib, _MIRRORED.get(layer.relation, layer.relation).upper()), bound)]


@planner
def select(layer: layers.Select, bound: Bound) -> list[Call]:
    return [_broadcast("choose", lib.REPLACE, bound)]


@planner
def rescale(layer: Rescale, bound: Bound) -> list[Call]:
    operation = lib.DIVIDE if isinstance(layer.layer, layers.Quantize) else lib.MULTIPLY
    return [_broadcast("rescale", operation, bound, 4 * _CHEAP)]


@planner
def activation(layer: layers.Activation, bound: Bound) -> list[Call]:
    return convert(layer, bound) if bound.output.dtype in FLOATS else [_activate(layer, bound)]


@planner
def unary(layer: layers.Unary, bound: Bound) -> list[Call]:
    return [_map({"epilogue": {"function": getattr(lib, layer.function.upper())}}, bound, _COSTLY)]


@planner
def cast(layer: layers.Cast, bound: Bound) -> list[Call]:
    in_one_step = bound.output.dtype in FLOATS and bound.inputs[0].dtype in (*FLOATS, *NARROW_INTEGERS)
    return convert(layer, bound) if in_one_step else [_map({}, bound)]
