"""The layers that the importers lean on refuse what they cannot compute."""

import ml_dtypes
import numpy as np
import pytest

from ferrule import FerruleError, GraphBuilder, ModelError, Session, layers

MATRIX = ([3, 4], np.float32)


@pytest.mark.parametrize(
    ("descriptor", "inputs", "message"),
    [
        (layers.Unary("tan"), [([3], np.int32)], "needs floats"),
        (layers.Binary("bitwise_or"), [MATRIX, MATRIX], "not defined on float32"),
        (layers.ArgReduce("max", 0), [([0], np.float32)], "size 0 has no extreme"),
        (layers.Cumulative("sum", 2), [MATRIX], "axis 2 is not"),
        (layers.Fourier(), [MATRIX], "pairs of floats"),
        (layers.GatherND(), [MATRIX, ([5, 3], np.int64)], "holds no coordinates"),
        (layers.ScatterND(), [MATRIX, ([2, 1], np.int64), MATRIX], "has size 3 instead of 2"),
        (
            layers.NonMaxSuppression(2),
            [([1, 5, 3], np.float32), ([1, 1, 5], np.float32), ([], np.float32)],
            "3 instead of 4",
        ),
        (layers.Random("poisson", (2,)), [], "distribution must be"),
        (layers.Reduce("sum", (0,)), [([3], ml_dtypes.bfloat16)], "must be cast first"),
    ],
)
def test_a_faulty_layer(descriptor, inputs, message):
    builder = GraphBuilder()
    with pytest.raises(ModelError, match=message):
        builder.add(descriptor, *(builder.input(f"x{index}", *declared) for index, declared in enumerate(inputs)))


def test_a_coordinate_cannot_spill_into_the_next_row():
    builder = GraphBuilder()
    y = builder.add(
        layers.GatherND(), builder.constant(np.ones((3, 4))), builder.input("at", [2], np.int64), name="pick"
    )
    with pytest.raises(FerruleError, match=r"'pick'.*out of bounds"):
        Session(builder.build({"y": y}), backends=["reference"]).run({"at": [0, 4]})
