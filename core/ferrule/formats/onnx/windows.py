"""Convolution and pooling. One-dimensional forms become images of height 1."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Descriptor, Dim, Tensor, dims, layers
from ferrule.graph.layers.pooling import PoolMode


def _as_image(node: Node, x: Tensor) -> Tensor:
    if x.rank not in (3, 4):
        raise UnsupportedError(f"only 1-D and 2-D windows are supported, and the input is {x.info}")
    return x if x.rank == 4 else node.reshape(x, (*x.shape[:2], 1, x.shape[2]))


def _on_image(node: Node, descriptor: Descriptor, x: Tensor, *others: Tensor | None) -> Tensor:
    y = node.add(descriptor, _as_image(node, x), *others)
    return y if x.rank == 4 else node.reshape(y, (*y.shape[:2], y.shape[3]))


def _pair(values: Sequence[int], default: int) -> tuple[int, int]:
    if len(values) > 2:
        raise ModelError(f"{list(values)} has more values than the input has spatial axes")
    first, second = (default, default, *values)[-2:]
    return first, second


def _split_padding(total: Dim, auto_pad: str) -> tuple[Dim, Dim]:
    half = total // 2
    return (half, total - half) if auto_pad == "SAME_UPPER" else (total - half, half)


def _window(
    node: Node,
    x: Tensor,
    kernel: Sequence[Dim],
    auto_pad: str = "NOTSET",
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
) -> dict[str, Any]:
    """The fields of a Windowed descriptor."""
    if auto_pad not in ("NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise ModelError(f"auto_pad cannot be {auto_pad!r}")
    steps, spacing, half = _pair(strides, 1), _pair(dilations, 1), len(pads) // 2
    pairs: list[tuple[Dim, Dim]] = list(zip(_pair(pads[:half], 0), _pair(pads[half:], 0), strict=True))
    for axis, size in enumerate(_as_image(node, x).shape[2:]):
        if auto_pad.startswith("SAME"):
            reach = (dims.ceil_divide(size, steps[axis]) - 1) * steps[axis] + (kernel[axis] - 1) * spacing[axis] + 1
            pairs[axis] = _split_padding(dims.maximum(reach - size, 0), auto_pad)
        elif auto_pad == "VALID":
            pairs[axis] = 0, 0
    return {"strides": steps, "dilations": spacing, "pads": pairs}


@operator("Conv")
def conv(
    node: Node,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    **window: Any,
) -> Tensor:
    weights = _as_image(node, weights)
    descriptor = layers.Convolution2d(groups=group, **_window(node, x, weights.shape[2:], **window))
    return _on_image(node, descriptor, x, weights, bias)


@operator("ConvTranspose")
def conv_transpose(
    node: Node,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    group: int = 1,
    auto_pad: str = "NOTSET",
    kernel_shape: Sequence[int] = (),
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    **window: Any,
) -> Tensor:
    inputs, outputs, *kernel = _as_image(node, weights).shape
    grouped = node.reshape(weights, (group, inputs // group, outputs, *kernel))
    swapped = node.add(layers.Transpose((0, 2, 1, 3, 4)), grouped)
    weights = node.reshape(swapped, (group * outputs, inputs // group, *kernel))
    same = auto_pad in ("SAME_UPPER", "SAME_LOWER")
    fields, extra = _window(node, x, kernel, "VALID" if same else auto_pad, **window), _pair(output_padding, 0)
    for axis, size in enumerate(_as_image(node, x).shape[2:] if output_shape or same else ()):
        stride = fields["strides"][axis]
        full = (size - 1) * stride + (kernel[axis] - 1) * fields["dilations"][axis] + 1 + extra[axis]
        wanted = _pair(output_shape[2 - x.rank :], 1)[axis] if output_shape else dims.minimum(size * stride, full)
        before = _split_padding(dims.maximum(full - wanted, 0), auto_pad)[0]
        fields["pads"][axis] = before, full - wanted - before
    descriptor = layers.TransposeConvolution2d(groups=group, output_padding=extra, **fields)
    return _on_image(node, descriptor, x, weights, bias)


def _pool(
    node: Node,
    x: Tensor,
    mode: PoolMode,
    kernel_shape: Sequence[int],
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    **window: Any,
) -> Tensor:
    _as_image(node, x)
    kernel = _pair(kernel_shape, 1)
    fields = _window(node, x, kernel, **window)
    descriptor = layers.Pooling2d(mode, kernel, "ceiling" if ceil_mode else "floor", bool(count_include_pad), **fields)
    return _on_image(node, descriptor, x)


@operator("MaxPool")
def max_pool(node: Node, x: Tensor, *, storage_order: int = 0, **attributes: Any) -> Tensor:
    return _pool(node, x, "max", **attributes)


@operator("AveragePool")
def average_pool(node: Node, x: Tensor, **attributes: Any) -> Tensor:
    return _pool(node, x, "average", **attributes)


@operator("GlobalAveragePool", "GlobalMaxPool")
def global_pool(node: Node, x: Tensor) -> Tensor:
    pooling = layers.Pooling2d("max" if node.op_type == "GlobalMaxPool" else "average")
    return _globally(node, x, lambda image: node.add(pooling, image))


def _globally(node: Node, x: Tensor, pool: Callable[[Tensor], Tensor]) -> Tensor:
    """Pool over any number of spatial axes."""
    image = x if x.rank == 4 else node.reshape(x, (*x.shape[:2], 1, dims.product(x.shape[2:])))
    return node.reshape(pool(image), (*x.shape[:2], *[1] * (x.rank - 2)))


@operator("LpPool")
def lp_pool(node: Node, x: Tensor, *, p: int = 2, kernel_shape: Sequence[int], **attributes: Any) -> Tensor:
    """ONNX's is a norm, not a mean. Zeros fill the ceiling's overhang, so that every window has one divisor."""
    _as_image(node, x)
    kernel = _pair(kernel_shape, 1)
    rounded = _pool(node, x, "max", kernel_shape, **attributes)
    attributes.pop("ceil_mode", None)
    fields = _window(node, x, kernel, **attributes)
    for axis, (size, count) in enumerate(zip(*(_as_image(node, t).shape[2:] for t in (x, rounded)), strict=True)):
        before = fields["pads"][axis][0]
        reach = (count - 1) * fields["strides"][axis] + (kernel[axis] - 1) * fields["dilations"][axis] + 1
        fields["pads"][axis] = before, dims.maximum(reach - size - before, 0)
    return _norm(node, x, p, kernel[0] * kernel[1], layers.Pooling2d("l2", kernel, count_padding=True, **fields))


@operator("GlobalLpPool")
def global_lp_pool(node: Node, x: Tensor, *, p: int = 2) -> Tensor:
    return _globally(node, x, lambda image: _norm(node, image, p, dims.product(x.shape[2:]), layers.Pooling2d("l2")))


def _norm(node: Node, x: Tensor, p: int, pixels: Dim, pooling: layers.Pooling2d) -> Tensor:
    """The p-norm of windows, from a pooling layer that divides each by `pixels`."""

    def power(base: Tensor, exponent: float) -> Tensor:
        return base if exponent == 1 else node.add(layers.Power(), base, node.constant(exponent, base.dtype))

    if p == 2:
        means = _on_image(node, pooling, x)
    else:
        powers = power(node.add(layers.Activation("abs"), x), p)
        means = power(_on_image(node, dataclasses.replace(pooling, mode="average"), powers), 1 / p)
    factor = power(node.cast(node.from_sizes(pixels), np.promote_types(x.dtype, np.float32)), 1 / p)
    return node.add(layers.Multiplication(), means, node.cast(factor, x.dtype))
