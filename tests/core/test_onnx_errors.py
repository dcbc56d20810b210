"""A model that cannot be loaded gives one clear FerruleError."""

import random

import numpy as np
import pytest

from cases import Case
from core.onnx_networks import NETWORKS, export
from ferrule import FerruleError, InputError, ModelError, Session, UnsupportedError, load
from onnx_models import model, node

X = {"x": np.ones((1, 2, 4, 4), np.float32)}
VALID = model([node("Relu", ["x"], ["y"])], X).SerializeToString()


def test_unknown_operators_are_all_listed():
    nodes = [node("Foo", ["x"], ["a"]), node("Foo", ["a"], ["b"]), node("Relu", ["b"], ["y"], domain="vendor")]
    with pytest.raises(UnsupportedError, match=r"does not have: 'Foo' \(2 nodes\), 'vendor.Relu' \(1 node\)$"):
        load(model(nodes, X).SerializeToString())


@pytest.mark.parametrize(
    ("faulty", "error", "message"),
    [
        (node("Relu", ["nothing"], ["y"]), ModelError, "'nothing' is used before anything defines it"),
        (node("Softmax", ["x"], ["y"], axis=4), ModelError, "axis 4 is out of range"),
        (node("Flatten", ["x"], ["y"], axis=5), ModelError, "axis 5 is out of range"),
        (node("Reshape", ["x", "x"], ["y"]), ModelError, "sizes must be integers"),
        (node("DepthToSpace", ["x"], ["y"]), ModelError, "blocksize"),
        (node("Relu", ["x"], ["y"], slope=1), ModelError, "slope"),
        (node("MaxPool", ["x"], ["y"], kernel_shape=[2, 2], strides=[0, 0]), ModelError, "strides must be"),
        (node("Relu", ["x"], ["y", "i"]), UnsupportedError, "optional output 'i'"),
        (node("ScatterND", ["x"] * 3, ["y"], reduction="mean"), UnsupportedError, "reduction='mean'"),
        (node("Cast", ["x"], ["y"], to=8), UnsupportedError, "STRING"),
    ],
)
def test_a_faulty_node_is_named(faulty, error, message):
    with pytest.raises(error, match=rf"^Node 'y' \({faulty.op_type}\).*{message}"):
        load(model([faulty], X).SerializeToString())


def test_an_old_opset():
    with pytest.raises(UnsupportedError, match="opset 6; Ferrule reads opset 7"):
        load(model([node("Relu", ["x"], ["y"])], X, opset=6).SerializeToString())


@pytest.mark.parametrize("data", [b"", b"<!DOCTYPE html>", VALID[:-20], b"version https://git-lfs"], ids=range(4))
def test_a_file_that_is_no_model(tmp_path, data):
    (tmp_path / "net.onnx").write_bytes(data)
    with pytest.raises(ModelError, match=r"net\.onnx' is not an ONNX model"):
        Session(tmp_path / "net.onnx")


@pytest.mark.parametrize("name", ["missing.onnx", ".", "\0"], ids=repr)
def test_a_path_that_cannot_be_read(tmp_path, name):
    with pytest.raises(ModelError, match="Cannot read"):
        Session(str(tmp_path / name))


def test_something_that_is_no_model():
    with pytest.raises(InputError, match="not NoneType"):
        Session(None)


@pytest.mark.parametrize("network", NETWORKS)
def test_damaged_bytes_raise_only_ferrule_errors(network):
    exported, runs = export(Case(), network)
    data, rng, refused = exported.SerializeToString(), random.Random(0), 0
    for _ in range(100):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] = rng.choice([0, 1, 2, 255, rng.randrange(256)])
        try:
            Session(damaged, backends=["reference"]).run(runs[0])
        except FerruleError:
            refused += 1
    assert refused > 5
