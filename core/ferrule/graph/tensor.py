"""Tensors and their types."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ferrule.errors import ModelError, UnsupportedError
from ferrule.graph import dims, limits
from ferrule.graph.dims import Dim, Shape

Array: TypeAlias = npt.NDArray[Any]


def is_compact(dtype: np.dtype[Any]) -> bool:
    """Whether a type is one of ml_dtypes', such as bfloat16 or int4. Layers only move these and cast them."""
    return bool(dtype.type.__module__ == "ml_dtypes")


@dataclass(frozen=True, init=False)
class Quantisation:
    """A real value is (stored - zero_point) * scale. With an `axis`, each index along it has its own pair."""

    scale: float | tuple[float, ...]
    zero_point: int | tuple[int, ...]
    axis: int | None

    def __init__(self, scale: npt.ArrayLike, zero_point: npt.ArrayLike = 0, axis: int | None = None) -> None:
        scales, points = np.ravel(scale).astype(np.float32), np.ravel(zero_point)
        if not (np.isfinite(scales) & (scales > 0)).all():
            raise ModelError(f"a quantisation scale must be positive and finite, not {scale!r}")
        if points.size not in (1, scales.size) or (points != points.astype(np.int64)).any():
            raise ModelError(f"{scales.size} scales need one whole zero point, or one each, not {zero_point!r}")
        if scales.size != 1 and axis is None:
            raise ModelError(f"a quantisation with {scales.size} scales needs an axis")
        points = np.broadcast_to(points.astype(np.int64), scales.shape)
        single = scales.size == 1
        object.__setattr__(self, "scale", scales.item() if single else tuple(scales.tolist()))
        object.__setattr__(self, "zero_point", points.item() if single else tuple(points.tolist()))
        object.__setattr__(self, "axis", None if single else axis)

    def along(self, axis: int) -> Quantisation:
        """The same scales and zero points on another axis."""
        return Quantisation(self.scale, self.zero_point, axis)

    def arrays(self, rank: int) -> tuple[Array, Array]:
        """The scales (float32) and zero points (int64), shaped to broadcast against a tensor of that rank."""
        shape = [-1 if axis == self.axis else 1 for axis in range(rank)]
        return np.array(self.scale, np.float32).reshape(shape), np.array(self.zero_point, np.int64).reshape(shape)


@dataclass(frozen=True, init=False)
class TensorInfo:
    """A tensor's shape, element type and quantisation. In `shape`, a string names a size and None leaves it open."""

    shape: Shape
    dtype: np.dtype[Any]
    quantisation: Quantisation | None

    def __init__(
        self,
        shape: Iterable[Dim | str | None],
        dtype: npt.DTypeLike = np.float32,
        quantisation: Quantisation | None = None,
    ) -> None:
        try:
            element = np.dtype(dtype)
            sizes = _dimensions(shape, element.itemsize)
        except TypeError as error:
            raise ModelError(f"a tensor cannot have shape {shape!r} and type {dtype!r}: {error}") from None
        element = element if element.isnative else element.newbyteorder()
        vars(self).update(shape=sizes, dtype=element, quantisation=quantisation)
        if quantisation:
            self._check(quantisation)

    def _check(self, quantisation: Quantisation) -> None:
        if not isinstance(quantisation, Quantisation):
            raise ModelError(f"a quantisation is Quantisation(scale, zero_point), not {quantisation!r}")
        if self.dtype.kind not in "iu":
            raise ModelError(f"only integers can be quantised, not {self.dtype}")
        bounds, points = np.iinfo(self.dtype), np.array(quantisation.zero_point)
        if points.min() < bounds.min or points.max() > bounds.max:
            raise ModelError(f"the zero point {quantisation.zero_point} is outside the range of {self.dtype}")
        axis = quantisation.axis
        if axis is not None and not (0 <= axis < self.rank and self.shape[axis] == points.size):
            raise ModelError(f"{points.size} quantisation scales do not fit axis {axis} of shape {list(self.shape)}")

    @property
    def rank(self) -> int:
        return len(self.shape)

    @cached_property
    def symbols(self) -> frozenset[dims.Symbol]:
        return dims.symbols_in(self.shape)

    @cached_property
    def size(self) -> Dim:
        return dims.product(self.shape)

    @property
    def per_channel(self) -> bool:
        return self.quantisation is not None and self.quantisation.axis is not None

    def with_shape(self, shape: Iterable[Dim]) -> TensorInfo:
        return TensorInfo(shape, self.dtype, self.quantisation)

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        return f"{'quantised ' if self.quantisation else ''}{self.dtype}{list(self.shape)}"


def _dimensions(shape: Iterable[Dim | str | None], nbytes: int) -> Shape:
    """Sizes of 0 do not count towards the limit on bytes, since the other sizes still make strides."""
    sizes = []
    for given in shape:
        size = given if type(given) is int and given >= 0 else _dimension(given)
        sizes.append(size)
        if type(size) is int and size and nbytes <= limits.MOST_TENSOR_BYTES:
            nbytes *= size
    if nbytes > limits.MOST_TENSOR_BYTES or len(sizes) > limits.MOST_RANK:
        limits.require_within(len(sizes), limits.MOST_RANK, "a tensor has {} dimensions")
        raise UnsupportedError(
            f"a tensor of shape {sizes} is above Ferrule's limit of {limits.MOST_TENSOR_BYTES:,} bytes"
        )
    return tuple(sizes)


def _dimension(size: Dim | str | None) -> Dim:
    if isinstance(size, dims.Expression):
        return size
    if size is None:
        return dims.fresh()
    if isinstance(size, str):
        return dims.named(size)
    if size < 0:
        raise ModelError(f"a dimension cannot be {size}")
    return operator.index(size)


@dataclass(frozen=True, eq=False, repr=False)
class Tensor:
    """An edge of a graph, equal only to itself. A constant has a `value`."""

    name: str
    info: TensorInfo
    value: Array | None = None

    @property
    def shape(self) -> Shape:
        return self.info.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.info.dtype

    @property
    def rank(self) -> int:
        return self.info.rank

    @property
    def is_constant(self) -> bool:
        return self.value is not None

    def __repr__(self) -> str:
        return f"<Tensor {self.name!r} {self.info}>"
