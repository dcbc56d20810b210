"""The C types and structures that several kernels share, as seen from Python."""

import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ferrule.errors import BackendError
from ferrule.graph import dims, layers, quantised
from ferrule_cl.device import Traits

MOST_AXES = 8

# How elements are stored. Half precision is only converted, so its bits will do.
C_TYPES: dict[np.dtype[Any], str] = {
    np.dtype(name): c_type
    for name, c_type in {
        "bool": "uchar", "float16": "ushort", "float32": "float",
        "int8": "char", "int16": "short", "int32": "int", "int64": "long",
        "uint8": "uchar", "uint16": "ushort", "uint32": "uint", "uint64": "ulong",
    }.items()
}  # fmt: skip


def extremes(dtype: np.dtype[Any]) -> tuple[str, str]:
    """The lowest and highest value of a type, in C."""
    if dtype.kind in "fb":
        return ("(-INFINITY)", "INFINITY") if dtype.kind == "f" else ("0", "1")
    name = C_TYPES[dtype].upper().replace("SHORT", "SHRT")
    return "0" if dtype.kind == "u" else f"{name}_MIN", f"{name}_MAX"


def ints(*values: int) -> bytes:
    try:
        return struct.pack(f"{len(values)}i", *values)
    except struct.error:
        raise BackendError(f"the size {max(values, key=abs)} is beyond the limit of 32-bit indices") from None


def floats(*values: float) -> bytes:
    with np.errstate(over="ignore"):
        return np.array(values, np.float32).tobytes()


@lru_cache(maxsize=4096)
def divisor(value: int) -> bytes:
    """A `Divisor`, by the method of Granlund and Montgomery."""
    value = max(value, 1)
    shift = (value - 1).bit_length()
    return ints(value) + struct.pack("2I", (((1 << shift) - value) << 32) // value + 1, shift)


def axes(shape: Sequence[int], *strides: Sequence[int], walked: int = 4) -> bytes:
    """`Axes` for up to `walked` tensors."""
    unused = (0,) * (walked - len(strides))
    packed = [divisor(size) + ints(*steps, *unused) for size, *steps in zip(shape, *strides, strict=True)]
    return ints(len(shape)) + b"".join(reversed(packed)).ljust(MOST_AXES * len(packed[0]), b"\0")


def element_type(dtype: np.dtype[Any]) -> bytes:
    """An `ElementType`, for kernels that take any."""
    return ints(dtype.itemsize, dtype.kind == "i", dtype.kind == "f")


def window(layer: layers.Windowed, kernel: Sequence[int], size: Sequence[int], output_size: Sequence[int]) -> bytes:
    """The `Window` of a resolved layer. Sizes are (height, width)."""
    (top, _), (left, _) = map(dims.fixed, layer.pads)
    return (
        ints(*size) + b"".join(map(divisor, output_size)) + ints(*kernel, *layer.strides, *layer.dilations, top, left)
    )


def unrolled_size(kernel: Sequence[int] | None, traits: Traits) -> int:
    """KERNEL_SIZE: the common square windows get programs of their own on a GPU."""
    return kernel[0] if traits.is_gpu and kernel and tuple(kernel) in ((2, 2), (3, 3), (5, 5)) else 0


def requantiser(rule: quantised.Requantiser | None) -> bytes:
    return ints(rule.zero_point, rule.lowest, rule.highest) if rule else ints(0, 0, 0)


_EXPRESSIONS = {
    "leaky_relu": "x < 0 ? x * f.alpha : x",
    "elu": "x < 0 ? expm1(x) * f.alpha : x",
    "sigmoid": "1 / (1 + exp(-x))",
    "tanh": "tanh(x)",
    "swish": "x * (1 / (1 + exp(-x)))",
    "softplus": "fmax(x, 0.0f) + log1p(exp(-fabs(x)))",
    "abs": "fabs(x)",
    "neg": "-x",
    "sqrt": "sqrt(x)",
    "exp": "exp(x)",
    "log": "log(x)",
    "erf": "erf(x)",
    "gelu": "x * 0.5f * erfc(x * -M_SQRT1_2_F)",
    "floor": "floor(x)",
    "ceil": "ceil(x)",
    "round": "rint(x)",
    "sin": "sin(x)",
    "cos": "cos(x)",
}
CLAMPED_LINE = "clamped_line(x, f)"


def activation(function: layers.Activation | None) -> tuple[str, bytes]:
    """The macro ACTIVATION and its `Activation`. Adding -0.0 changes no value, not even a zero's sign."""
    match function:
        case None:
            return CLAMPED_LINE, floats(1, -0.0, -math.inf, math.inf) + ints(False)
        case layers.Activation(bounds=(lowest, highest)):
            return CLAMPED_LINE, floats(1, -0.0, lowest, highest) + ints(False)
        case layers.Activation("hard_sigmoid", alpha, beta):
            return CLAMPED_LINE, floats(alpha, beta, 0, 1) + ints(False)
        case layers.Activation("hard_swish"):
            return CLAMPED_LINE, floats(1 / 6, 0.5, 0, 1) + ints(True)
    return _EXPRESSIONS[function.function], floats(function.alpha, function.beta, 0, 0) + ints(False)


def response(convolution: layers.Convolution2d) -> tuple[str, bytes]:
    """The macro ACTIVATION and the `Response` of a float convolution."""
    assert isinstance(convolution, layers.FusedConvolution2d)
    expression, parameters = activation(convolution.activation)
    return expression, parameters + floats(convolution.scale, convolution.shift or -0.0)
