"""Activations, arithmetic and conversions: each is one C expression in the same kernel."""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ferrule.graph import Descriptor, Layer, Requirements, Tensor, TensorInfo, layers, quantised
from ferrule.passes import Rewriter
from ferrule.plugin.regions import broadcast_strides
from ferrule_cl import arguments
from ferrule_cl.arguments import C_TYPES, axes, floats, ints
from ferrule_cl.device import Device
from ferrule_cl.driver import ABSENT, Launch
from ferrule_cl.memory import DeviceHandle
from ferrule_cl.workloads.base import KernelWorkload, ceil_divide

# On floats, then on integers. Those are added and multiplied as ulong, the only way in which C lets them all wrap.
_ARITHMETIC: dict[type, tuple[str, str]] = {
    layers.Addition: ("a + b", "(ulong)a + b"),
    layers.Subtraction: ("a - b", "(ulong)a - b"),
    layers.Multiplication: ("a * b", "(ulong)a * b"),
    layers.Division: ("divide(a, b)", "divide_integers(a, b)"),
    layers.Maximum: ("LARGER(a, b)", "LARGER(a, b)"),
    layers.Minimum: ("SMALLER(a, b)", "SMALLER(a, b)"),
    layers.ParametricRelu: ("a < 0 ? a * b : a", "a < 0 ? (ulong)a * b : a"),
    layers.Power: ("pow(a, b)", "integer_power(a, b)"),
}
_INTEGER_ACTIVATIONS = {"abs": "abs(a)", "neg": "0 - (ulong)a"}
_QUANTISED_PRODUCT = "requantise((long)(a - k.a_zero_point) * (b - k.b_zero_point), k.multiplier, k.requantiser)"
_QUANTIZE = "to_stored(divide(a, b), (Requantiser){c, k.lowest, k.highest})"
_DEQUANTIZE = "(float)((long)a - c) * b"


@dataclass(frozen=True)
class Scaling(Descriptor):
    """A Quantize or Dequantize whose second and third inputs are the scales and the zero points."""

    arity = (3, 3)
    output: TensorInfo

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return self.output


def add_quantisation_operands(layer: Layer, new: Rewriter) -> Tensor | None:
    if not isinstance(layer.descriptor, layers.Quantize | layers.Dequantize):
        return None
    [x] = layer.inputs
    stored = x.info if x.info.quantisation else layer.output.info
    assert stored.quantisation
    scales, zero_points = stored.quantisation.arrays(x.rank)
    return new.add(Scaling(layer.output.info), x, new.constant(scales), new.constant(zero_points.astype(stored.dtype)))


def _cast(source: TensorInfo, target: TensorInfo) -> str:
    value = "from_half(a)" if source.dtype == np.float16 else "a"
    if target.dtype == bool:
        return f"{value} != 0"
    return f"to_half({value})" if target.dtype == np.float16 else value


def _operation(layer: Layer) -> str:
    descriptor, output = layer.descriptor, layer.output.info
    on_floats = output.dtype.kind == "f"
    match descriptor:
        case Scaling():
            return _DEQUANTIZE if on_floats else _QUANTIZE
        case layers.Cast():
            return _cast(layer.inputs[0].info, output)
        case layers.Activation(function):
            return "activate(a, f)" if on_floats else _INTEGER_ACTIVATIONS.get(function, "clamp_integer(a, k)")
    if output.quantisation:
        return _QUANTISED_PRODUCT
    floating, integer = _ARITHMETIC[type(descriptor)]
    return f"activate({floating}, f)" if on_floats else f"clamp_integer({integer}, k)"


def _activation_of(descriptor: Descriptor) -> layers.Activation | None:
    if isinstance(descriptor, layers.Activated):
        return descriptor.activation
    return descriptor if isinstance(descriptor, layers.Activation) else None


def _constants(layer: Layer) -> bytes:
    output, activation = layer.output.info, _activation_of(layer.descriptor)
    ends = quantised.stored_range(output, activation) if output.dtype.kind in "iu" else (0, 0)
    bounds = struct.pack("2Q", *(end % 2**64 for end in ends))
    if not (isinstance(layer.descriptor, layers.Multiplication) and output.quantisation):
        return bounds + ints(0, 0) + floats(0) + arguments.requantiser(None)
    a, b = (tensor.info for tensor in layer.inputs)
    rule = quantised.for_products(a, b, output, activation)
    zero_points = ints(quantised.zero_point(a), quantised.zero_point(b))
    return bounds + zero_points + rule.multipliers.tobytes() + arguments.requantiser(rule)


class Elementwise(KernelWorkload[Descriptor]):
    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        on_floats = layer.output.dtype.kind == "f"
        expression, activation = arguments.activation(_activation_of(layer.descriptor) if on_floats else None)
        a, b, c, *_ = [C_TYPES[tensor.dtype] for tensor in layer.inputs] + ["uchar"] * 2
        self._parameters = activation, _constants(layer)
        self._kernel = device.kernel(
            "elementwise",
            OPERANDS=len(layer.inputs),
            A=a,
            B=b,
            C=c,
            T=C_TYPES[layer.output.dtype],
            OPERATION=_operation(layer),
            ACTIVATION=expression,
        )

    def launches(self, layer: Descriptor, inputs: Sequence[DeviceHandle], output: DeviceHandle) -> Iterator[Launch]:
        absent = 3 - len(inputs)
        shapes = [handle.shape for handle in inputs] + [()] * absent
        (*outer, row), strides = broadcast_strides(output.shape, *shapes, output.shape)
        quads = *outer, ceil_divide(row, 4)
        items = math.prod(quads)
        rows = ints(items, row, row % 4 == 0 or not outer, *(steps[-1] for steps in strides[:3]))
        walk = axes(quads, *((*steps[:-1], 4 * steps[-1]) for steps in strides))
        tensors = [handle.address for handle in inputs] + [ABSENT] * absent
        yield self._kernel.over_items(items, [*tensors, output.address, rows, walk, *self._parameters])
