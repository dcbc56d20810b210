"""Ferrule and its peers behind one interface: from numpy arrays to new numpy arrays."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy.typing as npt

import ferrule

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Feeds = dict[str, npt.NDArray[Any]]
Run = Callable[[], list[npt.NDArray[Any]]]


class OnFerrule:
    """`arguments` go to the Session."""

    def __init__(self, model: Path, feeds: Feeds, threads: int, signature: str | None = None, **arguments: Any) -> None:
        source = ferrule.load(model, signature) if signature else model
        self.session, self._feeds = ferrule.Session(source, threads=threads, **arguments), feeds

    def __call__(self) -> list[npt.NDArray[Any]]:
        return list(self.session.run(self._feeds).values())


def on_onnxruntime(model: Path, feeds: Feeds, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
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

    def run() -> list[npt.NDArray[Any]]:
        for index, array in inputs.items():
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run
