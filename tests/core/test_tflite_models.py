"""TFLite files as wholes: weights, signatures, open sizes, control flow, state and errors."""

import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from flatbuffers import flexbuffers

from core.tflite_models import (
    Op,
    Subgraph,
    check,
    const,
    fed,
    ferrule_of,
    ints,
    op,
    result,
    scalar,
    serialised,
    table,
    variable,
)
from ferrule import FerruleError, InputError, ModelError, Session, UnsupportedError, layers
from ferrule.formats import Extensions, load
from ferrule.passes import simplify
from ferrule.runtime.feeds import ordered_arrays
from ferrule.runtime.state import State

RNG = np.random.default_rng(1)
X = RNG.normal(size=(2, 8)).astype(np.float32)
ONE = np.float32([1])


def dense(weights, x=X):
    return op("FULLY_CONNECTED", [x, weights, None], None, "FullyConnected")


def add(a, b, y):
    return op("ADD", [a, b], [y], "Add")


def test_dynamic_range_weights():
    """LiteRT quantises the data as well, which costs it accuracy."""
    check(Subgraph([dense(const(RNG.integers(-127, 127, (3, 8), np.int8), [0.01, 0.02, 0.03]))]), tolerance=0.03)


def test_four_bit_weights():
    values = RNG.integers(-8, 8, (3, 8), np.int8)
    packed = (values.ravel()[::2] & 15 | values.ravel()[1::2] << 4).tobytes()
    [y] = ferrule_of(serialised(Subgraph([dense(const(values, 0.5, stored=packed, type="INT4"))])))([X])
    np.testing.assert_allclose(y, X @ values.T / 2, rtol=1e-5)


def test_sparse_weights_in_blocks():
    segments, indices = table("Int32Vector", values=[0, 2, 2, 3]), table("Uint8Vector", values=[0, 3, 1])
    columns = table(
        "DimensionMetadata",
        format=1,
        arraySegmentsType=1,
        arraySegments=segments,
        arrayIndicesType=3,
        arrayIndices=indices,
    )
    levels = [table("DimensionMetadata", denseSize=3), columns, table("DimensionMetadata", denseSize=2)]
    sparsity = table("SparsityParameters", traversalOrder=[0, 1, 2], blockMap=[1], dimMetadata=levels)
    weights = const(np.zeros((3, 8), np.float32), stored=X[0, :6].tobytes(), sparsity=sparsity)
    check(Subgraph([op("DENSIFY", [weights], [whole := result()]), dense(whole)]))


def test_open_sizes_and_arithmetic_on_them():
    x, shape, rows, target = fed(X, signature=[-1, -1]), *(result(np.int32) for _ in range(3))
    subgraph = Subgraph(
        [
            op("SHAPE", [x], [shape], "Shape", outType=2),
            op("STRIDED_SLICE", [shape, ints(-1), ints(0), ints(1)], [rows], "StridedSlice", shrinkAxisMask=1),
            op("PACK", [rows, scalar(-1)], [target], "Pack", valuesCount=2),
            op("RESHAPE", [x, target]),
        ]
    )
    check(subgraph, runs=[[X], [X[:1, :3].copy()], [X.T.copy()]])
    assert [layer.kind for layer in load(serialised(subgraph)).layers] == ["Reshape"]


def test_same_padding_follows_the_size():
    x, weights = fed(X.reshape(1, 2, 8, 1), signature=[-1, -1, -1, 1]), const(X[:, :6].reshape(2, 3, 2, 1))
    convolution = op("CONV_2D", [x, weights, const(X[0, :2])], None, "Conv2D", strideH=2, strideW=3)
    check(Subgraph([convolution]), runs=[[RNG.random((2, size, size + 1, 1), np.float32)] for size in (1, 4, 5, 6)])


