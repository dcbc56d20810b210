"""Resize, and the older Upsample."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Dim, Tensor, dims, layers
from ferrule.graph.layers.resize import Coordinates


def _scaled(size: int, scale: float) -> int:
    return int(np.float32(size) * np.float32(scale))


def _scaled_shape(x: Tensor, scales: Sequence[float]) -> tuple[Dim, ...]:
    pairs = zip(x.shape, scales, strict=True)
    return tuple(size * int(s) if s == int(s) else dims.derived(_scaled, size, s) for size, s in pairs)


def _supported(**attributes: tuple[Any, Sequence[Any]]) -> None:
    for name, (value, allowed) in attributes.items():
        if value not in allowed:
            raise UnsupportedError(f"{name}={value!r} is not supported")


@operator("Upsample")
def upsample(
    node: Node, x: Tensor, given: Tensor | None = None, *, mode: Any = "nearest", scales: Sequence[float] = ()
) -> Tensor:
    _supported(mode=(mode, ("nearest", "linear")))
    scales = node.value(given, "scales").tolist() if given else scales
    if mode == "nearest" and min(scales) < 1 < max(scales):
        raise UnsupportedError("enlarging and shrinking at once needs opset 11")
    shape = _scaled_shape(x, scales)
    return node.add(layers.Resize(shape, mode, "asymmetric", "ceil" if min(scales) < 1 else "floor", tuple(scales)), x)


@operator("Resize")
def resize(
    node: Node,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    mode: Any = "nearest",
    coordinate_transformation_mode: Any = "half_pixel",
    nearest_mode: Any = "round_prefer_floor",
    axes: Sequence[int] = (),
    antialias: int = 0,
    keep_aspect_ratio_policy: str = "stretch",
    **of_unsupported_modes: object,
) -> Tensor:
    if node.opset < 11:
        return upsample(node, x, roi, mode=mode)
    _supported(
        mode=(mode, ("nearest", "linear")),
        coordinate_transformation_mode=(coordinate_transformation_mode, get_args(Coordinates)),
        antialias=(antialias, [0]),
        keep_aspect_ratio_policy=(keep_aspect_ratio_policy, ["stretch"]),
    )
    axes, ratios = node.axes(axes or range(x.rank), x.rank), None
    if sizes and sizes.info.size != 0:
        given = dict(zip(axes, node.sizes(sizes), strict=True))
        shape = tuple(given.get(axis, size) for axis, size in enumerate(x.shape))
    elif scales:
        factors = dict(zip(axes, node.value(scales, "scales").tolist(), strict=True))
        ratios = tuple(factors.get(axis, 1.0) for axis in range(x.rank))
        shape = _scaled_shape(x, ratios)
    else:
        raise ModelError("it has neither scales nor sizes")
    return node.add(layers.Resize(shape, mode, coordinate_transformation_mode, nearest_mode, ratios), x)
