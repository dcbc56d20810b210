"""Merges a transpose, a reshape and another transpose into one transpose between reshapes."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ferrule.graph import Dim, Shape

_MOST_AXES = 8


class Regrouped(NamedTuple):
    """The source is reshaped to `shape`, and then transposed by `order`."""

    shape: Shape
    order: tuple[int, ...]


class _Piece(NamedTuple):
    """A factor of one axis before a reshape, and of one after it."""

    size: Dim
    before: int
    after: int


def regroup(first: Sequence[int], before: Shape, after: Shape, second: Sequence[int]) -> Regrouped | None:
    """`first` gives the shape `before`, which is reshaped to `after` and transposed by `second`."""
    pieces = _pieces(before, after)
    if pieces is None or len(pieces) > _MOST_AXES:
        return None
    stored = sorted(range(len(pieces)), key=lambda index: first[pieces[index].before])
    wanted = sorted(range(len(pieces)), key=lambda index: second.index(pieces[index].after))
    return Regrouped(tuple(pieces[index].size for index in stored), tuple(map(stored.index, wanted)))


def _pieces(before: Shape, after: Shape) -> list[_Piece] | None:
    """None unless the reshape only splits and joins axes."""
    left, right = ({axis: size for axis, size in enumerate(shape) if size != 1} for shape in (before, after))
    pieces = []
    while left and right:
        axes = min(left), min(right)
        size = next((a for a, b in itertools.permutations([left[axes[0]], right[axes[1]]]) if _divides(a, b)), None)
        if size is None:
            return None
        pieces.append(_Piece(size, *axes))
        for sizes, axis in zip((left, right), axes, strict=True):
            sizes[axis] //= size
            if sizes[axis] == 1:
                del sizes[axis]
    return None if left or right else pieces


def _divides(part: Dim, whole: Dim) -> bool:
    return part != 0 and whole != 0 and whole // part * part == whole
