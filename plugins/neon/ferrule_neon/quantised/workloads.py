"""The calls for quantised layers, and for conversions."""

import numpy as np

from ferrule.graph import TensorInfo, layers, quantised
from ferrule_neon import parameters
from ferrule_neon._native import ffi, lib
from ferrule_neon.broadcasting import BLOCK, broadcasting_call
from ferrule_neon.geometry import Geometry
from ferrule_neon.packed import PackedConvolution
from ferrule_neon.parameters import Fields
from ferrule_neon.planning import Bound, planner
from ferrule_neon.quantised.rewrite import QuantisedAddition
from ferrule_neon.sizing import FLOAT_BYTES, divide_up
from ferrule_neon.steps import Call


def convolution_call(packed: PackedConvolution, geometry: Geometry, work: int, bound: Bound) -> Call:
    x, output, bias, kernels = bound.input_infos[0], bound.output_info, bound.inputs[2], bound.machine.kernels
    activation = packed.convolution.activation
    scales = quantised.for_products(x, packed.weights, output, activation).multipliers
    multipliers = ffi.from_buffer("float[]", np.full(geometry.filters, scales, np.float32))
    fields = {
        "convolution": geometry.fields(),
        "input": parameters.storage(x),
        "output": parameters.storage(output, activation),
        "bias": parameters.element(bias.dtype),
        "operands": geometry.operands,
        "multipliers": multipliers,
    }
    narrow = kernels.quantised.byte_depthwise if packed.depthwise else kernels.quantised.byte_convolution
    wide = kernels.quantised.wide_depthwise if packed.depthwise else kernels.quantised.wide_convolution
    kernel, struct = wide if packed.method == "wide" else narrow, ffi.new("struct quantised_convolution *", fields)
    scratch = geometry.scratch_bytes + packed.depthwise * geometry.x["block"] * geometry.channels * FLOAT_BYTES
    return Call(kernel, struct, bound.tensors, geometry.units, 2 * work, scratch, tables=[multipliers])


def pooling_call(layer: layers.Pooling2d, fields: Fields, images: int, work: int, bound: Bound) -> Call:
    y, x, [source], result = fields["y"], fields["x"], bound.input_infos, bound.output_info
    requantiser = quantised.for_pooling(layer, source, result, (y["input"], x["input"]), (y["output"], x["output"]))
    multipliers = ffi.from_buffer("float[]", requantiser.multipliers)
    fields |= {"input": parameters.storage(source), "output": parameters.storage(result), "multipliers": multipliers}
    fields["fraction_bits"] = quantised.root_fraction_bits(source, y["kernel"] * x["kernel"])
    struct, kernel = ffi.new("struct quantised_pooling *", fields), bound.machine.kernels.quantised.quantised_pooling
    return Call(kernel, struct, bound.tensors, images * y["output"], work, tables=[multipliers])


def _arithmetic(fields: Fields, activation: layers.Activation | None, bound: Bound) -> list[Call]:
    a, b = map(parameters.storage, bound.input_infos)
    fields |= {"a": a, "b": b, "output": parameters.storage(bound.output_info, activation)}
    kernel = bound.machine.kernels.quantised.quantised_arithmetic
    return [broadcasting_call(kernel, "struct quantised_arithmetic *", fields, bound)]


def multiplication_calls(layer: layers.Arithmetic, bound: Bound) -> list[Call]:
    a, b = bound.input_infos
    factor = quantised.for_products(a, b, bound.output_info, layer.activation).multipliers.item()
    return _arithmetic({"operation": lib.MULTIPLY, "a_scale": factor}, layer.activation, bound)


@planner
def quantised_addition(layer: QuantisedAddition, bound: Bound) -> list[Call]:
    a, b, output = (quantised.scale(info).item() for info in (*bound.input_infos, bound.output_info))
    fields = {"operation": lib.ADD, "a_scale": a, "b_scale": b, "divisor": output}
    return _arithmetic(fields, layer.activation, bound)


@planner
def convert(layer: layers.Activation | layers.Cast | layers.Quantize | layers.Dequantize, bound: Bound) -> list[Call]:
    [x], size = bound.input_infos, bound.output.size
    scale = quantised.scale(x).item() if isinstance(layer, layers.Dequantize) else 1.0
    fields = {
        "size": size,
        "block": BLOCK,
        "input": parameters.storage(TensorInfo((), x.dtype) if isinstance(layer, layers.Cast) else x),
        "output": parameters.storage(bound.output_info),
        "divisor": quantised.scale(bound.output_info).item(),
        "epilogue": parameters.epilogue(layer if isinstance(layer, layers.Activation) else None, scale),
    }
    units, work = divide_up(size, BLOCK), 8 * bound.vectors(size)
    return [
        Call(
            bound.machine.kernels.quantised.convert, ffi.new("struct conversion *", fields), bound.tensors, units, work
        )
    ]
