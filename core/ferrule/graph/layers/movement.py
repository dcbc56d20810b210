"""Layers that move elements and compute nothing."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ferrule.graph import dims
from ferrule.graph.descriptor import Descriptor, Requirements
from ferrule.graph.dims import Dim, Shape
from ferrule.graph.layers.image import OnImages
from ferrule.graph.tensor import Quantisation, TensorInfo

BlockOrder: TypeAlias = Literal["DCR", "CRD"]
PadMode: TypeAlias = Literal["constant", "reflect", "edge", "wrap"]


@dataclass(frozen=True)
class Movement(Descriptor):
    """A layer whose output has the type and quantisation of its inputs."""

    takes_compact_types = True

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        first = inputs[0]
        same = all((info.dtype, info.quantisation) == (first.dtype, first.quantisation) for info in inputs)
        require.that(same, f"its inputs differ in type or quantisation: {', '.join(map(str, inputs))}")
        require.that(not first.per_channel, "it cannot move a tensor that is quantised per channel")
        shape = self.output_shape(inputs, require)
        for size in shape:
            require.at_least(size, 0, "a size of its output would be {}, and must be at least {}")
        return first.with_shape(shape)

    def output_shape(self, inputs: Sequence[TensorInfo], require: Requirements) -> Shape:
        raise NotImplementedError


@dataclass(frozen=True)
class Reshape(Movement):
    """The same elements, in row-major order, in another `shape`."""

    shape: Shape

    def output_shape(self, inputs: Sequence[TensorInfo], require: Requirements) -> Shape:
        require.equal(inputs[0].size, dims.product(self.shape), "{} elements cannot take a shape that holds {}")
        return self.shape


@dataclass(frozen=True)
class Reinterpret(Descriptor):
    """The same stored integers, with another `quantisation` or with none."""

    quantisation: Quantisation | None

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return TensorInfo(inputs[0].shape, inputs[0].dtype, self.quantisation)

    def permuted(self, order: Sequence[int]) -> Descriptor | None:
        return self if self.quantisation is None or self.quantisation.axis is None else None


@dataclass(frozen=True)
class Transpose(Movement):
    """Axis i of the output is axis `order[i]` of the input."""

    order: tuple[int, ...]

    def output_shape(self, inputs: Sequence[TensorInfo], require: Requirements) -> Shape:
        [x] = inputs
        require.that(sorted(self.order) == list(range(x.rank)), f"{self.order} is not an order of the axes of {x}")
        return tuple(x.shape[axis] for axis in self.order)


@dataclass(frozen=True)
class DepthToSpace(Movement, OnImages):
    """Spreads channels over square blocks of pixels.

    The input's channels are ordered (block row, block column, channel) in `mode` "DCR",
    and (channel, block row, block column) in "CRD".
    """

    block_size: int
    mode: BlockOrder = "DCR"

    def output_shape(self, inputs: Sequence[TensorInfo], require: Requirements) -> Shape:
        block = self.block_size
        require.choice("the mode", self.mode, BlockOrder)
        require.that(isinstance(block, int) and block > 0, f"the block size must be a positive integer, not {block!r}")
        batch, height, width, channels = self.image(inputs[0], require)
        require.sizes(_is_multiple, (channels, block * block), "{} channels do not divide into blocks of {} pixels")
        return self.in_layout(batch, height * block, width * block, channels // (block * block))


def _is_multiple(size: int, unit: int) -> bool:
    return size % unit == 0


@dataclass(frozen=True)
class Concat(Movement):
    """Joins its inputs along `axis`."""

    arity = (1, None)
    axis: int

    def output_shape(self, inputs: Sequence[TensorInfo], require: Requirements) -> Shape:
        require.axis(self.axis, inputs[0])
        shape = list(inputs[0].shape)
        for info in inputs[1:]:
            require.that(info.rank == len(shape), f"it cannot join {inputs[0]} and {info}")
            for axis, size in enumerate(info.shape):
                if axis == self.axis:
                    shape[axis] += size
                else:
                    require.equal(shape[axis], size, f"its inputs have sizes {{}} and {{}} on axis {axis}")
                    shape[axis] = size if isinstance(size, int) else shape[axis]
        return tuple(shape)

    def permuted(self, order: Sequence[int]) -> Descriptor:
        return Concat(order.index(self.axis))


@dataclass(frozen=True)
class Slice(Movement):
    """Along each axis, takes `shape[axis]` elements from `starts[axis]`, `steps[axis]` apart."""

    starts: Shape
    shape: Shape
    steps: Shape

    def output_shape(self, inputs: Sequence[TensorInfo], require: Requirements) -> Shape:
        [x] = inputs
        require.that(len(self.starts) == len(self.shape) == len(self.steps) == x.rank, f"it needs {x.rank} axes")
        for operands in zip(self.shape, self.starts, self.steps, x.shape, strict=True):
            require.sizes(_slice_fits, operands, "{} elements from index {} in steps of {} do not fit a size of {}")
        return self.shape

    def permuted(self, order: Sequence[int]) -> Descriptor:
        return Slice(*(tuple(values[axis] for axis in order) for values in (self.starts, self.shape, self.steps)))


def _slice_fits(count: int, start: int, step: int, size: int) -> bool:
    return step != 0 and (count == 0 or (0 <= start < size and 0 <= start + (count - 1) * step < size))


@dataclass(frozen=True)
class Pad(Movement):
    """Adds (before, after) elements along each axis. In `mode` "constant", a second input holds the one value."""

    arity = (1, 2)
    pads: tuple[tuple[Dim, Dim], ...]
    mode: PadMode = "constant"

    def output_shape(self, inputs: Sequence[TensorInfo], require: Requirements) -> Shape:
        x, *value = inputs
        require.choice("the mode", self.mode, PadMode)
        require.that(len(self.pads) == x.rank, f"it needs {x.rank} pairs of pads")
        wanted = [1] if self.mode == "constant" else []
        require.that([info.size for info in value] == wanted, f"mode {self.mode!r} takes {len(wanted)} fill values")
        for size, pair in zip(x.shape, self.pads, strict=True):
            for pad in pair:
                require.at_least(pad, 0, "a pad is {}, and must be at least {}")
            if self.mode != "constant" and pair != (0, 0):
                require.at_least(size, 1, "an axis of size {} has nothing to repeat: it needs at least {}")
        return tuple(size + before + after for size, (before, after) in zip(x.shape, self.pads, strict=True))

    def permuted(self, order: Sequence[int]) -> Descriptor:
        return dataclasses.replace(self, pads=tuple(self.pads[axis] for axis in order))


@dataclass(frozen=True)
class Broadcast(Movement):
    """Repeats the input until it has the shape that it and `shape` broadcast to."""

    shape: Shape

    def output_shape(self, inputs: Sequence[TensorInfo], require: Requirements) -> Shape:
        return require.broadcast(inputs[0].shape, self.shape)
