"""Convolutions."""

from collections.abc import Sequence
from typing import Any

from ferrule.formats.lowering import windows
from ferrule.formats.onnx.node import Node, operator
from ferrule.formats.onnx.windows import Window, as_image, check_lengths, on_image, per_axis
from ferrule.graph import Tensor, dims, layers


def _convolve(
    node: Node, planar: layers.Convolution, window: Window, x: Tensor, weights: Tensor, bias: Tensor | None
) -> Tensor:
    if x.rank < 5:
        return on_image(node, planar, x, weights, bias)
    return windows.convolve_volume(
        node, planar, (x, weights, bias), window.strides[0], window.dilations[0], window.pads[0]
    )


@operator("Conv")
def conv(
    node: Node,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    **attributes: Any,
) -> Tensor:
    check_lengths(x, **attributes)
    weights = as_image(node, weights)
    window = Window.over(as_image(node, x).shape[2:], weights.shape[2:], **attributes)
    return _convolve(node, layers.Convolution2d(groups=group, **window.planar()), window, x, weights, bias)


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
    **attributes: Any,
) -> Tensor:
    check_lengths(x, output_padding=output_padding, **attributes)
    inputs, outputs, *kernel = as_image(node, weights).shape
    grouped = node.reshape(weights, (group, inputs // group, outputs, dims.product(kernel)))
    weights = node.reshape(node.transpose(grouped, (0, 2, 1, 3)), (group * outputs, inputs // group, *kernel))
    same, sizes = auto_pad in ("SAME_UPPER", "SAME_LOWER"), as_image(node, x).shape[2:]
    window = Window.over(sizes, kernel, "VALID" if same else auto_pad, **attributes)
    extra, given = per_axis(output_padding, 0, len(sizes)), per_axis(output_shape[2 - x.rank :], 1, len(sizes))
    for axis, size in enumerate(sizes if output_shape or same else ()):
        full = (size - 1) * window.strides[axis] + window.extent(axis) + extra[axis]
        wanted = given[axis] if output_shape else dims.minimum(size * window.strides[axis], full)
        excess = dims.maximum(full - wanted, 0)
        before = excess // 2 if auto_pad == "SAME_UPPER" else excess - excess // 2
        window.pads[axis] = before, full - wanted - before
    if len(sizes) == 3:
        window.pads[0] = window.pads[0][0], window.pads[0][1] - extra[0]
    planar = layers.TransposeConvolution2d(groups=group, output_padding=(extra[-2], extra[-1]), **window.planar())
    return _convolve(node, planar, window, x, weights, bias)
