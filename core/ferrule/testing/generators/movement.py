"""Layers that move elements. Their results are exact in every type."""

from typing import Any

from ferrule.graph import Dim, layers
from ferrule.graph.layers.image import Layout
from ferrule.plugin.regions import Ints
from ferrule.testing.case import DTYPES, LAYOUTS, Case
from ferrule.testing.recipes import Outputs, generator

SOME_TYPES = ["float32", "float16", "uint8"]


def random_shape(case: Case) -> list[Dim]:
    return [case.size(1, 5) for _ in range(case.between(0, 3))] + [case.pick(1, 3, 17)]


@generator(dtype=DTYPES, layout=LAYOUTS, mode=["DCR", "CRD"], block=[1, 2, 3, 4, 5])
def depth_to_space(case: Case, dtype: str, layout: Layout, mode: Any, block: int) -> Outputs:
    x = case.data(case.image(layout, block * block * case.pick(1, 3, 17), spread=8), dtype)
    case.allow(tolerance=0)
    return case.add(layers.DepthToSpace(block, mode, layout=layout), x)


@generator(dtype=SOME_TYPES, order=[(1, 0), (0, 2, 3, 1), (0, 3, 1, 2), (2, 1, 0), (1, 0, 2), (5, 3, 1, 4, 0, 2)])
def transpose(case: Case, dtype: str, order: Ints) -> Outputs:
    x = case.data([case.size(2, {2: 70, 3: 19, 4: 11, 6: 3}[len(order)]) for _ in order], dtype)
    case.allow(tolerance=0)
    return case.add(layers.Transpose(order), x)


@generator(dtype=SOME_TYPES, variant=range(4))
def concat(case: Case, dtype: str, variant: int) -> Outputs:
    shape, quantisation = random_shape(case), case.quantisation(dtype)
    axis = case.between(0, len(shape) - 1)
    sizes = [case.size(1, 19), case.open_size(2, 0), case.size(1, 3)]
    parts = [case.variable([*shape[:axis], size, *shape[axis + 1 :]], dtype, quantisation) for size in sizes]
    case.allow(tolerance=0)
    return case.add(layers.Concat(axis), *parts, parts[0])


@generator(dtype=SOME_TYPES, variant=range(4))
def slice(case: Case, dtype: str, variant: int) -> Outputs:
    x = case.data([case.size(3, 9) for _ in range(variant % 3 + 1)], dtype)
    ranges = [case.pick((0, n, 1), (1, n - 2, 1), (n - 1, n, -1), (1, n // 2, 2), (n - 1, n // 3, -3)) for n in x.shape]
    case.allow(tolerance=0)
    return case.add(layers.Slice(*zip(*ranges, strict=True)), x)


@generator(dtype=SOME_TYPES, mode=["constant", "reflect", "edge", "wrap"], variant=range(2))
def pad(case: Case, dtype: str, mode: Any, variant: int) -> Outputs:
    x = case.data(random_shape(case)[-3:], dtype)
    fill = [case.constant(case.values((), dtype), x.info.quantisation)] * (mode == "constant")
    pads = [case.pick((0, 0), case.pair(0, 4), case.pair(1, 2)) for _ in x.shape]
    case.allow(tolerance=0)
    return case.add(layers.Pad(tuple(pads), mode), x, *fill)


@generator(dtype=SOME_TYPES, variant=range(4))
def broadcast(case: Case, dtype: str, variant: int) -> Outputs:
    x = case.data([case.pick(1, size) for size in random_shape(case)], dtype)
    shape = (2, *(case.between(2, 19) if size == 1 else case.pick(1, size) for size in x.shape))
    case.allow(tolerance=0)
    return case.add(layers.Broadcast(shape), x)


@generator(dtype=SOME_TYPES)
def reshape_alone_and_between_layers(case: Case, dtype: str) -> Outputs:
    rows = case.open_size(3, 5)
    flat = case.add(layers.Reshape((rows * 2, 3)), case.data((rows, 6), dtype))
    turned = case.add(layers.Transpose((1, 0)), flat)
    case.allow(tolerance=0)
    return flat, turned, case.add(layers.Reshape((rows * 6,)), turned)
