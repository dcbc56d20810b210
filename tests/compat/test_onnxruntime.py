"""ferrule.compat.onnxruntime against onnxruntime."""

import json
import os
import queue
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import ferrule.compat.onnxruntime as stand_in
from compat.agreement import agreeing, assert_same, error_of, floats
from ferrule import FerruleError
from onnx_models import model, node

agrees = agreeing(stand_in, onnxruntime)
errors = stand_in.capi.onnxruntime_pybind11_state
X = floats(2, 3)


def network():
    """Its weights, w, may be overridden. It needs an even number of rows."""
    nodes = [
        node("Add", ["x", "w"], ["y"]),
        node("Reshape", ["x", "sizes"], ["pairs"]),
        node("ReduceSum", ["y"], ["total"], keepdims=0),
        node("ArgMax", ["y"], ["best"], axis=1),
    ]
    constants = {"w": floats(3), "sizes": np.array([-1, 6])}
    return model(nodes, {"x": X, "w": X[0]}, ["y", "pairs", "total", "best"], constants, shapes={"x": ["rows", 3]})


def single(operator, x=X, shape=None):
    return model([node(operator, ["x"], ["y"])], {"x": x}, shapes=shape and {"x": shape})


def opened(ort, proto=None, *arguments, **keywords):
    return ort.InferenceSession((proto or network()).SerializeToString(), *arguments, **keywords)


def described(session):
    groups = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    return [[(entry.name, entry.type, entry.shape, str(entry)) for entry in group] for group in groups]


def public(thing):
    return {name: getattr(thing, name) for name in dir(thing) if name[0] != "_" and not callable(getattr(thing, name))}


@agrees
def test_sources(ort):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model é.onnx")
        onnx.save(single("Neg"), path)
        for source in (path, str(path), path.read_bytes()):
            session = ort.InferenceSession(source)
            yield session.run(None, {"x": X}), session._model_bytes, os.path.basename(session._model_path or "")


@agrees
def test_external_data_in_a_folder_that_then_goes(ort):
    weighted = model([node("MatMul", ["x", "w"], ["y"])], {"x": X}, constants={"w": floats(3, 400)})
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(weighted, Path(folder, "model.onnx"), save_as_external_data=True)
        session = ort.InferenceSession(Path(folder, "model.onnx"))
    yield session.run(None, {"x": X})


@agrees
def test_descriptions(ort):
    yield described(opened(ort))
    for dtype in (bool, "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"):
        session = opened(ort, single("Identity", X.clip(0).astype(dtype)))
        yield described(session), session.run(None, {"x": X.clip(0).astype(dtype)})
    for shape in ([None, "n"], ["n", "n"], [-1, 3]):
        yield described(opened(ort, single("Neg", shape=shape)))
    mean = model([node("GlobalAveragePool", ["x"], ["y"])], {"x": X}, shapes={"x": [None, 3, "?", "?"]})
    yield described(opened(ort, mean))
    named = single("Neg", shape=["a", "b"])
    named.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["c", None]))
    yield described(opened(ort, named))
    old = network()
    old.ir_version, old.opset_import[0].version = 3, 8
    old.graph.input.append(onnx.helper.make_tensor_value_info("sizes", onnx.TensorProto.INT64, [2]))
    yield described(opened(ort, old))


@agrees
def test_metadata(ort):
    proto = network()
    yield public(opened(ort, proto).get_modelmeta())
    proto.producer_name, proto.domain, proto.doc_string, proto.graph.doc_string = "maker", "org.example", "a", "b"
    proto.model_version = 7
    onnx.helper.set_model_props(proto, {"character": "一\n二"})
    yield public(opened(ort, proto).get_modelmeta())


@agrees
def test_choosing_outputs(ort):
    session = opened(ort)
    for names in (None, [], ["total", "y"], ("best",), ["y", "y"]):
        yield session.run(names, {"x": floats(4, 3)})
    yield session.run(output_names=["y"], input_feed={"x": X}, run_options=ort.RunOptions())


