"""What the optional fusions leave. tests/backends/test_fused_patterns.py checks their results."""

import numpy as np
import pytest

import definitions
from cases import Case, assert_all_match
from ferrule import GraphBuilder, Session, layers
from ferrule.passes import fuse_attention, fuse_normalisation, lower, simplify
from ferrule.passes.folding import FoldingBuilder
from patterns import ADD, MULTIPLY, attention, convolved_sequence, normalised, number, sequence_block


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


def test_a_constant_that_a_loop_carries_unchanged_moves_into_its_body():
    body, outer, matrix = GraphBuilder(), GraphBuilder(), np.float32([[1, 2], [0, 1]])
    _, weights, x = body.input("turn", [], np.int64), body.input("weights", [2, 2]), body.input("x", [1, 2])
    y = body.add(layers.FullyConnected(), x, body.add(layers.Transpose((1, 0)), weights))
    carried = outer.constant(matrix), outer.input("x", [1, 2])
    loop = layers.Loop.around(
        body.build({"go": body.constant(True), "weights": weights, "x": y}), [t.info for t in carried]
    )
    last_weights, last = outer.add_multiple(loop, outer.constant(np.int64(3)), outer.constant(True), *carried)
    session = Session(outer.build({"weights": last_weights, "y": last}), backends=["reference"])
    assert [layer.kind for layer in session.placement] == ["Loop", "FullyConnected"]
    got = session.run({"x": [[1, 1]]})
    assert (got["y"].tolist(), got["weights"].tolist()) == ([[1, 7]], matrix.tolist())


def test_a_sequence_is_padded_by_its_convolution():
    case = Case()
    padded = case.add(layers.Pad(((0, 0), (0, 0), (2, 1))), case.data([1, 4, 9]), number(case, 0))
    graph = case.graph(convolved_sequence(case, padded, 3))
    assert "Pad" not in [layer.kind for layer in simplify(graph).layers]
    feeds = case.feeds()
    assert_all_match(Session(graph, backends=["reference"]).run(feeds), definitions.run(graph, feeds))


def test_repeated_layers_are_shared_but_random_ones_are_not():
    builder = FoldingBuilder()
    x = builder.input("x", [3])
    sums = [builder.add(ADD, x, builder.constant(np.float32(value))) for value in (0.0, 0.0, -0.0)]
    assert sums[0] is sums[1] is not sums[2]
    assert builder.add(layers.Random("uniform", (3,))) is not builder.add(layers.Random("uniform", (3,)))
