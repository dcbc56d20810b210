"""What the optional fusions leave. tests/backends/test_fused_patterns.py checks their results."""

import pytest

from cases import Case
from ferrule import layers
from ferrule.passes import fuse_attention, fuse_normalisation, lower
from patterns import ADD, MULTIPLY, attention, normalised, sequence_block


def kinds_left(case, output):
    graph = fuse_attention(fuse_normalisation(lower(case.graph(output))))
    return [layer.kind for layer in graph.layers if layer.kind != "Reshape"]


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("inverted", [True, False])
def test_normalisation_takes_its_factor_and_offset(centred, inverted):
    case = Case()
    y = normalised(case, case.data([case.open_size(1, 2), 8]), (1,), centred, inverted)
    y = case.add(ADD, case.add(MULTIPLY, case.data([8]), y), case.data([1, 8]))
    assert kinds_left(case, y) == ["LayerNormalisation"]


def test_normalisation_along_another_axis_stays():
    case = Case()
    assert "LayerNormalisation" not in kinds_left(case, normalised(case, case.data([4, 8]), (0,)))


def test_attention_takes_its_factors_and_mask():
    case = Case()
    y = attention(case, (1, 2, 5, 7, 4, 4), case.data([7]))
    assert [kind for kind in kinds_left(case, y) if kind != "Transpose"] == ["Attention"]


def test_a_sequence_keeps_its_channels_last():
    case = Case()
    y = sequence_block(case, case.data([1, 8, case.open_size(20, 30)]))
    assert kinds_left(case, y) == ["Transpose", "FusedConvolution2d", "FusedConvolution2d", "Transpose"]


def test_a_fully_connected_layer_takes_its_residual_and_activation():
    case = Case()
    x = case.data([2, 5, 8])
    y = case.add(ADD, case.weighted(layers.FullyConnected, x, (8, 8), activation=None), x)
    assert kinds_left(case, case.add(layers.Activation("gelu"), y)) == ["FusedConvolution2d"]
