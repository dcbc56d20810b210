"""Layers that move elements. Their results are exact in every type."""

import pytest

from cases import DTYPES, LAYOUTS, Case
from ferrule import layers

some_types = pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
seeds = pytest.mark.parametrize("seed", range(4))


def random_shape(case):
    return [case.size(1, 5) for _ in range(case.between(0, 3))] + [case.pick(1, 3, 17)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("mode", ["DCR", "CRD"])
@pytest.mark.parametrize("block", [1, 2, 3, 4, 5])
def test_depth_to_space(backend, dtype, layout, mode, block):
    case = Case(dtype, layout, mode, block)
    x = case.data(case.image(layout, block * block * case.pick(1, 3, 17), spread=8), dtype)
    case.check(backend, case.add(layers.DepthToSpace(block, mode, layout=layout), x), tolerance=0)


@some_types
@pytest.mark.parametrize(
    "order", [(1, 0), (0, 2, 3, 1), (0, 3, 1, 2), (2, 1, 0), (1, 0, 2), (5, 3, 1, 4, 0, 2)], ids=str
)
def test_transpose(backend, dtype, order):
    case = Case(dtype, order)
    x = case.data([case.size(2, {2: 70, 3: 19, 4: 11, 6: 3}[len(order)]) for _ in order], dtype)
    case.check(backend, case.add(layers.Transpose(order), x), tolerance=0)


@some_types
@seeds
def test_concat(backend, dtype, seed):
    case = Case(dtype, seed)
    shape, quantisation = random_shape(case), case.quantisation(dtype)
    axis = case.between(0, len(shape) - 1)
    sizes = [case.size(1, 19), case.open_size(2, 0), case.size(1, 3)]
    parts = [case.variable([*shape[:axis], size, *shape[axis + 1 :]], dtype, quantisation) for size in sizes]
    case.check(backend, case.add(layers.Concat(axis), *parts, parts[0]), tolerance=0)


@some_types
@seeds
def test_slice(backend, dtype, seed):
    case = Case(dtype, seed)
    x = case.data([case.size(3, 9) for _ in range(seed % 3 + 1)], dtype)
    ranges = [case.pick((0, n, 1), (1, n - 2, 1), (n - 1, n, -1), (1, n // 2, 2), (n - 1, n // 3, -3)) for n in x.shape]
    case.check(backend, case.add(layers.Slice(*zip(*ranges, strict=True)), x), tolerance=0)


@some_types
@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("seed", range(2))
def test_pad(backend, dtype, mode, seed):
    case = Case(dtype, mode, seed)
    x = case.data(random_shape(case)[-3:], dtype)
    fill = [case.constant(case.values((), dtype), x.info.quantisation)] * (mode == "constant")
    pads = [case.pick((0, 0), case.pair(0, 4), case.pair(1, 2)) for _ in x.shape]
    case.check(backend, case.add(layers.Pad(pads, mode), x, *fill), tolerance=0)


@some_types
@seeds
def test_broadcast(backend, dtype, seed):
    case = Case(dtype, seed)
    x = case.data([case.pick(1, size) for size in random_shape(case)], dtype)
    shape = [2, *(case.between(2, 19) if size == 1 else case.pick(1, size) for size in x.shape)]
    case.check(backend, case.add(layers.Broadcast(shape), x), tolerance=0)


@some_types
def test_reshape_alone_and_between_layers(backend, dtype):
    case = Case(dtype)
    rows = case.open_size(3, 5)
    flat = case.add(layers.Reshape((rows * 2, 3)), case.data((rows, 6), dtype))
    turned = case.add(layers.Transpose((1, 0)), flat)
    case.check(backend, flat, turned, case.add(layers.Reshape((rows * 6,)), turned), tolerance=0)
