"""Resize, and the older Upsample."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, get_args

import numpy as np

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.lowering import movement
from ferrule.formats.onnx.interpolation import Resampling
from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Dim, Tensor, dims, layers
from ferrule.graph.layers.resize import Coordinates, Interpolation


def _scaled(size: int, scale: float) -> int:
    return int(np.float32(size) * np.float32(scale))


def _scaled_size(node: Node, size: Dim, scale: Tensor) -> Dim:
    if scale.value is None:
        return node.sizes(node.cast(node.times(node.number(size, np.float32), scale), np.int64))[0]
    factor = float(scale.value)
    return size * int(factor) if factor == int(factor) else dims.derived(_scaled, size, factor)


def _ratio(node: Node, target: Dim, source: Dim) -> Tensor:
    return node.over(node.number(target, np.float32), node.number(source, np.float32))


def _scalars(node: Node, values: Tensor, count: int) -> list[Tensor]:
    return movement.unstack(node, node.cast(values, np.float32), 0, count)


@operator("Upsample")
def upsample(
    node: Node, x: Tensor, given: Tensor | None = None, *, mode: str = "nearest", scales: Sequence[float] = ()
) -> Tensor:
    """Nearest neighbours round down when enlarging, and up when shrinking."""
    factors = given or node.constant(scales, np.float32)
    known = node.value(factors, "scales") if node.op_type == "Resize" and mode == "nearest" else np.ones(1)
    if known.min() < 1 < known.max():
        raise UnsupportedError("enlarging and shrinking at once needs opset 11")
    how = Resampling(mode, "asymmetric", "ceil" if known.min() < 1 else "floor")
    return _by_scales(node, x, how, dict(enumerate(_scalars(node, factors, x.rank))), {})


@operator("Resize")
def resize(
    node: Node,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    axes: Sequence[int] = (),
    keep_aspect_ratio_policy: str = "stretch",
    **attributes: Any,
) -> Tensor:
    if node.opset < 11:
        return upsample(node, x, roi, **attributes)
    how, axes, regions = Resampling(**attributes), node.axes(axes or range(x.rank), x.rank), {}
    if how.coordinate_transformation_mode == "tf_crop_and_resize":
        ends = _scalars(node, roi or node.constant(np.repeat([0, 1], len(axes))), 2 * len(axes))
        regions = {axis: ends[index :: len(axes)] for index, axis in enumerate(axes)}
    if not sizes or sizes.info.size == 0:
        if not scales:
            raise ModelError("it has neither scales nor sizes")
        return _by_scales(node, x, how, dict(zip(axes, _scalars(node, scales, len(axes)), strict=True)), regions)
    targets = dict(zip(axes, node.sizes(sizes), strict=True))
    if keep_aspect_ratio_policy == "stretch":
        return _resample(node, x, how, targets, {}, regions)
    choose = {"not_larger": node.smaller, "not_smaller": node.larger}[keep_aspect_ratio_policy]
    scale = reduce(choose, [_ratio(node, target, x.shape[axis]) for axis, target in targets.items()])
    rounded = (node.plus(node.times(node.number(x.shape[axis], np.float32), scale), 0.5) for axis in axes)
    targets = dict(zip(axes, node.sizes(node.cast(node.stack(rounded, 0), np.int64)), strict=True))
    return _resample(node, x, how, targets, dict.fromkeys(axes, scale), regions)


def _by_scales(
    node: Node, x: Tensor, how: Resampling, scales: Mapping[int, Tensor], regions: Mapping[int, Sequence[Tensor]]
) -> Tensor:
    targets = {axis: _scaled_size(node, x.shape[axis], scale) for axis, scale in scales.items()}
    return _resample(node, x, how, targets, scales, regions)


def _resample(
    node: Node,
    x: Tensor,
    how: Resampling,
    targets: Mapping[int, Dim],
    scales: Mapping[int, Tensor],
    regions: Mapping[int, Sequence[Tensor]],
) -> Tensor:
    """One Resize layer where that can do it. Without `scales`, they are the ratios of the sizes."""
    factors = {axis: float(scale.value) for axis, scale in scales.items() if scale.value is not None}
    coordinates, interpolates_integers = (
        how.coordinate_transformation_mode,
        how.mode != "nearest" and x.dtype.kind != "f",
    )
    plain = how.mode in get_args(Interpolation) and coordinates in get_args(Coordinates) and not how.antialias
    if plain and len(factors) == len(scales) and not interpolates_integers:
        shape = tuple(targets.get(axis, size) for axis, size in enumerate(x.shape))
        ratios = tuple(factors.get(axis, 1.0) for axis in range(x.rank)) if scales else None
        return node.add(layers.Resize(shape, how.mode, coordinates, how.nearest_mode, ratios), x)
    y, masks = x if how.mode == "nearest" else node.widened(x), []
    for axis, target in targets.items():
        if regions or target != x.shape[axis] or (scales and factors.get(axis) != 1):
            scale = scales.get(axis) or _ratio(node, target, x.shape[axis])
            y, inside = how.along(node, y, axis, target, scale, regions.get(axis, ()))
            masks.append(inside)
    for inside in masks if regions else ():
        y = node.select(inside, y, how.extrapolation_value)
    if interpolates_integers:
        y = node.apply("clip", node.apply("round", y), np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return node.cast(y, x.dtype)
