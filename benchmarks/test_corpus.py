"""Real models match onnxruntime on each backend alone, at several sizes from one Session."""

import numpy as np
import pytest

import ferrule
import match
from ferrule.cli.contestants import on_onnxruntime
from fetch import MANIFEST, fetch
from race import NETWORKS, OPERATORS

BACKENDS = ["neon", "cl", "reference"]


def sizes_of(name):
    """The manifest's entry, then the same at another size where the file allows one."""
    entry = MANIFEST[name]
    if name == "espcn_x2.onnx":
        return [entry]
    if name == "ppocr_det.onnx":
        return [entry, match.with_shapes(entry, [[2, 3, 160, 352]])]
    return [entry, match.with_shapes(entry, [[3, *spec["shape"][1:]] for spec in entry["inputs"].values()])]


def checked_run(session, name, entry, feeds):
    got = session.run(feeds)
    wanted = on_onnxruntime(fetch(name), feeds, threads=1)()
    assert match.distance(entry, list(got.values()), wanted) <= match.tolerance(entry)
    return got


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", [f"{stem}.onnx" for stem in NETWORKS + OPERATORS])
def test_model_matches_onnxruntime(name, backend):
    session = ferrule.Session(fetch(name), backends=[backend])
    for entry in sizes_of(name):
        checked_run(session, name, entry, match.feeds(entry))


def test_silero_vad_matches_at_both_sample_rates():
    name = "silero_vad.onnx"
    session = ferrule.Session(fetch(name), backends=["reference"])
    for rate, batch, samples in [(16000, 1, 576), (8000, 1, 288), (16000, 3, 576)]:
        entry = match.with_shapes(MANIFEST[name], [[batch, samples], [2, batch, 128]])
        feeds = match.feeds(entry) | {"sr": np.array(rate)}
        _, state = checked_run(session, name, entry, feeds).values()
        checked_run(session, name, entry, feeds | {"state": state})
