"""A bad file gives a quick FerruleError that names the cause, and an unusual one that is valid just works."""

import gzip

import flatbuffers
import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper

from core.test_onnx_external_data import save
from core.tflite_models import Subgraph, const, fed, op, result, serialised, variable
from ferrule import BackendError, FerruleError, ModelError, Session, UnsupportedError, load, resources
from onnx_models import model, node
from robustness.models import X, graph

ONNX = model([node("Mul", ["x", "w"], ["y"])], X, constants={"w": X["x"]}).SerializeToString()
TFLITE = serialised(Subgraph([op("MUL", [X["x"], const(X["x"])])]))


def run(proto, feeds=X, backend="reference"):
    data = proto if isinstance(proto, bytes) else proto.SerializeToString()
    return next(iter(Session(data, [backend]).run(feeds).values())).tolist()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "It is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer.*git lfs pull"),
        (b"\n<!DOCTYPE html><title>404</title>", "web page"),
        (b'{"error": "not found"}', "JSON"),
        (b"PK\x03\x04", "zip archive"),
        (gzip.compress(ONNX), "gzip"),
    ],
    ids=range(6),
)
def test_what_a_failed_download_leaves_is_named(data, cause):
    with pytest.raises(ModelError, match=cause):
        Session(data)


@pytest.mark.parametrize("data", [ONNX, TFLITE], ids=["onnx", "tflite"])
def test_a_file_cut_at_any_byte(data):
    refusals, inputs = [], dict.fromkeys(load(data).inputs, X["x"])
    for length in range(8, len(data)):
        try:
            assert run(data[:length], inputs) == [1, 1]  # Only padding was lost.
        except ModelError as error:
            refusals.append(str(error))
    assert sum("cut short" in refusal for refusal in refusals) > 0.9 * len(data[8:])


def test_a_device_is_not_read():
    with pytest.raises(ModelError, match="it is a device"):
        Session("/dev/null")


def test_a_file_larger_than_memory(tmp_path, monkeypatch):
    (tmp_path / "model").write_bytes(ONNX)
    monkeypatch.setattr(resources, "memory_bytes", lambda: len(ONNX) - 1)
    with pytest.raises(ModelError, match="does not fit in memory"):
        Session(tmp_path / "model")


def test_external_data_larger_than_memory(tmp_path, monkeypatch):
    (tmp_path / "weights").write_bytes(bytes(9000))
    monkeypatch.setattr(resources, "memory_bytes", lambda: 8000)
    with pytest.raises(BackendError, match="does not fit in memory: 9,000 bytes are needed"):
        Session(save(tmp_path / "model.onnx", offset=0, length=9000))


def test_external_data_in_a_functions_branch(tmp_path):
    outer = onnx.load(save(tmp_path / "model.onnx"), load_external_data=False)
    (tmp_path / "weights").write_bytes(np.float32([9, 3, 4]).tobytes())
    branch = helper.make_graph([], "branch", [], [helper.make_empty_tensor_value_info("w")], outer.graph.initializer)
    nodes = [node("If", ["c"], ["y"], then_branch=branch, else_branch=branch)]
    made = model([node("f", ["c"], ["y"], domain="own")], {"c": np.array(True)})
    made.functions.append(helper.make_function("own", "f", ["c"], ["y"], nodes, made.opset_import))
    made.opset_import.append(helper.make_opsetid("own", 1))
    (tmp_path / "model.onnx").write_bytes(made.SerializeToString())
    assert Session(tmp_path / "model.onnx", ["reference"]).run({"c": True})["y"].tolist() == [3, 4]


def test_an_onnx_cycle():
    nodes = [node("Add", ["x", "y"], ["a"], "first"), node("Neg", ["a"], ["y"], "second")]
    with pytest.raises(ModelError, match="cycle: 'first' -> 'second' -> 'first'"):
        run(model(nodes, X))


def test_a_tflite_cycle():
    a, b = result(), result()
    with pytest.raises(ModelError, match="form a cycle"):
        load(serialised(Subgraph([op("ADD", [X["x"], b], [a]), op("NEG", [a], [b])])))


def test_onnx_nodes_out_of_order():
    branch = graph([node("Add", ["a", "a"], ["b"])], [], ["b"])
    nodes = [node("Neg", ["c"], ["y"]), node("If", ["go"], ["c"], then_branch=branch, else_branch=branch)]
    feeds = X | {"go": np.array(True)}
    assert run(model([*nodes, node("Add", ["x", "x"], ["a"])], feeds), feeds) == [-4, -4]


