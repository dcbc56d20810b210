"""A Session's pickle holds its model, its arguments and its state."""

import copy
import dataclasses
import gc
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import tracemalloc

import numpy as np
import pytest

from core import test_onnx_external_data as external
from ferrule import GraphBuilder, ModelError, Session, layers, load
from onnx_models import model, node

LARGE = 1 << 20
X = {"x": np.ones(LARGE, np.float32)}
WORKER = """
import pickle, sys
pickle.dump([session.run(feeds) for session, feeds in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
"""


def scaling(factor):
    return model([node("Mul", ["x", "w"], ["y"])], X, constants={"w": X["x"] * factor}).SerializeToString()


def saved(path, factor):
    path.write_bytes(scaling(factor))
    return path


def with_open_sizes():
    builder = GraphBuilder()
    a, b = builder.input("a", [None, "width"]), builder.input("b", [None, 1])
    total = builder.add(layers.Addition(), builder.add(layers.Addition(), a, b), builder.constant(np.float32(1)))
    sizes = builder.read_sizes(builder.input("shape", [2], np.int64))
    return builder.build({"y": builder.add(layers.Reshape(sizes), total)})


def twin(session):
    return pickle.loads(pickle.dumps(session))


def test_another_process_needs_none_of_the_files(backend, tmp_path):
    (tmp_path / "weights").write_bytes(external.WEIGHTS)
    feeds = {"a": np.ones((1, 4), np.float32), "b": np.float32([[1], [2], [3]]), "shape": [2, 6]}
    models = [
        (saved(tmp_path / "large.onnx", 2), X),
        (scaling(3), X),
        (load(scaling(4)), X),
        (external.save(tmp_path / "split.onnx"), external.X),
        (with_open_sizes(), feeds),
    ]
    jobs = [(Session(source, [backend]), given) for source, given in models]
    sent = pickle.dumps([(twin(session), given) for session, given in jobs])
    for path in tmp_path.iterdir():
        path.unlink()
    environment = os.environ | {"PYTHONHASHSEED": "random"}
    done = subprocess.run([sys.executable, "-c", WORKER], input=sent, capture_output=True, env=environment)
    assert not done.returncode, done.stderr.decode()
    for result, (session, given) in zip(pickle.loads(done.stdout), jobs, strict=True):
        np.testing.assert_array_equal(result["y"], session.run(given)["y"])


def test_arguments_travel_and_defaults_are_chosen_anew(monkeypatch):
    monkeypatch.delenv("FERRULE_BACKENDS", raising=False)
    arguments = {"backends": ["reference"], "threads": 3, "precision": "fast", "options": {"reference": {}}}
    assert twin(Session(with_open_sizes(), **arguments, debug=print))._arguments == arguments | {"debug": print}
    sent = pickle.dumps(Session(scaling(2)))
    monkeypatch.setenv("FERRULE_BACKENDS", "reference")
    assert [layer.backend for layer in pickle.loads(sent).placement] == ["reference"]


@pytest.mark.parametrize("duplicate", [twin, copy.copy, copy.deepcopy])
def test_state_goes_on_from_where_it_was(duplicate):
    builder, one = GraphBuilder(), {"x": np.float32([1])}
    total = builder.add(layers.Addition(), builder.input("x", [1]), builder.input("kept", [1]))
    graph = dataclasses.replace(builder.build({"y": total, "kept": total}), state={"kept": np.float32([5])})
    session = Session(graph, ["reference"])
    session.run(one)
    other = duplicate(session)
    assert [each.run(one)["y"].item() for each in (other, other, session)] == [7, 8, 7]
    other.reset()
    assert other.run(one)["y"].item() == 6


def test_a_changed_or_missing_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = saved(tmp_path / "model.onnx", 2)
    session, before = Session("model.onnx", ["reference"]), path.stat()
    monkeypatch.chdir("/")
    path.touch()
    assert (twin(session).run(X)["y"] == 2).all()
    os.utime(saved(path, 3), ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ModelError, match="has changed"):
        pickle.dumps(session)
    path.unlink()
    with pytest.raises(ModelError, match="No such file"):
        pickle.dumps(session)


def test_later_changes_to_other_sources_do_not_travel(tmp_path):
    (tmp_path / "weights").write_bytes(external.WEIGHTS)
    builder, weights, data = GraphBuilder(), np.float32([3, 4]), bytearray(scaling(2))
    graph = builder.build({"y": builder.add(layers.Addition(), builder.input("x", [2]), builder.constant(weights))})
    split, built, given = (Session(m, ["reference"]) for m in (external.save(tmp_path / "model.onnx"), graph, data))
    (tmp_path / "weights").write_bytes(bytes(12))
    weights[:], data[:] = 0, b""
    assert [twin(session).run(external.X)["y"].tolist() for session in (split, built)] == [[3, 4], [4, 5]]
    assert (twin(given).run(X)["y"] == 2).all()


@pytest.mark.parametrize("form", [str, lambda path: path.read_bytes(), load])
def test_the_weights_are_in_memory_once(form, tmp_path):
    path = saved(tmp_path / "model.onnx", 2)
    Session(form(path), ["reference"])
    tracemalloc.start()
    session = Session(form(path), ["reference"])
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1.5 * X["x"].nbytes
    assert (twin(session).run(X)["y"] == 2).all()


def test_no_temporary_folder_is_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    for source in (scaling(2), load(scaling(2))):
        assert (twin(Session(source, ["reference"])).run(X)["y"] == 2).all()


def test_a_graph_that_cannot_be_pickled_still_runs():
    locked = layers.Addition()
    vars(locked)["lock"] = threading.Lock()
    builder = GraphBuilder()
    x = builder.input("x", [2])
    session = Session(builder.build({"y": builder.add(locked, x, x)}), ["reference"])
    assert session.run(external.X)["y"].tolist() == [2, 2]
    with pytest.raises(ModelError, match="lock"):
        pickle.dumps(session)