@agrees
def test_kinds_of_feed(ort):
    session = opened(ort)
    for x in (X.tolist(), [[1, 2, 3]] * 2, list(X), floats(3, 4).T, ort.OrtValue.ortvalue_from_numpy(X)):
        yield session.run(None, {"x": x})
    yield opened(ort, single("Neg", np.zeros(2, np.int64))).run(None, {"x": [1.0, 2.0]})


@agrees
def test_overriding_an_initializer(ort):
    session = opened(ort)
    for extra in ({}, {"w": X[0]}, {"w": X[1]}, {}, {"w": None}):
        yield session.run(["y"], {"x": X, **extra})
    yield error_of(session.run, None, {"x": X, "w": X})


@agrees
def test_inputs_of_any_rank(ort):
    unranked, scalar = single("Neg"), single("Neg", np.float32(0))
    unranked.graph.input[0].type.tensor_type.ClearField("shape")
    for proto in (unranked, scalar):
        session = opened(ort, proto)
        yield [entry.shape for entry in session.get_inputs() + session.get_outputs()]
        for shape in [(), (1,), (2, 3), (5, 1), ()]:
            yield session.run(None, {"x": floats(*shape)})


@agrees
def test_ranks_that_depend_on_sizes(ort):
    session = opened(ort, model([node("Squeeze", ["x"], ["y"])], {"x": X}, shapes={"x": ["batch", 3]}))
    for batch in (1, 2, 1, *range(12)):
        yield session.run(None, {"x": floats(batch, 3)})


@agrees
def test_errors_in_runs(ort):
    session = opened(ort)
    for feed in ({}, {"x": X, "z": X}, {"x": X.astype(float)}, {"x": X[0]}, {"x": X[:, :2]}, {"x": X[:1]}):
        yield error_of(session.run, None, feed)
    yield error_of(session.run, ["x"], {"x": X})
    options = ort.RunOptions()
    options.terminate = True
    yield error_of(session.run, None, {"x": X}, options)
    yield session.run(None, {"x": X})


@agrees
def test_errors_in_loading(ort):
    for source in ("missing.onnx", b"not a model", 5):
        yield error_of(ort.InferenceSession, source)
    yield error_of(opened, ort, providers=[5], enable_fallback=0)
    yield error_of(opened, ort, providers=["CPUExecutionProvider"], provider_options=[{}, {}], enable_fallback=0)
    yield error_of(ort.SessionOptions().register_custom_ops_library, "./missing.so")


def test_errors_name_their_cause():
    with pytest.raises(errors.NotImplemented, match="Frobnicate"):
        opened(stand_in, single("Frobnicate"))
    with pytest.raises(errors.InvalidGraph, match="'nowhere'"):
        opened(stand_in, model([node("Neg", ["nowhere"], ["y"])], {"x": X}))
    with pytest.raises(FerruleError, match="Did you mean 'total'"):
        opened(stand_in).run(["totl"], {"x": X})


@pytest.mark.filterwarnings("ignore:Specified provider")
@agrees
def test_providers(ort):
    cpu = "CPUExecutionProvider"
    for providers in (None, [cpu], [(cpu, {"arena_extend_strategy": 1})], ["CUDAExecutionProvider", cpu]):
        session = opened(ort, providers=providers)
        yield session.get_providers(), session.get_provider_options(), session._providers, session._provider_options
    session.set_providers([cpu], [{}])
    session.disable_fallback()
    yield session.run(None, {"x": X}), ort.get_device(), cpu in ort.get_available_providers()


def test_enumerations_and_defaults():
    for name in ("GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"):
        for member in getattr(stand_in, name):
            assert member == getattr(getattr(onnxruntime, name), member.name).value
    for name in ("SessionOptions", "RunOptions"):
        theirs = getattr(onnxruntime, name)()
        for field, value in public(getattr(stand_in, name)()).items():
            assert value == getattr(getattr(theirs, field), "value", getattr(theirs, field))
    for name in stand_in.__all__:
        assert hasattr(onnxruntime, name)