IMAGE = {"x": np.ones((1, 1, 4, 4), np.float32)}


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("Neg", ["x"], ["y"]), node("Abs", ["x"], ["y"])], "'y' is defined twice"),
        ([node("Conv", ["x", "x"], ["y"], strides=[2])], "strides must have 2 values"),
        ([node("ConvTranspose", ["x", "x"], ["y"], pads=[1, 1])], "pads must have 4 values"),
        ([node("MaxPool", ["x"], ["y"], kernel_shape=[2])], "kernel_shape must have 2 values"),
        ([onnx.NodeProto(op_type="Elu", input="x", output="y", attribute=[{"name": "alpha"}])], "'alpha' has no type"),
        ([node("HardSigmoid", ["x"], ["y"], alpha=[0.5])], "must be numbers"),
        ([node("Split", ["x"], ["y"], num_outputs=3)], "1 outputs, but num_outputs is 3"),
        ([node("Constant", [], ["y"], value=onnx.TensorProto(dims=[-1], data_type=1, float_data=[1]))], r"\[-1\]"),
    ],
)
def test_what_the_onnx_specification_forbids(nodes, cause):
    with pytest.raises(ModelError, match=cause):
        run(model(nodes, IMAGE), IMAGE)


@pytest.mark.parametrize("indices", [[1, 2], [[0, 1], [1, 0]]])
@pytest.mark.parametrize("as_node", [False, True])
def test_sparse_onnx_constants(indices, as_node):
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 2])
    made = model([node("Constant", [], ["w"], sparse_value=sparse)] * as_node + [node("Mul", ["x", "w"], ["y"])], X)
    made.graph.sparse_initializer.extend([] if as_node else [sparse])
    assert run(made) == [[0, 5], [7, 0]]


def test_names_that_are_not_utf8():
    data = model([node("Aaaa", ["x"], ["a"]), node("Bbbb", ["a"], ["y"])], X).SerializeToString()
    with pytest.raises(UnsupportedError, match="Bbbb"):
        load(data.replace(b"Aaaa", b"\xffaaa"))


def test_an_operator_that_is_newer_than_the_opset():
    nodes = [node("Cast", ["x"], ["h"], to=onnx.TensorProto.BFLOAT16), node("Mish", ["h"], ["y"])]
    with pytest.raises(UnsupportedError, match="Mish"):
        run(model(nodes, X, opset=13))


def test_any_byte_but_zero_is_true(backend):
    flags, odd = np.array([True, True]), np.uint8([2, 0]).view(bool)
    exported = model([node("Equal", ["x", "w"], ["y"])], {"x": flags}, constants={"w": odd})
    converted = serialised(Subgraph([op("EQUAL", [flags, const(odd)], [result(bool)])]))
    assert run(exported, {"x": flags}, backend) == run(converted, {"t0": flags}, backend) == [True, False]


@pytest.mark.parametrize(
    ("table", "field", "value", "cause"),
    [
        ("model", "version", 4, "version 4"),
        ("operator", "opcodeIndex", 1, "index 1 is out of range for its 1 OperatorCodes"),
        ("operator", "inputs", [0, -2], "index -2 is out of range"),
        ("operator", "outputs", [-1], "index -1 is out of range"),
        ("subgraph", "outputs", [-1], "index -1 is out of range"),
        ("weights", "buffer", 2, "index 2 is out of range for its 2 Buffers"),
        ("weights", "shape", [-1], r"holds 2 values, but has shape \[-1\]"),
    ],
)
def test_what_the_tflite_schema_forbids(table, field, value, cause):
    root, builder = schema.ModelT.InitFromPackedBuf(TFLITE, 0), flatbuffers.Builder()
    [main] = root.subgraphs
    tables = {"model": root, "subgraph": main, "operator": main.operators[0], "weights": main.tensors[1]}
    setattr(tables[table], field, value)
    builder.Finish(root.Pack(builder), b"TFL3")
    with pytest.raises(ModelError, match=cause):
        load(bytes(builder.Output()))


def test_a_tflite_variable_as_an_operators_output():
    total = variable([2])
    session = Session(serialised(Subgraph([op("ADD", [fed(X["x"]), total], [total])])), ["reference"])
    assert [next(iter(session.run({"t0": X["x"]}).values()))[0] for _ in range(3)] == [1, 2, 3]


@pytest.mark.parametrize("operator", ["Gather", "GatherElements", "GatherND", "ScatterND", "ScatterElements"])
@pytest.mark.parametrize("index", [2, -3, 2**40])
def test_an_index_out_of_range_fails_that_run_alone(backend, operator, index):
    def feeds(value):
        return X | {"i": np.int64([[value]] if operator.endswith("ND") else [value])}

    taken = ["x", "i", "u"][: 3 if "Scatter" in operator else 2]
    made = model([node(operator, taken, ["y"])], feeds(0), constants={"u": np.float32([1])})
    session = Session(made.SerializeToString(), [backend])
    with pytest.raises(FerruleError, match="out of bounds"):
        session.run(feeds(index))
    assert set(session.run(feeds(-2))["y"].tolist()) == {1}


def test_a_models_words_are_only_ever_text(backend):
    words = '{0.__class__} {} %s "); __import__("os").abort() /*\n#error'
    made = model([node("Add", [words, "x"], ["y"], words)], {words: X["x"]} | X, shapes={words: [words]})
    session = Session(made.SerializeToString(), [backend])
    assert session.run({words: X["x"]} | X)["y"].tolist() == [2, 2]
    with pytest.raises(FerruleError) as caught:
        session.run({words: np.ones(3, np.float32)} | X)
    assert repr(words) in str(caught.value)
