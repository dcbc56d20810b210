"""Small valid models, each with inputs that suit it, for the fuzzer to damage."""

import warnings
from typing import NamedTuple

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

from cases import Case
from core import onnx_fuzz, onnx_networks, test_tflite_operators
from core.tflite_models import Subgraph, fed, op, result, scalar, serialised
from onnx_models import model, node
from robustness.models import counting_loop, nested_branches

_MOST_BYTES = 30_000


class Seed(NamedTuple):
    name: str
    data: bytes
    arrays: list


def _of_onnx(name, proto, feeds):
    return Seed(name, proto.SerializeToString(), list(feeds.values()))


def onnx_seeds():
    for name, generate in onnx_fuzz.GENERATORS.items():
        for number in range(6):
            sample = generate(Case(number))
            yield _of_onnx(name, *sample.model(symbolic=number % 2, fed=onnx_fuzz.FED * (number % 3 == 2)))
    for name in onnx_networks.NETWORKS:
        proto, runs = onnx_networks.export(Case(), name)
        yield _of_onnx(name, proto, runs[0])
    yield _of_onnx("Loop", *counting_loop(3))
    yield _of_onnx("If", *nested_branches(2))
    feeds = {"x": np.ones((4, 3), np.float32), "i": np.int64([[2, 0], [1, 1]])}
    for name in ("Gather", "GatherND", "GatherElements"):
        yield _of_onnx(name, model([node(name, ["x", "i"], ["y"])], feeds), feeds)


def onnx_node_seeds():
    """onnx's own node tests, which cover every operator but take a while to generate. Parameters become constants."""
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in load_model_tests(kind="node") if "expanded" not in case.name]
    counts = {}
    for case in cases[::-1]:
        arrays, proto = case.data_sets[0][0], case.model
        if (
            not all(isinstance(a, np.ndarray | np.generic) for a in arrays)
            or sum(a.nbytes for a in arrays) > _MOST_BYTES
        ):
            continue
        kind = proto.graph.node[-1].op_type
        counts[kind] = counts.get(kind, 0) + 1
        if counts[kind] <= 8:
            yield Seed(case.name, proto.SerializeToString(), list(arrays))
            for declared, value in list(zip(proto.graph.input, arrays, strict=True))[1:]:
                proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), declared.name))
            yield Seed(case.name, proto.SerializeToString(), list(arrays[:1]))


def _tflite_control():
    def counter():
        return fed(np.int32(0))

    test = Subgraph([op("LESS", [counter(), scalar(3)], [result(bool)])])
    step = Subgraph([op("ADD", [counter(), scalar(1)], [result(np.int32)])])
    loop = op("WHILE", [counter()], [result(np.int32)], "While", condSubgraphIndex=1, bodySubgraphIndex=2)
    branch = op("IF", [np.True_, counter()], [result(np.int32)], "If", thenSubgraphIndex=2, elseSubgraphIndex=2)
    return [[Subgraph([main]), test, step] for main in (loop, branch)]


def tflite_seeds():
    for subgraphs in [*([Subgraph([case])] for case in test_tflite_operators.CASES), *_tflite_control() * 4]:
        main = subgraphs[0]
        yield Seed(main.operators[0].code, serialised(*subgraphs), [entry.value for entry in main.inputs])
