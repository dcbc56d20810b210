"""Chooses a kernel for a quantised convolution, and works out the terms that make its sums exact."""

import math

import numpy as np

from ferrule.graph import Array, Layer, Tensor, TensorInfo, dims, layers, quantised
from ferrule.passes import Rewriter, packing
from ferrule_neon import parameters
from ferrule_neon._native import lib
from ferrule_neon.machine import Machine
from ferrule_neon.panels import Panel, panels
from ferrule_neon.parameters import Fields
from ferrule_neon.quantised import kinds, layouts

MOST_TERMS = 2**31 // 255**2  # So many products of two bytes cannot overflow.


def fits_tiles(x: Tensor, weights: Tensor, bias: Tensor) -> bool:
    """Whether the register tiles can compute a convolution exactly."""
    if weights.value is None or bias.value is None or weights.dtype.itemsize > 1:
        return False
    short = math.prod(weights.value.shape[1:]) <= MOST_TERMS or _reach(_centred(weights)).max(initial=0) < 2**31
    return bool(short and np.abs(bias.value.astype(np.float64)).max(initial=0) < 2**52)


def pack_integers(machine: Machine, layer: Layer, new: Rewriter) -> Tensor | None:
    """A rule for the convolutions that are left once those of floats are packed."""
    if not isinstance(layer.descriptor, layers.Convolution2d):
        return None
    return _pack(layer.descriptor, layer.inputs, layer.output.info, new, machine)


