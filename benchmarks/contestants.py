"""Ferrule and its peers behind one interface: from numpy arrays to new numpy arrays, in float32 arithmetic."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

import ferrule

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Feeds = dict[str, np.ndarray]
Run = Callable[[], list[np.ndarray]]


def on_ferrule(backend: str, model: Path, feeds: Feeds, threads: int) -> Run:
    session = ferrule.Session(model, backends=backend.split("+"), threads=threads)
    return lambda: list(session.run(feeds).values())


def on_onnxruntime(model: Path, feeds: Feeds, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, feeds)


def on_litert(model: Path, feeds: Feeds, threads: int) -> Run:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(model), num_threads=threads)
    inputs = {detail["index"]: feeds[detail["name"]] for detail in interpreter.get_input_details()}
    outputs = [detail["index"] for detail in interpreter.get_output_details()]
    for index, array in inputs.items():
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()

    def run() -> list[np.ndarray]:
        for index, array in inputs.items():
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def on_native(model: Path, feeds: Feeds, threads: int) -> Run:
    """The runtime that the file's format comes from."""
    return (on_litert if model.suffix == ".tflite" else on_onnxruntime)(model, feeds, threads)


def on_openvino(model: Path, feeds: Feeds, threads: int) -> Run:
    """Compiled for the very shapes that it is given, which is OpenVINO at its fastest."""
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in feeds.items()})
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(feeds, share_inputs=True).to_tuple())


PEERS = {"native": on_native, "openvino": on_openvino}
