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
    session = ferrule.Session(model, backends=[backend], threads=threads)
    return lambda: list(session.run(feeds).values())


def on_onnxruntime(model: Path, feeds: Feeds, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, feeds)


def on_openvino(model: Path, feeds: Feeds, threads: int) -> Run:
    """Compiled for the very shapes that it is given, which is OpenVINO at its fastest."""
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in feeds.items()})
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(feeds, share_inputs=True).to_tuple())


PEERS = {"onnxruntime": on_onnxruntime, "openvino": on_openvino}