def test_doubling_an_image_of_open_size_is_one_layer():
    x, shape, sides, doubled = (
        fed(X.reshape(1, 2, 8, 1), signature=[1, -1, -1, 1]),
        *(result(np.int32) for _ in range(3)),
    )
    subgraph = Subgraph(
        [
            op("SHAPE", [x], [shape], "Shape", outType=2),
            op("SLICE", [shape, ints(1), ints(2)], [sides]),
            op("MUL", [sides, ints(2, 2)], [doubled], "Mul"),
            op("RESIZE_NEAREST_NEIGHBOR", [x, doubled], None, "ResizeNearestNeighbor", halfPixelCenters=True),
        ]
    )
    check(subgraph)
    assert [layer.kind for layer in load(serialised(subgraph)).layers] == ["Resize"]


def with_signatures():
    difference = Subgraph([op("SUB", [X, X], None, "Sub")])
    signatures = [("negate", 0, ["x"], ["minus"]), ("serving_default", 1, ["a", "b"], ["difference"])]
    return serialised(Subgraph([op("NEG", [X])]), difference, signatures=signatures)


def test_signatures_name_the_inputs_and_outputs():
    session = Session(with_signatures(), backends=["reference"])
    assert list(session.inputs) == ["a", "b"]
    np.testing.assert_array_equal(session.run({"b": X, "a": 2 * X})["difference"], X)
    assert list(load(with_signatures(), signature="negate").outputs) == ["minus"]
    with pytest.raises(InputError, match=r"no signature 'other'. It has \['negate', 'serving_default'\]"):
        load(with_signatures(), signature="other")


def test_inputs_also_go_by_their_tensors_names():
    graph = simplify(load(with_signatures()))
    inputs, other = {name: tensor.info for name, tensor in graph.inputs.items()}, -X
    first, second = ordered_arrays({"t1": other, "a": X}, inputs, graph.aliases)
    assert first is X and second is other
    with pytest.raises(InputError, match="two of its names"):
        ordered_arrays({"t0": X, "a": X, "b": X}, inputs, graph.aliases)


