"""Pooling and resizing."""

import dataclasses
from collections.abc import Sequence

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.lowering import windows
from ferrule.formats.tflite.operation import (
    Operation,
    operator,
)
from ferrule.graph import (
    Dim,
    Shape,
    Tensor,
    layers,
)
from ferrule.graph.layers.pooling import PoolMode
from ferrule.graph.layers.resize import Coordinates

_SAME, _VALID = 0, 1
_POOLS: dict[str, PoolMode] = {"AVERAGE_POOL_2D": "average", "MAX_POOL_2D": "max", "L2_POOL_2D": "l2"}


def window_pads(
    padding: int, sizes: Shape, kernel: Sequence[Dim], strides: Sequence[int], dilations: Sequence[int] = (1, 1)
) -> list[tuple[Dim, Dim]]:
    if padding not in (_SAME, _VALID):
        raise ModelError(f"the padding cannot be {padding}")
    axes = zip(sizes, kernel, strides, dilations, strict=True)
    return [windows.same_padding(*axis) if padding == _SAME else (0, 0) for axis in axes]


@operator(*_POOLS, takes="stored")
def pool(
    op: Operation,
    x: Tensor,
    *,
    padding: int,
    stride_w: int,
    stride_h: int,
    filter_width: int,
    filter_height: int,
    fused_activation_function: int,
) -> Tensor:
    kernel, strides = (filter_height, filter_width), (stride_h, stride_w)
    rows, columns = window_pads(padding, x.shape[1:3], kernel, strides)
    descriptor = layers.Pooling2d(_POOLS[op.code], layout="NHWC", quantisation=op.outputs[0].quantisation)
    if x.shape[1:3] != kernel or (rows, columns) != ((0, 0), (0, 0)):
        descriptor = dataclasses.replace(descriptor, kernel=kernel, strides=strides, pads=(rows, columns))
    y = op.add(descriptor, x)
    return op.activated(op.real(y), fused_activation_function) if fused_activation_function else y


@operator("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(
    op: Operation, x: Tensor, size: Tensor, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    if align_corners and half_pixel_centers:
        raise UnsupportedError("align_corners together with half_pixel_centers is not supported")
    shape = (x.shape[0], *op.sizes(size), x.shape[3])
    coordinates: Coordinates = "align_corners" if align_corners else "asymmetric"
    if op.code == "RESIZE_BILINEAR":
        return op.add(layers.Resize(shape, "linear", "half_pixel" if half_pixel_centers else coordinates), x)
    coordinates = "tf_half_pixel_for_nn" if half_pixel_centers else coordinates
    return op.add(layers.Resize(shape, "nearest", coordinates, "round_prefer_ceil" if align_corners else "floor"), x)
