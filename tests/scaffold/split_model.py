"""Runs the trained super-resolution network on four backends at once. It needs the generated `demo` installed."""

from pathlib import Path

import numpy as np

from ferrule import Session
from ferrule.testing import assert_all_match
from mixed.placing import session_where

MODEL = Path(__file__).resolve().parents[2] / "examples/super_resolution/model.onnx"
BACKENDS = ["demo", "cl", "neon", "reference"]
SHARES = {"cl": {"TransposeConvolution2d", "Pooling2d"}, "neon": {"Convolution2d"}}  # Either could run it all.

session = session_where(lambda name, layer: name not in SHARES or layer.kind in SHARES[name], MODEL, BACKENDS)
reference = Session(MODEL, backends=["reference"])
for shape in [(3, 1, 37, 50), (1, 1, 21, 16)]:
    feeds = {"small": np.random.default_rng(0).random(shape, np.float32)}
    assert_all_match(session.run(feeds), reference.run(feeds))
    ran = {event.workload.backend for event in session.profile(feeds, runs=1).events if event.workload}
    assert ran == set(BACKENDS), ran
