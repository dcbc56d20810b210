"""Random numbers."""

from collections.abc import Sequence

import numpy as np

from ferrule.formats.onnx.node import Node, operator
from ferrule.formats.onnx.protos import element_type
from ferrule.graph import Dim, Tensor, layers
from ferrule.graph.layers.random import Distribution


def _draw(node: Node, distribution: Distribution, shape: Sequence[Dim], seed: float | None) -> Tensor:
    bits = None if seed is None else int(np.float32(seed).view(np.uint32))
    return node.add(layers.Random(distribution, tuple(shape), bits))


def _typed(node: Node, y: Tensor, dtype: int, like: Tensor | None) -> Tensor:
    return node.cast(y, element_type(dtype) if dtype else (like or y).dtype)


@operator("RandomNormal", "RandomNormalLike")
def normal(
    node: Node,
    like: Tensor | None = None,
    *,
    shape: Sequence[int] = (),
    dtype: int = 0,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
) -> Tensor:
    y = _draw(node, "normal", like.shape if like else shape, seed)
    return _typed(node, node.plus(node.times(y, scale), mean), dtype, like)


@operator("RandomUniform", "RandomUniformLike")
def uniform(
    node: Node,
    like: Tensor | None = None,
    *,
    shape: Sequence[int] = (),
    dtype: int = 0,
    low: float = 0.0,
    high: float = 1.0,
    seed: float | None = None,
) -> Tensor:
    y = _draw(node, "uniform", like.shape if like else shape, seed)
    return _typed(node, node.plus(node.times(y, high - low), low), dtype, like)


@operator("Bernoulli")
def bernoulli(node: Node, chances: Tensor, *, dtype: int = 0, seed: float | None = None) -> Tensor:
    drawn = _draw(node, "uniform", chances.shape, seed)
    return _typed(node, node.compare(drawn, "less", node.cast(chances, np.float32)), dtype, chances)
