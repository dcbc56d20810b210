"""Every corpus model matches onnxruntime or LiteRT on each backend, some at several sizes from one Session."""

from functools import lru_cache

import numpy as np
import pytest

import ferrule
import match
from fetch import MANIFEST, fetch
from peers import on_native
from race import OPERATORS

BACKENDS = ["neon", "cl", "reference"]
PRODUCTS = {"Convolution2d", "TransposeConvolution2d", "FullyConnected", "BatchMatMul"}
LEAST_SHARE = {"neon": 1, "cl": 0.9, "reference": 1}
ALIGNMENT = 256  # The smallest model has fewer than four such blocks alive.
OTHER_SHAPES = {
    "resnet18.onnx": [[3, 3, 224, 224]],
    "mobilenetv2.onnx": [[3, 3, 224, 224]],
    "ppocr_det.onnx": [[2, 3, 160, 352]],
    "minilm.onnx": [[2, 19]] * 3,
} | {
    f"{stem}.onnx": [[3, *spec["shape"][1:]] for spec in MANIFEST[f"{stem}.onnx"]["inputs"].values()]
    for stem in OPERATORS
}


@lru_cache(maxsize=1)
def answers(name):
    """Inputs and the right outputs at the manifest's size, then at any other."""
    entries = [
        MANIFEST[name],
        *([match.with_shapes(MANIFEST[name], OTHER_SHAPES[name])] if name in OTHER_SHAPES else []),
    ]
    return [(feeds, on_native(fetch(name), feeds, threads=1)()) for feeds in map(match.feeds, entries)]


def checked_run(session, name, feeds, wanted):
    got = session.run(feeds)
    assert match.distance(MANIFEST[name], list(got.values()), wanted) <= match.tolerance(MANIFEST[name])
    return got


def check_placement(session, backend):
    computed = [layer for layer in session.placement if layer.backend != "runtime"]
    elsewhere = [layer for layer in computed if layer.backend != backend]
    assert [layer for layer in elsewhere if layer.kind in PRODUCTS] == []
    assert 1 - len(elsewhere) / len(computed) >= LEAST_SHARE[backend], elsewhere


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", MANIFEST)
def test_model(name, backend):
    session = ferrule.Session(fetch(name), backends=list(dict.fromkeys([backend, "reference"])))
    check_placement(session, backend)
    for feeds, wanted in answers(name):
        checked_run(session, name, feeds, wanted)
    if backend != "reference":  # A profile is two more runs, which is long there.
        for arena in session.profile(answers(name)[0][0], runs=1).arenas.values():
            assert arena.planned_bytes <= 1.1 * arena.live_bytes + ALIGNMENT


@pytest.mark.parametrize("backend", BACKENDS)
def test_silero_vad_matches_at_both_sample_rates(backend):
    name = "silero_vad.onnx"
    session = ferrule.Session(fetch(name), backends=list(dict.fromkeys([backend, "reference"])))
    for rate, batch, samples in [(16000, 1, 576), (8000, 1, 288), (16000, 3, 576)]:
        entry = match.with_shapes(MANIFEST[name], [[batch, samples], [2, batch, 128]])
        feeds = match.feeds(entry) | {"sr": np.array(rate)}
        for _ in range(2):
            wanted = on_native(fetch(name), feeds, threads=1)()
            _, feeds["state"] = checked_run(session, name, feeds, wanted).values()
