"""Reductions and products on the general kernels, running totals, and the Fourier transform."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from ferrule.graph import layers
from ferrule.plugin.regions import broadcast_strides
from ferrule_neon import parameters
from ferrule_neon._native import ffi, lib
from ferrule_neon.general import GeneralMatMul, GeneralReduce, general_call, lines, working_type
from ferrule_neon.planning import Bound, planner
from ferrule_neon.sizing import LONG_BYTES, divide_up, even_block
from ferrule_neon.steps import Call

OPERATIONS = {"sum": lib.ADD, "mean": lib.ADD, "product": lib.MULTIPLY, "max": lib.MAXIMUM, "min": lib.MINIMUM}
_PRODUCT_ROWS, _PRODUCT_COLUMNS = 16, 256


def _start(reduction: str, dtype: np.dtype[Any]) -> float:
    """The result for no elements."""
    if reduction not in ("max", "min"):
        return reduction == "product"
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if reduction == "max" else np.iinfo(dtype).max
    return reduction == "min" if dtype.kind == "b" else math.inf if reduction == "min" else -math.inf


def _accumulate(name: str, reduction: str, axes: tuple[int, ...], working: np.dtype[Any], bound: Bound) -> list[Call]:
    along, units = lines(min(axes), max(axes), bound)
    fields = {
        "lines": along,
        "working": parameters.element(working),
        "operation": OPERATIONS[reduction],
        "start": np.full(2, _start(reduction, bound.output.dtype), working).view(np.int64)[0],
        "divisor": along["length"] if reduction == "mean" else 1,
    }
    return [general_call(name, "accumulation", fields, units, 16 * bound.inputs[0].size, bound)]


@planner
def reduce(general: GeneralReduce, bound: Bound) -> list[Call]:
    layer, dtype = general.layer, bound.output.dtype
    working = np.dtype(np.float64) if dtype.kind == "f" or layer.reduction == "mean" else working_type(dtype)
    return _accumulate("typed_reduce", layer.reduction, layer.axes, working, bound)


@planner
def cumulative(layer: layers.Cumulative, bound: Bound) -> list[Call]:
    return _accumulate("cumulative", layer.reduction, (layer.axis,), working_type(bound.output.dtype), bound)


@planner
def product(layer: GeneralMatMul, bound: Bound) -> list[Call]:
    (rows, columns), depth = bound.output.shape[-2:], bound.inputs[0].shape[-1]
    batch, steps = broadcast_strides(bound.output.shape[:-2], *(handle.shape[:-2] for handle in bound.tensors))
    matrices = (rows * columns, columns, 1), (rows * depth, depth, 0), (depth * columns, 0, 1)
    strides = [
        (*(step * size for step in outer), *inner) for outer, (size, *inner) in zip(steps, matrices, strict=True)
    ]
    column_block = even_block(columns, _PRODUCT_COLUMNS, bound.machine.lanes)
    grid, units = parameters.grid((*batch, rows, columns), strides, _PRODUCT_ROWS, column_block)
    fields = {"grid": grid, "depth": depth, "element": parameters.element(bound.output.dtype)}
    return [general_call("plain_product", "plain_product", fields, units, 3 * bound.output.size * depth, bound)]


@lru_cache(maxsize=8)
def _roots(length: int, inverse: bool) -> Any:
    return ffi.from_buffer("double[]", np.exp((2j if inverse else -2j) * np.pi / length * np.arange(length)))


@planner
def fourier(layer: layers.Fourier, bound: Bound) -> list[Call]:
    (*outer, length, _), at_once = bound.output.shape, bound.machine.lanes // 2
    fields = {
        "signals": math.prod(outer),
        "length": length,
        "element": parameters.element(bound.output.dtype),
        "scale": 1 / length if layer.inverse else 1,
        "roots": _roots(length, layer.inverse),
    }
    units, work = divide_up(math.prod(outer), at_once), 20 * bound.output.size * length.bit_length()
    call = general_call("fourier", "fourier", fields, units, work, bound)
    call.scratch_bytes = 4 * length * at_once * LONG_BYTES
    return [call]