@agrees
def test_options(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.graph_optimization_level = 1, ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_free_dimension_override_by_name("rows", 2)
    weights = ort.OrtValue.ortvalue_from_numpy(X[1])
    options.add_initializer("w", weights)
    session = opened(ort, None, options)
    yield described(session), session.run(None, {"x": X}), session.get_session_options().intra_op_num_threads
    yield options.get_session_config_entry("session.intra_op.allow_spinning")
    yield error_of(options.get_session_config_entry, "other"), error_of(setattr, options, "misspelt", 1)
    yield error_of(session.run, None, {"x": floats(4, 3)})


def test_threads_and_precision(sessions, monkeypatch):
    options = stand_in.SessionOptions()
    opened(stand_in, None, options)
    for options.intra_op_num_threads in (1, 1000):
        opened(stand_in, None, options)
    monkeypatch.setenv("FERRULE_DROPIN_THREADS", "3")
    monkeypatch.setenv("FERRULE_DROPIN_PRECISION", "fast")
    opened(stand_in, None, options)
    assert [given["threads"] for given in sessions] == [None, 1, len(os.sched_getaffinity(0)), 3]
    assert [given["precision"] for given in sessions] == ["exact", "exact", "exact", "fast"]


@agrees
def test_the_optimised_model_and_the_profile_are_written(ort):
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath, options.profile_file_prefix = f"{folder}/saved.onnx", f"{folder}/trace"
        options.enable_profiling = True
        session = opened(ort, None, options)
        yield session.run(None, {"x": X})
        trace = Path(session.end_profiling())
        nodes = [event["args"] for event in json.loads(trace.read_text()) if event["cat"] == "Node"]
        yield trace.parent == Path(folder), {(args["provider"], bool(args["op_name"])) for args in nodes}
        again = ort.InferenceSession(f"{folder}/saved.onnx")
        yield again.run(None, {"x": X}), again.end_profiling()


@agrees
def test_values(ort):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    yield value.shape(), value.data_type(), value.element_type(), value.device_name(), value.tensor_size_in_bytes()
    yield value.is_tensor(), value.has_value(), value.data_ptr() == array.ctypes.data, np.array(value)
    value.update_inplace(X * 2)
    yield array, value.numpy(), error_of(value.update_inplace, X[0])
    for kind in (np.int32, onnx.TensorProto.FLOAT16):
        empty = ort.OrtValue.ortvalue_from_shape_and_type([2, 5], kind)
        yield empty.shape(), empty.data_type()
    yield ort.OrtValue.from_dlpack(X.copy()).numpy().copy(), error_of(ort.OrtValue.ortvalue_from_numpy, X, "cuda", 0)
    yield [result.numpy() for result in opened(ort).run_with_ort_values(["total", "y"], {"x": value})]


@agrees
def test_io_binding(ort):
    session, x, y = opened(ort), X.copy(), np.zeros_like(X)
    binding = session.io_binding()
    yield error_of(session.run_with_iobinding, binding), error_of(binding.bind_cpu_input, "z", x), binding.get_outputs()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("total")
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    for _ in range(2):
        x += 1
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        yield y.copy(), binding.copy_outputs_to_cpu(), binding.get_outputs()[1].data_ptr() == y.ctypes.data
    binding.clear_binding_outputs()
    target = ort.OrtValue.ortvalue_from_shape_and_type([2, 6], np.float32)
    binding.bind_ortvalue_output("pairs", target)
    yield error_of(session.run_with_iobinding, binding)
    binding.bind_cpu_input("x", floats(4, 3))
    session.run_with_iobinding(binding)
    yield target.numpy()
    binding.clear_binding_inputs()
    yield error_of(session.run_with_iobinding, binding)


@agrees
def test_run_async(ort):
    options, finished = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = opened(ort, None, options)
    for x in (X, X[:1]):
        session.run_async(["y"], {"x": x}, lambda *outcome: finished.put(outcome), "mine")
        outputs, data, message = finished.get(timeout=60)
        yield outputs, data, bool(message)
    yield error_of(session.run_async, None, {}, print, None)


def test_threads_that_need_different_sessions():
    ours, theirs = opened(stand_in), opened(onnxruntime)
    feeds = [{"x": floats(2 * (n % 5 + 1), 3)} | ({"w": X[0] * n} if n % 3 else {}) for n in range(60)]
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(lambda feed: ours.run(None, feed), feeds)), [theirs.run(None, f) for f in feeds])
