"""Lists of axes, which may be known only when the model runs."""

import itertools
from collections.abc import Sequence
from typing import TypeAlias

from ferrule.formats.onnx.node import Node
from ferrule.graph import (
    Dim,
    Shape,
    Tensor,
    dims,
)

Axes: TypeAlias = Tensor | Sequence[int]


def is_dynamic(axes: Axes) -> bool:
    return isinstance(axes, Tensor) and not axes.is_constant and axes.info.size != 0


def fixed_axes(node: Node, axes: Axes, rank: int) -> tuple[int, ...]:
    return () if isinstance(axes, Tensor) and axes.info.size == 0 else node.axes(axes, rank)


def _are_axes(rank: int, *axes: int) -> bool:
    return len({axis % rank for axis in axes if -rank <= axis < rank}) == len(axes)


def read_axes(node: Node, axes: Axes, rank: int) -> Shape:
    listed = node.sizes(axes)
    node.require(
        _are_axes, (rank, *listed), "a tensor of rank {} has no distinct axes " + ", ".join(["{}"] * len(listed))
    )
    return listed


def _value_for(axis: int, rank: int, default: int, *pairs: int) -> int:
    return {listed % rank: value for listed, value in zip(pairs[::2], pairs[1::2], strict=True)}.get(axis, default)


def by_axis(node: Node, axes: Axes, rank: int, *columns: tuple[Sequence[Dim], Dim]) -> dict[int, Shape]:
    """Each column is a value for each of `axes`, and a default. Gives a row for each axis that may be among them."""
    if not is_dynamic(axes):
        rows = zip(*(values for values, _ in columns), strict=True)
        return dict(zip(fixed_axes(node, axes, rank), rows, strict=True))
    listed = read_axes(node, axes, rank)
    flat = [(default, *itertools.chain(*zip(listed, values, strict=True))) for values, default in columns]
    return {axis: tuple(dims.derived(_value_for, axis, rank, *c, signed=True) for c in flat) for axis in range(rank)}


def _size_without(position: int, rank: int, *values: int) -> int:
    dropped = {axis % rank for axis in values[rank:]}
    return [size for axis, size in enumerate(values[:rank]) if axis not in dropped][position]


def _size_with(position: int, rank: int, *values: int) -> int:
    shape = list(values[:rank])
    for axis in sorted(axis % len(values) for axis in values[rank:]):
        shape.insert(axis, 1)
    return shape[position]


def shape_without(node: Node, shape: Shape, axes: Axes) -> Shape:
    rank = len(shape)
    if not is_dynamic(axes):
        return tuple(size for axis, size in enumerate(shape) if axis not in fixed_axes(node, axes, rank))
    listed = read_axes(node, axes, rank)
    return tuple(dims.derived(_size_without, index, rank, *shape, *listed) for index in range(rank - len(listed)))


def shape_with(node: Node, shape: Shape, axes: Axes) -> Shape:
    """With size 1 at each of `axes`, which are axes of the result."""
    [count] = dims.fixed([axes.info.size if isinstance(axes, Tensor) else len(axes)])
    listed, rank = read_axes(node, axes, len(shape) + count), len(shape)
    if is_dynamic(axes):
        return tuple(dims.derived(_size_with, index, rank, *shape, *listed) for index in range(rank + count))
    ones, sizes = fixed_axes(node, axes, rank + count), iter(shape)
    return tuple(1 if axis in ones else next(sizes) for axis in range(rank + count))
