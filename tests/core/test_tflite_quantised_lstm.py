"""An int8 LSTM follows its float form, and gives the same bits on every backend from run to run."""

import numpy as np
import pytest

from core.tflite_models import Subgraph, const, fed, op, result, serialised, variable
from ferrule import Session

FEATURES, CELLS, TANH = 21, 19, 4
X_SCALE, X_ZERO, HIDDEN_SCALE = 0.02, -9, 2**-7


def lstm(steps, quantised):
    rng = np.random.default_rng(steps)

    def stored(shape, dtype, scale, reach):
        values = rng.integers(-reach, reach, shape).astype(dtype)
        return const(values, scale) if quantised else const((values * scale).astype(np.float32))

    def typed(dtype, *quantisation):
        return (dtype, *quantisation) if quantised else (np.float32,)

    scales = [0.002, 0.003, 0.0025, 0.004]
    weights = [stored((CELLS, depth), np.int8, scale, 127) for depth in (FEATURES, CELLS) for scale in scales]
    biases = [stored(CELLS, np.int32, X_SCALE * scale, 9000) for scale in scales]
    hidden, (dtype, *quantisation) = typed(np.int8, HIDDEN_SCALE, 0), typed(np.int8, X_SCALE, X_ZERO)
    states = variable((2, CELLS), *hidden), variable((2, CELLS), *typed(np.int16, 2**-11, 0))
    inputs = [fed(np.zeros((2, steps, FEATURES), dtype), *quantisation), *weights, *[None] * 3, *biases, None, None]
    options = {"kind": "UnidirectionalSequenceLSTM", "fusedActivationFunction": TANH}
    return serialised(Subgraph([op("UNIDIRECTIONAL_SEQUENCE_LSTM", [*inputs, *states], [result(*hidden)], **options)]))


@pytest.mark.parametrize("steps", [1, 6])
def test_an_int8_lstm(backend, steps):
    ours, reference = (Session(lstm(steps, True), backends=names) for names in ([backend, "reference"], ["reference"]))
    floats, rng = Session(lstm(steps, False), backends=["reference"]), np.random.default_rng(0)
    for _ in range(120 // steps):
        x = rng.integers(-128, 128, (2, steps, FEATURES)).astype(np.int8)
        [got], [wanted] = ours.run({"t0": x}).values(), reference.run({"t0": x}).values()
        [real] = floats.run({"t0": (x.astype(np.float32) - X_ZERO) * np.float32(X_SCALE)}).values()
        np.testing.assert_array_equal(got, wanted)
        np.testing.assert_allclose(got * HIDDEN_SCALE, real, atol=2 * HIDDEN_SCALE)
