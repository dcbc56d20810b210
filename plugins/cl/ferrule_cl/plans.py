"""Launches as workloads describe them: by shapes alone, before their tensors have places."""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import c_size_t, sizeof
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pyopencl as cl

if TYPE_CHECKING:
    from ferrule_cl.device import Kernel


class Operand(NamedTuple):
    """One of a layer's tensors. The output has the last `position`."""

    position: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    size: int


class Table(NamedTuple):
    """A constant tensor that depends on the shapes."""

    buffer: cl.Buffer | None


class Scratch(NamedTuple):
    """A tensor that passes partial results between the launches of one layer."""

    nbytes: int


class LocalMemory(NamedTuple):
    nbytes: int


class Checked(NamedTuple):
    """A kernel's FAULTS. The `complaint` may mention the {value} and the {size} that it reports."""

    complaint: str


class FreshSeed(NamedTuple):
    """A ulong that is drawn anew for each run."""


ABSENT = Table(None)
Address: TypeAlias = Operand | Table | Scratch
Argument: TypeAlias = Address | LocalMemory | Checked | FreshSeed | bytes
_Pair, _POINTER_SIZE = c_size_t * 2, sizeof(c_size_t)
_size = cache(c_size_t)
POINTER_BYTES, LONG_BYTES = _size(_POINTER_SIZE), _size(8)


class Plan:
    """A kernel, its grid and its arguments, which are sorted by when they can be set.

    `constants` are clSetKernelArg's (index, size, value). The other lists also begin each entry with an index.
    """

    def __init__(self, kernel: Kernel, groups: tuple[int, int], group_size: int, arguments: Sequence[Argument]) -> None:
        self.kernel, self.groups, self.group_size, self.arguments = kernel, groups, group_size, arguments
        self.grid, self.group = _Pair(groups[0] * group_size, groups[1]), _Pair(group_size, 1)
        self.constants: list[tuple[int, c_size_t, bytes | None]] = []
        self.operands: list[tuple[int, int]] = []
        self.of_each_run: list[tuple[int, Scratch | Checked | FreshSeed]] = []
        index = 0
        for argument in arguments:
            if isinstance(argument, bytes):
                self.constants.append((index, _size(len(argument)), argument))
            elif isinstance(argument, Operand):
                self.operands.append((index, argument.position))
            elif isinstance(argument, Table):
                self.constants.append((index, POINTER_BYTES, pointer_to(argument.buffer)))
                self.constants.append((index + 1, LONG_BYTES, bytes(8)))
            elif isinstance(argument, LocalMemory):
                self.constants.append((index, c_size_t(argument.nbytes), None))
            else:
                self.of_each_run.append((index, argument))
            index += 1 if isinstance(argument, (bytes, LocalMemory, FreshSeed)) else 2

    @property
    def scratch_bytes(self) -> int:
        return max((part.nbytes for _, part in self.of_each_run if isinstance(part, Scratch)), default=0)


def pointer_to(buffer: cl.Buffer | None) -> bytes:
    return (0 if buffer is None else buffer.int_ptr).to_bytes(_POINTER_SIZE, "little")
