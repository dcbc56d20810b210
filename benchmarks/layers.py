"""Races the Neon plugin against onnxruntime on one-operator models: layers.py [--threads N] [NAME ...]."""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

from ferrule.cli.contestants import OnFerrule, on_onnxruntime
from ferrule.cli.timing import interleaved

RNG = np.random.default_rng(0)
MATRICES = [(8, 100), (512, 2000)]
IMAGES = [(1, 3, 211, 317), (2, 17, 13, 11), (1, 37, 57, 83), (1, 200, 15, 23)]
Cases = dict[str, tuple[str, dict, list[np.ndarray], list[np.ndarray]]]  # Operator, attributes, feeds and constants.


def on_images(shape: tuple[int, ...]) -> Cases:
    x, channels = RNG.standard_normal(shape, np.float32), shape[1]
    gains, same = RNG.random(channels, np.float32) + 0.5, {"auto_pad": "SAME_UPPER"}

    def weights(*sizes: int) -> list[np.ndarray]:
        return [RNG.standard_normal(sizes, np.float32) / np.float32(math.prod(sizes[1:]) ** 0.5)]

    def enlarging(mode: str) -> tuple[str, dict, list[np.ndarray], list[np.ndarray]]:
        return "Resize", {"mode": mode}, [x], [np.float32([]), np.float32([1, 1, 2, 2])]

    return {
        "conv_1x1": ("Conv", {}, [x], weights(37, channels, 1, 1)),
        "conv_3x3": ("Conv", same, [x], weights(37, channels, 3, 3)),
        "conv_3x3_to_3": ("Conv", same, [x], weights(3, channels, 3, 3)),
        "conv_5x5_strided": ("Conv", same | {"strides": [2, 2]}, [x], weights(17, channels, 5, 5)),
        "conv_dilated": ("Conv", {"dilations": [2, 2], "pads": [2] * 4}, [x], weights(50, channels, 3, 3)),
        "conv_1x7": ("Conv", same, [x], weights(50, channels, 1, 7)),
        "depthwise": ("Conv", same | {"group": channels}, [x], weights(channels, 1, 3, 3)),
        "depthwise_doubling": ("Conv", same | {"group": channels}, [x], weights(2 * channels, 1, 3, 3)),
        "transposed": ("ConvTranspose", {"strides": [2, 2]}, [x], weights(channels, 17, 3, 3)),
        "max_pool": ("MaxPool", {"kernel_shape": [3, 3], "strides": [2, 2]}, [x], []),
        "average_pool": ("AveragePool", same | {"kernel_shape": [5, 5]}, [x], []),
        "global_pool": ("GlobalAveragePool", {}, [x], []),
        "resize_nearest": enlarging("nearest"),
        "resize_linear": enlarging("linear"),
        "instance_norm": ("InstanceNormalization", {}, [x], [gains, gains]),
        "batch_norm": ("BatchNormalization", {}, [x], [gains] * 4),
        "layer_norm": ("LayerNormalization", {}, [x], weights(shape[3])),
        "softmax_channels": ("Softmax", {"axis": 1}, [x], []),
        "softmax": ("Softmax", {}, [x], []),
        "mean_channels": ("ReduceMean", {}, [x], [np.array([1])]),
        "transpose": ("Transpose", {"perm": [0, 2, 3, 1]}, [x], []),
        "concat": ("Concat", {"axis": 3}, [x, x], []),
        "pad": ("Pad", {"mode": "reflect"}, [x], [np.array([0, 0, 2, 2] * 2)]),
        "dense": ("MatMul", {}, [x], weights(shape[3], 37)),
        "mat_mul": ("MatMul", {}, [x, np.ascontiguousarray(x.swapaxes(2, 3))], []),
        "sigmoid": ("Sigmoid", {}, [x], []),
    }


def on_matrices(shape: tuple[int, ...]) -> Cases:
    x, y = RNG.random((2, *shape), np.float32) + 0.1
    whole = RNG.integers(1, 1000, shape)
    return {
        "embedding": ("Gather", {}, [x, RNG.integers(0, shape[0], shape[0])], []),
        "gather_last": ("Gather", {"axis": 1}, [x, RNG.integers(0, shape[1], shape[1])], []),
        "where": ("Where", {}, [x > y, x], [np.float32(-1)]),
        "greater": ("Greater", {}, [x, y], []),
        "cast": ("Cast", {"to": TensorProto.FLOAT}, [whole], []),
        "add_int64": ("Add", {}, [whole, whole], []),
        "argmax": ("ArgMax", {"axis": 1}, [x], []),
        "argmax_short": ("ArgMax", {"axis": 1}, [x.reshape(-1, 20)], []),
        "argmax_first": ("ArgMax", {"axis": 0}, [x], []),
        "top_5": ("TopK", {}, [x], [np.array([5])]),
        "top_100": ("TopK", {}, [x], [np.array([100])]),
        "cumsum": ("CumSum", {}, [x], [np.array(1)]),
        "nonzero": ("NonZero", {}, [x > y], []),
        "pow": ("Pow", {}, [x, y], []),
        "square": ("Pow", {}, [x], [np.float32(2)]),
        "log": ("Log", {}, [x], []),
        "sin": ("Sin", {}, [x], []),
        "atan": ("Atan", {}, [x], []),
    }


def write_model(path: Path, operator: str, attributes: dict, feeds: dict, constants: list[np.ndarray]) -> None:
    stored = [numpy_helper.from_array(np.asarray(array), f"c{index}") for index, array in enumerate(constants)]
    outputs = ["y", "indices"] if operator == "TopK" else ["y"]
    node = helper.make_node(operator, [*feeds, *(tensor.name for tensor in stored)], outputs, **attributes)
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in feeds.items()
    ]
    graph = helper.make_graph([node], operator, declared, map(helper.make_empty_tensor_value_info, outputs), stored)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=10), path)


def race(operator: str, attributes: dict, fed: list, constants: list, threads: int) -> dict[str, float]:
    feeds = {f"x{index}": array for index, array in enumerate(fed)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        write_model(path, operator, attributes, feeds, constants)
        runs = {
            "neon": OnFerrule(path, feeds, threads, backends=["neon"]),
            "onnxruntime": on_onnxruntime(path, feeds, threads),
        }
    for ours, theirs in zip(runs["neon"](), runs["onnxruntime"](), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)
    return interleaved(runs, rounds=2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    print("onnxruntime's time over Ferrule's")
    for cases, shapes in ((on_images, IMAGES), (on_matrices, MATRICES)):
        print(f"{'':20}" + "".join(f"{'x'.join(map(str, shape)):>14}" for shape in shapes))
        sized = [cases(shape) for shape in shapes]
        for name in (name for name in sized[0] if name in args.names or not args.names):
            times = [race(*each[name], args.threads) for each in sized]
            print(f"{name:20}" + "".join(f"{t['onnxruntime'] / t['neon']:14.2f}" for t in times), flush=True)
