"""Times each drop-in class against a plain Session: applications_overhead.py [MODEL ...].

The default models do almost nothing, so the differences are the cost of the classes.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import ferrule
from ferrule.cli.timing import interleaved
from ferrule.compat import litert, onnxruntime

sys.path.append(str(Path(__file__).parents[1] / "tests"))

Calls = dict[str, Callable[[], object]]


def tiny_models() -> dict[str, bytes]:
    from core.tflite_models import Subgraph, op, serialised
    from onnx_models import model, node

    x = np.zeros((1, 16), np.float32)
    return {
        "tiny.onnx": model([node("Relu", ["x"], ["y"])], {"x": x}).SerializeToString(),
        "tiny.tflite": serialised(Subgraph([op("RELU", [x])]), signatures=[("main", 0, ["x"], ["y"])]),
    }


def onnx_calls(data: bytes, feed: dict[str, np.ndarray]) -> Calls:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(data, options)
    values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in feed.items()}
    binding = session.io_binding()
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    for output, value in zip(session.get_outputs(), session.run_with_ort_values(None, values), strict=True):
        binding.bind_ortvalue_output(output.name, value)
    return {
        "InferenceSession.run": lambda: session.run(None, feed),
        "run_with_ort_values": lambda: session.run_with_ort_values(None, values),
        "run_with_iobinding": lambda: session.run_with_iobinding(binding),
    }


def tflite_calls(data: bytes, feed: dict[str, np.ndarray]) -> Calls:
    interpreter = litert.Interpreter(model_content=data)
    interpreter.allocate_tensors()
    inputs = [(x["index"], array) for x, array in zip(interpreter.get_input_details(), feed.values(), strict=True)]
    outputs = [x["index"] for x in interpreter.get_output_details()]

    def frame() -> object:
        interpreter.allocate_tensors()
        for index, array in inputs:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    calls: Calls = {"allocate_tensors, set_tensor, invoke, get_tensor": frame}
    if len(interpreter.get_signature_list()) == 1:
        runner = interpreter.get_signature_runner()
        calls["SignatureRunner"] = lambda: runner(**feed)
    return calls


def report(name: str, data: bytes) -> None:
    session = ferrule.Session(data, threads=1)
    feed = {
        key: np.zeros([size if isinstance(size, int) else 1 for size in info.shape], info.dtype)
        for key, info in session.inputs.items()
    }
    calls = (tflite_calls if name.endswith(".tflite") else onnx_calls)(data, feed)
    times = interleaved({"plain": lambda: session.run(feed), **calls}, rounds=5)
    for call in calls:
        print(f"| {name} | {call} | {times['plain'] * 1e6:.1f} | {(times[call] - times['plain']) * 1e6:.1f} |")


if __name__ == "__main__":
    print("| Model | Call | Session.run, µs | Added, µs |\n|---|---|---:|---:|")
    for name, data in ({Path(path).name: Path(path).read_bytes() for path in sys.argv[1:]} or tiny_models()).items():
        report(name, data)
