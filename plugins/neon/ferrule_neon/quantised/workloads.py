"""The calls for quantised layers other than convolutions, and for conversions."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from ferrule.graph import Quantisation, TensorInfo, layers, quantised
from ferrule_neon import parameters
from ferrule_neon._native import ffi, lib
from ferrule_neon.broadcasting import BLOCK, broadcasting_call
from ferrule_neon.parameters import Fields
from ferrule_neon.planning import Bound, planner
from ferrule_neon.quantised import convolutions, kinds  # noqa: F401 (it registers its planners)
from ferrule_neon.sizing import FLOAT_BYTES, divide_up, round_up, shared_block
from ferrule_neon.steps import Call


def _storage(info: TensorInfo, activation: layers.Activation | None = None) -> Fields:
    """Remembered, since every new shape asks for the same ones again."""
    return _storage_of(info.dtype, info.quantisation, activation)


@lru_cache(4096)
def _storage_of(
    dtype: np.dtype[Any], quantisation: Quantisation | None, activation: layers.Activation | None
) -> Fields:
    return parameters.storage(TensorInfo((), dtype, quantisation), activation)


def pooling_call(layer: layers.Pooling2d, fields: Fields, images: int, work: int, bound: Bound) -> Call:
    y, x, [source], result = fields["y"], fields["x"], bound.input_infos, bound.output_info
    kernels, channels, rows = bound.machine.kernels.quantised, fields["channels"], images * y["output"]
    pixels = y["kernel"] * x["kernel"]
    narrow = source.dtype.itemsize == 1 and layer.mode != "l2" and pixels * 255 < 2**31
    multipliers = ffi.NULL
    if not (narrow and layer.mode == "max" and source.quantisation == result.quantisation):
        rule = quantised.for_pooling(layer, source, result, (y["input"], x["input"]), (y["output"], x["output"]))
        multipliers = ffi.from_buffer("float[]", rule.multipliers)
    block = shared_block(channels, channels, divide_up(bound.machine.threads, rows), 4 * bound.machine.lanes)
    fields |= {"input": _storage(source), "output": _storage(result), "multipliers": multipliers}
    fields |= {"fraction_bits": quantised.root_fraction_bits(source, pixels), "channel_block": block}
    kernel, work = (kernels.byte_pooling, work // 4) if narrow else (kernels.quantised_pooling, work)
    struct = ffi.new("struct quantised_pooling *", fields)
    return Call(kernel, struct, bound.tensors, rows * divide_up(channels, block), work, tables=[multipliers])


def _arithmetic(fields: Fields, activation: layers.Activation | None, bound: Bound) -> list[Call]:
    kernels, (a, b) = bound.machine.kernels.quantised, map(_storage, bound.input_infos)
    fields |= {"a": a, "b": b, "output": _storage(bound.output_info, activation)}
    kernel = kernels.byte_addition if "addition" in fields else kernels.quantised_arithmetic
    call = broadcasting_call(kernel, "struct quantised_arithmetic *", fields, bound)
    call.scratch_bytes = BLOCK * sum(x.dtype.itemsize for x in bound.inputs) + 8 * bound.machine.lanes
    return [call]


def multiplication_calls(layer: layers.Arithmetic, bound: Bound) -> list[Call]:
    a, b = bound.input_infos
    factor = quantised.for_products(a, b, bound.output_info, layer.activation).multipliers.item()
    return _arithmetic({"operation": lib.MULTIPLY, "a_scale": factor}, layer.activation, bound)


@planner
def arithmetic(layer: kinds.QuantisedArithmetic, bound: Bound) -> list[Call]:
    a, b, output = (quantised.scale(info).item() for info in (*bound.input_infos, bound.output_info))
    fields = {"operation": parameters.OPERATIONS[type(layer.arithmetic)], "a_scale": a, "b_scale": b, "divisor": output}
    return _arithmetic({"addition": layer.addition} if layer.addition else fields, layer.arithmetic.activation, bound)


def _flat_call(kernel: Any, fields: Fields, cost: int, bound: Bound) -> list[Call]:
    """One pass over the output, at `cost` operations for each vector."""
    size = bound.output.size
    filled = ffi.new("struct conversion *", fields | {"size": size, "block": BLOCK})
    return [Call(kernel, filled, bound.tensors, divide_up(size, BLOCK), cost * bound.vectors(size))]


@planner
def look_up(layer: kinds.LookUp, bound: Bound) -> list[Call]:
    fields = {"input": _storage(bound.input_infos[0]), "output": _storage(bound.output_info)}
    return _flat_call(bound.machine.kernels.quantised.look_up, fields, 2 * bound.inputs[0].dtype.itemsize ** 4, bound)


@planner
def convert(layer: layers.Activation | layers.Cast | layers.Quantize | layers.Dequantize, bound: Bound) -> list[Call]:
    [x] = bound.input_infos
    scale = quantised.scale(x).item() if isinstance(layer, layers.Dequantize) else 1.0
    fields = {
        "input": _storage(TensorInfo((), x.dtype) if isinstance(layer, layers.Cast) else x),
        "output": _storage(bound.output_info),
        "divisor": quantised.scale(bound.output_info).item(),
        "epilogue": parameters.epilogue(layer if isinstance(layer, layers.Activation) else None, scale),
    }
    return _flat_call(bound.machine.kernels.quantised.convert, fields, 8, bound)


@planner
def resize(layer: kinds.QuantisedResize, bound: Bound) -> list[Call]:
    resize, source, target = layer.resize.resolve(bound.sizes), (1, *bound.inputs[0].shape), (1, *bound.output.shape)
    changed = [axis + 1 for axis in resize.changed_axes(source[1:])]
    last = max(changed, default=len(source) - 1)

    def samples(axis: int) -> tuple[object, ...]:
        first, weights = np.arange(source[axis], dtype=np.int32), np.zeros(source[axis], np.float32)
        if axis in changed:
            first, weights = resize.samples(axis - 1, source[axis], target[axis])
        blended = ffi.from_buffer("float[]", weights) if resize.interpolation == "linear" else ffi.NULL
        return source[axis], target[axis], ffi.from_buffer("int[]", first), blended

    infos, channels = (*bound.input_infos, bound.output_info), math.prod(source[last + 1 :])
    axes, scales = (samples(last - 1), samples(last)), [quantised.scale(info).item() for info in infos]
    struct = ffi.new("struct quantised_resize *", (*axes, channels, *map(_storage, infos), *scales))
    scratch = ((2 * source[last] + target[last]) * channels + 3 * bound.machine.lanes) * FLOAT_BYTES
    kernel, work = bound.machine.kernels.quantised.quantised_resize, 12 * bound.vectors(bound.output.size)
    return [Call(kernel, struct, bound.tensors, math.prod(target[:last]), work, scratch, tables=axes)]


@planner
def softmax(layer: kinds.QuantisedSoftmax, bound: Bound) -> list[Call]:
    length, size, output = bound.output.shape[-1], bound.output.size, bound.output_info
    struct = ffi.new("struct quantised_softmax *", (length, _storage(output), quantised.scale(output).item()))
    kernel = bound.machine.kernels.quantised.quantised_softmax
    return [Call(kernel, struct, bound.tensors, size // length, 4 * size, length * FLOAT_BYTES)]


@planner
def extremes(layer: kinds.Extremes, bound: Bound) -> list[Call]:
    size, blocks = bound.inputs[0].size, bound.output.shape[0]
    struct = ffi.new("struct conversion *", (size, round_up(divide_up(size, blocks), 4 * bound.machine.lanes)))
    return [Call(bound.machine.kernels.quantised.find_extremes, struct, bound.tensors, blocks, 3 * bound.vectors(size))]


@planner
def grid(layer: kinds.Grid, bound: Bound) -> list[Call]:
    struct = ffi.new("struct conversion *", bound.inputs[0].shape[:1])
    return [Call(bound.machine.kernels.quantised.choose_grid, struct, bound.tensors, 1, 1)]


@planner
def quantise_to_grid(layer: kinds.QuantiseToGrid, bound: Bound) -> list[Call]:
    return _flat_call(bound.machine.kernels.quantised.quantise_to_grid, {}, 8, bound)