def test_if():
    branch = op("IF", [np.array([True]), X], [result(shape=X.shape)], "If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    branches = [Subgraph([op(code, [X])]) for code in ("NEG", "ABS")]
    check(Subgraph([branch]), *branches, runs=[[np.array([choice]), X] for choice in (True, False)])


def test_while_with_a_tensor_that_grows():
    def parameters():
        return [fed(np.int32(0)), fed(np.int32(0)), fed(ONE, signature=[-1])]

    outputs = [result(np.int32), result(np.int32), result(signature=[-1], shape=[1])]
    main = Subgraph([op("WHILE", parameters(), outputs, "While", condSubgraphIndex=1, bodySubgraphIndex=2)])
    taken = parameters()
    condition = Subgraph([op("LESS", taken[:2], [result(bool)])], taken)
    count, limit, values = taken = parameters()
    grow = op("CONCATENATION", [values, tail := result()], None, "Concatenation")
    operators = [add(count, scalar(1), following := result(np.int32)), op("COS", [values], [tail]), grow]
    body = Subgraph(operators, taken, [following, limit, *grow.outputs])
    check(main, condition, body, runs=[[np.array(0, np.int32), np.array(turns, np.int32), ONE] for turns in (3, 0, 1)])


def test_a_composite_runs_its_decomposition():
    composite = op("STABLEHLO_COMPOSITE", [X], None, "StableHLOComposite", name="any", decompositionSubgraphIndex=1)
    [y] = ferrule_of(serialised(Subgraph([composite]), Subgraph([op("NEG", [X])])))([X])
    np.testing.assert_array_equal(y, -X)


def accumulator():
    def handle():
        return op("VAR_HANDLE", [], [result(type="RESOURCE")], "VarHandle", container="", sharedName="total")

    first, second, before, after = handle(), handle(), result(shape=[1]), result(shape=[1])
    operators = [
        Op("CALL_ONCE", [], [], table("CallOnceOptions", initSubgraphIndex=1)),
        first,
        op("READ_VARIABLE", first.outputs, [before]),
        add(before, ONE, after),
        Op("ASSIGN_VARIABLE", [*first.outputs, after], []),
    ]
    return Subgraph(operators, outputs=[after]), Subgraph(
        [second, Op("ASSIGN_VARIABLE", [*second.outputs, const(ONE * 5)], [])]
    )


def test_resource_variables():
    check(*accumulator())
    assert [value.tolist() for value in simplify(load(serialised(*accumulator()))).state.values()] == [[5]]


def test_a_session_carries_its_variables_and_resets_them(backend):
    session = Session(serialised(*accumulator()), backends=[backend])
    [name], [total] = session.inputs, session.outputs

    def step():
        return session.run({name: ONE})[total].item()

    assert [step(), step()] == [6, 7]
    session.profile({name: ONE})
    assert step() == 8
    session.reset()
    assert step() == 6


def test_state_is_carried_reset_pickled_and_kept_after_a_failure():
    def step(kept):
        return {"total": kept["total"] + 1, "y": kept["total"]}

    state = State({"total": ONE})
    assert [state.run(step) for _ in range(2)] == [{"y": 1}, {"y": 2}]
    with pytest.raises(ZeroDivisionError):
        state.run(lambda kept: 1 / 0)
    copy = pickle.loads(pickle.dumps(state))
    state.reset()
    assert (state.run(step), copy.run(step)) == ({"y": 1}, {"y": 3})


def test_a_custom_operator_gets_its_options():
    def scale(builder, name, x, *, factor):
        return builder.add(layers.Multiplication(), x, builder.constant(np.float32(factor)), name=name)

    data = serialised(Subgraph([Op("Scale", [X], [result()], flexbuffers.Dumps({"factor": 2.0}))]))
    session = Session(load(data, Extensions({"Scale": scale})), backends=["reference"])
    np.testing.assert_array_equal(session.run({"t0": X})["t1"], 2 * X)


def test_unknown_operators_are_all_listed():
    main = Subgraph([op("SKIP_GRAM", [X]), op("Mine", [X]), op("Mine", [X])])
    with pytest.raises(UnsupportedError, match=r"'HASHTABLE' \(1 node\), 'Mine' \(2 nodes\), 'SKIP_GRAM' \(1 node\)$"):
        load(serialised(main, Subgraph([op("HASHTABLE", [])])))


@pytest.mark.parametrize(
    ("faulty", "error", "message"),
    [
        (op("NEG", [result(shape=[2])]), ModelError, r"'t1' \(NEG\): tensor 't0' is used before"),
        (op("NEG", [fed(X, type="STRING")]), UnsupportedError, "'t0' has type STRING"),
        (op("SUM", [X, np.int32([0])], None, "Reducer"), UnsupportedError, "axes must be constant"),
        (op("RFFT2D", [X, ints(2, 8)]), UnsupportedError, "complex tensor"),
        (op("WHILE", [X], None, "While"), UnsupportedError, "calls itself"),
    ],
)
def test_a_fault_is_named(faulty, error, message):
    with pytest.raises(error, match=message):
        load(serialised(Subgraph([faulty])))


def test_damaged_bytes_raise_only_ferrule_errors():
    inputs = [X, const(X[:1]), const(ONE[None]), const(ONE), variable((2, 1))]
    data, rng, refused = serialised(Subgraph([op("RNN", inputs, None, "RNN")])), random.Random(0), 0
    for _ in range(400):
        damaged = bytearray(data)
        damaged[rng.randrange(8, len(data))] = rng.choice([0, 1, 2, 255])
        try:
            load(damaged)
        except FerruleError:
            refused += 1
    assert refused > 50
    with pytest.raises(ModelError, match="damaged TFLite model"):
        load(data[:100])


def test_a_format_library_is_imported_only_for_its_files(tmp_path):
    (tmp_path / "model").write_bytes(with_signatures())
    code = (
        "import ferrule, sys; assert 'tflite' not in sys.modules; ferrule.load('model'); print('onnx' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "False\n"
