"""Runs of layers that a backend may compute as one, and near misses that it must not mistake for them."""

import numpy as np
import pytest

from cases import LAYOUTS, Case
from ferrule import layers
from patterns import attention, normalised, sequence_block


@pytest.fixture
def case(request):
    return Case(request.node.originalname, {k: v for k, v in request.node.callspec.params.items() if k != "backend"})


@pytest.mark.parametrize("length", [1, 7, 64, 100, 1500])
@pytest.mark.parametrize("seed", range(4))
def test_layer_normalisation(backend, case, length, seed):
    x = case.data([case.size(1, 3), case.size(1, 9), length])
    axes = case.pick((2,), (2,), (1, 2), (1,))
    y = normalised(case, x, axes, centred=case.pick(True, False), inverted=case.pick(True, False))
    for kind in case.pick([], [layers.Multiplication], [layers.Multiplication, layers.Addition], [layers.Addition]):
        y = case.add(kind(), y, case.constant(case.values(case.pick([length], [length], [1]), "float32")))
    case.check(backend, case.add(layers.Activation("relu"), y) if seed % 2 else y)


@pytest.mark.parametrize("mean", [0, 300])
def test_a_large_mean_costs_the_variance_no_digits(backend, case, mean):
    x = case.given(case.values([3, 200], "float32") + np.float32(mean))
    case.check(backend, normalised(case, x, (1,)), tolerance=1e-3)


@pytest.mark.parametrize("mask", [None, "keys", "all", "queries"])
@pytest.mark.parametrize("seed", range(6))
def test_attention(backend, case, mask, seed):
    batch, heads, queries, keys = case.size(1, 2), case.between(1, 3), case.size(1, 60), case.size(1, 90)
    depth, width = case.pick(1, 15, 32), case.pick(1, 15, 32, 70)
    shape = {"keys": [batch, 1, 1, keys], "all": [heads, queries, keys], "queries": [queries, 1]}.get(mask)
    case.check(backend, attention(case, (batch, heads, queries, keys, depth, width), shape and case.data(shape)))


@pytest.mark.parametrize("hidden", [-np.inf, np.finfo(np.float32).min])
def test_attention_ignores_hidden_keys(backend, case, hidden):
    mask = np.triu(np.full([19, 19], hidden, np.float32), 1)
    mask[5] = hidden
    case.check(backend, attention(case, (1, 2, 19, 19, 8, 8), case.given(mask)))


@pytest.mark.parametrize("keys", [0, 1])
def test_attention_to_hardly_any_keys(backend, case, keys):
    case.check(backend, attention(case, (1, 2, 3, case.open_size(4, keys), 8, 8), None))


@pytest.mark.parametrize("seed", range(6))
def test_sequences_between_convolutions(backend, case, seed):
    case.check(backend, sequence_block(case, case.data([case.size(1, 2), case.pick(3, 16, 37), case.size(9, 70)])))


@pytest.mark.parametrize("interpolation", ["nearest", "linear"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_pointwise_convolution_of_an_enlarged_image(backend, case, interpolation, layout):
    images, height = layers.OnImages(layout=layout), case.size(2, 9)
    x = case.convolve(case.data(images.in_layout(2, height, 5, 3)), 19, (1, 1), layout=layout)
    large = case.add(layers.Resize(images.in_layout(2, 2 * height, 13, 19), interpolation), x)
    case.check(backend, case.convolve(large, 7, (1, 1), layout=layout, activation=layers.Activation("relu")))


@pytest.mark.parametrize("shape", [(), (5,), (2, 1, 1, 5), (11, 1, 1), (2, 11, 9, 5)])
def test_a_factor_and_an_offset(backend, case, shape):
    scaled = case.add(layers.Multiplication(), case.data(shape), case.data([2, 11, 9, 5]))
    case.check(backend, case.add(layers.Activation("swish"), case.add(layers.Addition(), scaled, case.data(shape))))


@pytest.mark.parametrize("seed", range(8))
def test_transposes_around_a_reshape(backend, case, seed):
    size = case.size(1, 3)
    x = case.add(layers.Transpose(tuple(case.random.sample(range(3), 3))), case.data([size, 6, 4]))
    shape = case.pick(
        (size, 2, 3, 4), (size * 6, 4), (2, size * 12), (4, 1, 6, size), (size, 8, 3), (*x.shape[:2], 1, x.shape[2])
    )
    order = tuple(case.random.sample(range(len(shape)), len(shape)))
    case.check(backend, case.add(layers.Transpose(order), case.add(layers.Reshape(shape), x)))
