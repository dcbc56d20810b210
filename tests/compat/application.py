"""A program for onnxruntime and LiteRT that knows nothing of Ferrule. It says what its processes ran on."""

import json
import multiprocessing
import subprocess
import sys

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from tflite_runtime import interpreter as tflite

X = np.array([1, -2], np.float32)
session = onnxruntime.InferenceSession("model.onnx")


def work():
    interpreter = tflite.Interpreter("model.tflite")
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, X)
    interpreter.invoke()
    try:
        session.run(None, {"x": X[:1]})
    except InvalidArgument:
        results = session.run(None, {"x": X})[0], interpreter.get_tensor(1)
    return [[kind.__module__.split(".")[0] for kind in (type(session), Interpreter)], np.array(results).tolist()]


if __name__ == "__main__":
    reports = [work()]
    if sys.argv[1:] == ["--children"]:
        for method in ("fork", "spawn"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                reports.append(pool.apply(work))
        reports += json.loads(subprocess.check_output([sys.executable, __file__]))
    print(json.dumps(reports))