def _pack(
    layer: layers.Convolution2d, inputs: tuple[Tensor, ...], result: TensorInfo, new: Rewriter, machine: Machine
) -> Tensor:
    x, weights, bias, *rest = inputs
    if isinstance(layer, kinds.DequantisingConvolution):
        return _pack_dequantising(layer, inputs, new, machine)
    if not fits_tiles(x, weights, bias):
        return _pack_wide(layer, inputs, result, new, machine)
    output = layer.convolved if isinstance(layer, kinds.ResidualConvolution) else result
    rule = quantised.for_products(x.info, weights.info, output, layer.activation)
    centred, biases = _centred(weights), np.asarray(bias.value).astype(np.int64)
    multipliers = np.full(len(centred), rule.multipliers, np.float32)
    narrow = x.dtype.itemsize == 1 and _make_narrow(centred, biases, multipliers, rule)
    fields = _storages(x.info, output, layer)
    biases -= _operand_zero(x.info, machine) * centred.sum(axis=(1, 2, 3), dtype=np.int64)
    if centred.shape[3] == 1 and layer.groups > 1:
        if not narrow:
            return _pack_wide(layer, inputs, result, new, machine)
        chunks, chosen = layouts.depthwise_chunks(centred[..., 0], biases, multipliers, layer.strides[1], machine)
        depthwise = kinds.IntegerDepthwise(output, convolution=layer, weights=weights.info, fields=fields | chosen)
        return new.add(depthwise, packing.repeat_channels(x, len(centred) // layer.groups, new), new.constant(chunks))
    offsets = _offsets(centred, machine)
    if narrow and np.ptp(offsets) == 0:
        fields |= {"ending": lib.AS_BYTES, "weight_offset": int(offsets[0])}
        terms = [biases.astype(np.int32), multipliers]
    else:
        fields |= {"ending": lib.BY_DOUBLES, "weight_offset": bool(offsets.any())}
        terms = [np.zeros_like(offsets), multipliers, offsets, biases.astype(np.float64)]
    if isinstance(layer, kinds.ResidualConvolution):
        fields["addition"] = layer.addition
    return _add_product(layer, result, fields, centred, offsets, terms, [x, *rest], new, machine)


def _pack_dequantising(
    layer: kinds.DequantisingConvolution, inputs: tuple[Tensor, ...], new: Rewriter, machine: Machine
) -> Tensor:
    x, *constants = inputs[:4]
    centred, bias, factors = (np.asarray(tensor.value) for tensor in constants)
    offsets = _offsets(centred, machine)
    fields = {"input": parameters.storage(x.info), "ending": lib.AS_FLOATS, "weight_offset": bool(offsets.any())}
    fields["epilogue"] = parameters.epilogue(layer.activation, layer.scale, layer.shift)
    terms = [np.zeros_like(offsets), factors, offsets, centred.sum(axis=(1, 2, 3), dtype=np.int32), bias]
    return _add_product(layer, layer.output, fields, centred, offsets, terms, [x, *inputs[4:]], new, machine)


def _add_product(
    layer: layers.Convolution2d,
    output: TensorInfo,
    fields: Fields,
    centred: Array,
    offsets: Array,
    terms: list[Array],
    inputs: list[Tensor],
    new: Rewriter,
    machine: Machine,
) -> Tensor:
    stored = centred - offsets.astype(np.int16).reshape(-1, 1, 1, 1) if offsets.any() else centred
    fields = fields | window_fields(layer, centred.shape, layer.groups)
    operands = layouts.as_operands(stored, machine).reshape(len(stored), fields["runs"], fields["run_length"])
    packed, chosen = layouts.product_panels(operands, terms, layer.groups, machine)
    weights = TensorInfo(centred.shape, np.int8)
    product = kinds.IntegerConvolution(output, convolution=layer, weights=weights, fields=fields | chosen)
    return new.add(product, inputs[0], new.constant(packed), *inputs[1:])


def _storages(x: TensorInfo, output: TensorInfo, layer: layers.Convolution2d) -> Fields:
    return {"input": parameters.storage(x), "output": parameters.storage(output, layer.activation)}


def window_fields(layer: layers.Convolution2d, shape: tuple[int, ...], groups: int) -> Fields:
    """A row of the window is one run if its values are consecutive."""
    _, rows, columns, depth = shape
    joined = layer.groups == 1 and layer.dilations[1] == 1
    runs = (rows, columns * depth) if joined else (rows * columns, depth)
    return {"groups": groups, "runs": runs[0], "run_length": runs[1]}


def _pack_wide(
    layer: layers.Convolution2d, inputs: tuple[Tensor, ...], result: TensorInfo, new: Rewriter, machine: Machine
) -> Tensor:
    x, weights, bias = inputs
    shape = dims.fixed(weights.shape)
    depthwise = shape[3] == 1 and layer.groups > 1
    fields = _storages(x.info, result, layer)
    fields |= window_fields(layer, shape, 1 if depthwise else layer.groups)
    wide = kinds.WideConvolution(result, convolution=layer, weights=weights.info, fields=fields, depthwise=depthwise)
    centred = panels(packing.centred(weights, np.int32, new), fields["groups"], Panel(machine.lanes), new)
    return new.add(wide, packing.repeat_channels(x, shape[0] // layer.groups if depthwise else 1, new), centred, bias)


def _centred(weights: Tensor) -> Array:
    assert weights.value is not None and weights.info.quantisation
    zero_points = weights.info.quantisation.arrays(weights.rank)[1].astype(np.int16)
    return np.asarray(np.subtract(weights.value, zero_points, order="C"))


def _reach(centred: Array) -> Array:
    """How far each filter's sum of products with bytes can lie from zero."""
    return np.asarray(255 * np.abs(centred).sum(axis=(1, 2, 3), dtype=np.int64))


def _make_narrow(centred: Array, biases: Array, multipliers: Array, rule: quantised.Requantiser) -> bool:
    """Whether all sums fit in 32 bits, before and after their multipliers.

    A dead filter has a minute scale, and so a huge bias. As its result cannot vary, it is replaced by that result.
    """

    def fit(reach: Array | int) -> bool:
        return bool(((np.abs(biases) + reach) * np.maximum(multipliers, 1.0) < 2**31 - 2**8).all())

    if fit(255**2 * math.prod(centred.shape[1:])):
        return True
    reach = _reach(centred)
    results = rule.apply(biases - reach)
    dead = results == rule.apply(biases + reach)
    centred[dead], biases[dead], multipliers[dead] = 0, results[dead] - rule.zero_point, 1
    return fit(reach * ~dead)


def _operand_zero(x: TensorInfo, machine: Machine) -> int:
    """What the zero point becomes once each of the input's bytes has the sign that the dot products need."""
    signed = machine.kernels.quantised.signed_values * (0x80 if x.dtype.itemsize == 1 else 0x8080)
    return int(quantised.zero_point(x) - np.iinfo(x.dtype).min - signed)


def _offsets(centred: Array, machine: Machine) -> Array:
    """What to take from each filter's weights so that they fit their operands. None is best, and then one for all."""
    if machine.kernels.quantised.lane_operands != 4 or not centred.size:
        return np.zeros(len(centred), np.int32)
    least, most = centred.max(axis=(1, 2, 3)) - 127, centred.min(axis=(1, 2, 3)) + 128
    common = np.clip(0, least.max(), most.min())
    return np.asarray(np.clip(common, least, most), np.int32)
