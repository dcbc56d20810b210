"""Pooling and resizing."""

import dataclasses
from collections.abc import Sequence

import numpy as np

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
    dims,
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
    layer = layers.Resize(shape, "nearest", coordinates, "round_prefer_ceil" if align_corners else "floor")
    picks = {axis: _nearest(op, x.shape[axis], shape[axis], align_corners, half_pixel_centers) for axis in (1, 2)}
    if all(_picks_the_same(layer, axis, x.shape[axis], indices) for axis, indices in picks.items()):
        return op.add(layer, x)
    return op.add(layers.Gather(2), op.add(layers.Gather(1), x, picks[1]), picks[2])


def _nearest(op: Operation, source: Dim, target: Dim, align_corners: bool, half_pixel_centers: bool) -> Tensor:
    """The pixels that LiteRT reads. It multiplies by a rounded ratio where a Resize layer divides, which moves ties."""
    spans = (source - 1, dims.maximum(target - 1, 1)) if align_corners else (source, target)
    ratio = op.over(*(op.number(span, np.float32) for span in spans))
    places = op.times(op.plus(op.iota(target, dtype=np.float32), 0.5 * half_pixel_centers), ratio)
    return op.smaller(op.cast(op.plus(places, 0.5 * align_corners), np.int64), op.number(source - 1))


def _picks_the_same(layer: layers.Resize, axis: int, source: Dim, indices: Tensor) -> bool:
    if isinstance(source, int) and indices.value is not None:
        return np.array_equal(layer.samples(axis, source, indices.value.size)[0], indices.value)
    exact_ratio = any(layer.shape[axis] == source * 2**doublings for doublings in range(6))
    return exact_ratio and layer.coordinates != "align_corners"
