"""Reductions, softmax and layer normalisation."""

from typing import Any

from ferrule.graph import layers
from ferrule.plugin.regions import around
from ferrule_neon._native import ffi, lib
from ferrule_neon.planning import Bound, planner
from ferrule_neon.sizing import FLOAT_BYTES, divide_up, shared_block
from ferrule_neon.steps import Call

_BLOCK = 512  # Of the inner axis.
_NORMALISED_BLOCK = 4096  # Elements in a unit of work.
_SHORT_RUN_VECTORS = 4
_OPERATIONS = {"sum": lib.ADD, "mean": lib.ADD, "max": lib.MAXIMUM, "min": lib.MINIMUM}


def _along(kernel: Any, first: int, last: int, bound: Bound, cost: int, reduction: str = "sum") -> list[Call]:
    outer, length, inner = around(bound.inputs[0].shape, first, last)
    lanes = bound.machine.lanes
    block = shared_block(inner, _BLOCK, divide_up(bound.machine.threads, outer), lanes)
    runs = lanes if inner == 1 and length <= _SHORT_RUN_VECTORS * lanes else 1
    fields = outer, length, inner, block, runs, _OPERATIONS[reduction], length if reduction == "mean" else 1
    units, work = divide_up(outer, runs) * divide_up(inner, block), cost * bound.vectors(bound.inputs[0].size)
    scratch = max(block, _SHORT_RUN_VECTORS * lanes * runs) * FLOAT_BYTES
    return [Call(kernel, ffi.new("struct reduction *", fields), bound.tensors, units, work, scratch)]


@planner
def reduce(layer: layers.Reduce, bound: Bound) -> list[Call]:
    return _along(bound.machine.kernels.floats.reduce, min(layer.axes), max(layer.axes), bound, 2, layer.reduction)


@planner
def softmax(layer: layers.Softmax, bound: Bound) -> list[Call]:
    return _along(bound.machine.kernels.floats.softmax, layer.axis, layer.axis, bound, 24)


@planner
def normalisation(layer: layers.LayerNormalisation, bound: Bound) -> list[Call]:
    length, size = bound.output.shape[-1], bound.output.size
    rows, block = size // length, divide_up(_NORMALISED_BLOCK, length)
    struct = ffi.new("struct normalisation *", (rows, length, block, layer.centred, layer.epsilon))
    kernel = bound.machine.kernels.floats.normalisation
    return [Call(kernel, struct, bound.tensors, divide_up(rows, block), 8 * bound.vectors(size))]
