"""Races the Neon plugin against onnxruntime on one-operator models: general_layers.py [--threads N] [NAME ...]."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

from ferrule.cli.contestants import OnFerrule, on_onnxruntime
from ferrule.cli.timing import interleaved

RNG = np.random.default_rng(0)
SHAPES = [(8, 100), (512, 2000)]


def cases(shape: tuple[int, int]) -> dict[str, tuple[str, dict, list[np.ndarray], list[np.ndarray]]]:
    """Each case's operator, attributes, fed inputs and constant inputs."""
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
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)
    return interleaved(runs, rounds=2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    print(f"{'case':14}{'shape':>12}{'neon us':>10}{'onnxruntime us':>16}{'ratio':>7}")
    for size in SHAPES:
        for name, case in cases(size).items():
            if name in args.names or not args.names:
                neon, peer = (seconds * 1e6 for seconds in race(*case, args.threads).values())
                print(f"{name:14}{size!s:>12}{neon:10.1f}{peer:16.1f}{peer / neon:7.2f}", flush=True)
