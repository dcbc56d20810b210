"""Operators that move or pick elements."""

from collections.abc import Sequence
from typing import Any

from ferrule.errors import ModelError
from ferrule.formats.lowering import movement
from ferrule.formats.onnx.axes import by_axis
from ferrule.formats.onnx.node import OPERATORS, Node, operator
from ferrule.graph import Tensor, dims, layers

_TO_THE_END = 2**63 - 1


@operator("Transpose")
def transpose(node: Node, x: Tensor, *, perm: Sequence[int] = ()) -> Tensor:
    return node.add(layers.Transpose(tuple(perm or reversed(range(x.rank)))), x)


@operator("DepthToSpace")
def depth_to_space(node: Node, x: Tensor, *, blocksize: int, mode: Any = "DCR") -> Tensor:
    return node.add(layers.DepthToSpace(blocksize, mode), x)


@operator("SpaceToDepth")
def space_to_depth(node: Node, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    return movement.space_to_depth(node, x, blocksize, {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)}[mode], 1)


@operator("Concat")
def concat(node: Node, *inputs: Tensor, axis: int) -> Tensor:
    return node.add(layers.Concat(node.axis(axis, inputs[0].rank)), *inputs)


@operator("Expand")
def expand(node: Node, x: Tensor, shape: Tensor) -> Tensor:
    return node.add(layers.Broadcast(node.sizes(shape)), x)


@operator("Slice")
def slice_(node: Node, x: Tensor, *inputs: Tensor | None, **attributes: Sequence[int]) -> Tensor:
    given = attributes | {name: t for name, t in zip(("starts", "ends", "axes", "steps"), inputs, strict=False) if t}
    starts, ends = node.sizes(given["starts"]), node.sizes(given["ends"])
    steps = node.sizes(given.get("steps", [1] * len(starts)))
    bounds = by_axis(node, given.get("axes", range(len(starts))), x.rank, (starts, 0), (ends, _TO_THE_END), (steps, 1))
    return movement.take(node, x, {axis: movement.slice_range(x.shape[axis], *row) for axis, row in bounds.items()})


@operator("Split")
def split_(
    node: Node,
    x: Tensor,
    given: Tensor | None = None,
    *,
    axis: int = 0,
    split: Sequence[int] = (),
    num_outputs: int = 0,
) -> list[Tensor]:
    axis, parts = node.axis(axis, x.rank), num_outputs or len(node.outputs)
    if parts != len(node.outputs):
        raise ModelError(f"it has {len(node.outputs)} outputs, but num_outputs is {parts}")
    size, counts = x.shape[axis], node.sizes(given or split)
    if not counts:
        each = dims.ceil_divide(size, parts)
        counts = (*[each] * (parts - 1), size - each * (parts - 1))
    return movement.split(node, x, axis, counts)


@operator("Pad")
def pad(
    node: Node,
    x: Tensor,
    given: Tensor | None = None,
    fill: Tensor | None = None,
    axes: Tensor | None = None,
    *,
    mode: Any = "constant",
    pads: Sequence[int] = (),
    value: float = 0.0,
) -> Tensor:
    amounts = node.sizes(given or pads)
    befores, afters = amounts[: len(amounts) // 2], amounts[len(amounts) // 2 :]
    rows = by_axis(node, axes or range(x.rank), x.rank, (befores, 0), (afters, 0))
    pairs = {axis: (before, after) for axis, (before, after) in rows.items()}
    if mode != "constant":
        return movement.pad(node, x, pairs, mode)
    return movement.pad(node, x, pairs, fill if fill and fill.info.size != 0 else node.constant(value, x.dtype))


OPERATORS.update(Tile=movement.tile)
