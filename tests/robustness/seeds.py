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


def _patterns():
    """Runs of operators that backends fuse. Each is an input's shape, then each operator, its others and attributes."""
    case = Case()

    def real(*shape):
        return case.values(shape, "float32") / 4

    same, unit, microsoft = {"pads": [1] * 4}, [np.float32(0.05), np.uint8(128)], {"domain": "com.microsoft"}
    stored = [("QuantizeLinear", unit, {}), ("DequantizeLinear", unit, {})]
    depthwise = "Conv", [real(24, 1, 3, 3), real(24)], same | {"group": 24, "strides": [1, 1], "dilations": [1, 1]}
    pooling = "AveragePool", [], same | {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}
    dense = "Conv", [real(16, 16, 3, 3)], same | {"strides": [1, 1], "dilations": [1, 1]}
    enlarging = "ConvTranspose", [real(16, 3, 4, 4)], same | {"strides": [2, 2], "dilations": [1, 1]}
    image = 1, 16, 12, 13
    yield image, ("Conv", [real(24, 16, 1, 1)], {}), ("Relu", [], {}), depthwise, ("Conv", [real(16, 24, 1, 1)], {})
    yield image, dense, ("Add", ["x"], {}), pooling
    yield image, ("GlobalAveragePool", [], {}), ("Sigmoid", [], {}), ("Mul", ["x"], {}), enlarging
    yield image, *stored, pooling, *stored, ("Softmax", [], {"axis": 1}), *stored
    integers = [unit[0], unit[1], case.values((24, 4, 3, 3), "int8"), unit[0], np.int8(0), *unit]
    yield image, stored[0], ("QLinearConv", integers, dense[2] | {"group": 4})
    yield (2, 9, 9), ("MatMul", ["x"], {}), ("Softmax", [], {"axis": -1}), ("MatMul", ["x"], {})
    yield (2, 5, 8), ("Attention", [real(8, 24), real(24), np.int32([5, 2])], microsoft | {"num_heads": 2})
    yield (2, 5, 8), ("SkipLayerNormalization", ["x", real(8)], microsoft), ("FastGelu", [real(8)], microsoft)
    for kind, gates in (("GRU", 3), ("LSTM", 4)):
        yield (7, 2, 5), (kind, [real(1, gates * 4, 5), real(1, gates * 4, 4)], {"hidden_size": 4})


def _of_pattern(shape, *steps, symbolic):
    feeds, constants, nodes = {"x": Case().values(shape, "float32")}, {}, []
    for number, (kind, others, attributes) in enumerate(steps):
        names = [other if isinstance(other, str) else f"c{number}.{index}" for index, other in enumerate(others)]
        constants |= {name: other for name, other in zip(names, others, strict=True) if name not in feeds}
        nodes.append(node(kind, [f"t{number}" if number else "x", *names], [f"t{number + 1}"], **attributes))
    declared = [None if symbolic and axis in (0, 3) else size for axis, size in enumerate(shape)]
    return _of_onnx(steps[-1][0], model(nodes, feeds, [f"t{len(steps)}"], constants, shapes={"x": declared}), feeds)


def onnx_seeds():
    for pattern in _patterns():
        yield from [_of_pattern(*pattern, symbolic=symbolic) for symbolic in (False, True)] * 2
    for name, generate in onnx_fuzz.GENERATORS.items():
        for number in range(6):
            sample = generate(Case(number))
            yield _of_onnx(name, *sample.model(symbolic=number % 2, fed=onnx_fuzz.FED * (number % 3 == 2)))
    for network in onnx_networks.NETWORKS:
        proto, runs = onnx_networks.export(Case(), network)
        yield _of_onnx(network.__name__, proto, runs[0])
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
