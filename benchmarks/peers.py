"""The runtimes that Ferrule races: in float32 arithmetic, and as fast as their defaults allow."""

from functools import partial
from pathlib import Path

from ferrule.cli.contestants import Feeds, Run, on_litert, on_onnxruntime


def on_native(model: Path, feeds: Feeds, threads: int) -> Run:
    """The runtime that the file's format comes from."""
    return (on_litert if model.suffix == ".tflite" else on_onnxruntime)(model, feeds, threads)


def on_openvino(model: Path, feeds: Feeds, threads: int, exact: bool = True) -> Run:
    """Compiled for the very shapes that it is given, which is OpenVINO at its fastest."""
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in feeds.items()})
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    settings |= {"INFERENCE_PRECISION_HINT": "f32"} if exact else {}
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(feeds, share_inputs=True).to_tuple())


PEERS = {"native": on_native, "openvino": on_openvino}
FAST_PEERS = PEERS | {"openvino": partial(on_openvino, exact=False)}
