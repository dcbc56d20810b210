"""ferrule.compat.litert against LiteRT."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

import ferrule.compat.litert as stand_in
from compat.agreement import agreeing, error_of, floats
from core.tflite_models import Op, Subgraph, const, fed, ints, op, result, serialised, table, variable

agrees = agreeing(stand_in, litert)
X = floats(1, 8, 8, 3)
WINDOW = {"strideW": 2, "strideH": 2}


def network():
    """A convolution of any batch, then two activations. The tensors are x, the weights, the bias, then the results."""
    inner, second, last = (result(shape=(1, 4, 4, 5), signature=[-1, 4, 4, 5]) for _ in range(3))
    inputs = [fed(X, signature=[-1, 8, 8, 3]), const(floats(5, 3, 3, 3)), const(floats(5))]
    operators = [op("CONV_2D", inputs, [inner], "Conv2D", **WINDOW), op("TANH", [inner], [second])]
    return serialised(Subgraph([*operators, op("NEG", [second], [last])]), signatures=[("main", 0, ["x"], ["y"])])


def opened(lite, data=None, **keywords):
    """LiteRT's default delegate would add itself to the operators, and hide the tensors that it computes."""
    plain = lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return lite.Interpreter(model_content=data or network(), experimental_op_resolver_type=plain, **keywords)


def allocated(lite, data=None, **keywords):
    interpreter = opened(lite, data, **keywords)
    interpreter.allocate_tensors()
    return interpreter


def run(interpreter, *arrays):
    for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def ends(interpreter):
    return interpreter.get_input_details(), interpreter.get_output_details()


@agrees
def test_sources(lite):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model é.tflite")
        path.write_bytes(network())
        interpreters = [lite.Interpreter(path), lite.Interpreter(model_path=str(path), num_threads=2)]
        for interpreter in (*interpreters, lite.InterpreterWithCustomOps(model_content=network())):
            interpreter.allocate_tensors()
            yield run(interpreter, X)


@agrees
def test_details(lite):
    interpreter = opened(lite)
    yield ends(interpreter), interpreter.get_tensor_details()[:6], interpreter.num_subgraphs()
    yield interpreter._get_ops_details(), interpreter.get_tensor(1)
    for dtype in (bool, np.uint8, np.int8, np.int16, np.int32, np.int64, np.float16, np.float64):
        cast = op("CAST", [X.clip(0).astype(dtype)], [result(shape=X.shape)])
        interpreter = allocated(lite, serialised(Subgraph([cast])))
        yield ends(interpreter), run(interpreter, X.clip(0).astype(dtype))


@agrees
def test_details_of_quantised_tensors(lite):
    x, scales = (X * 20).astype(np.int8), np.array([0.02, 0.04, 0.06])
    weights, bias = const(np.ones((1, 2, 2, 3), np.int8), scales, 0, 3), const(np.ones(3, np.int32), scales * 0.5)
    output = result(np.int8, 0.01, -3, shape=(1, 4, 4, 3))
    layer = op("DEPTHWISE_CONV_2D", [fed(x, 0.5, 7), weights, bias], [output], "DepthwiseConv2D", **WINDOW)
    interpreter = allocated(lite, serialised(Subgraph([layer])))
    yield interpreter.get_tensor_details(), run(interpreter, x)


@agrees
def test_details_of_sparse_tensors(lite):
    rows = table("DimensionMetadata", denseSize=2)
    columns = table("DimensionMetadata", format=1, arraySegmentsType=1, arrayIndicesType=1)
    columns.arraySegments, columns.arrayIndices = (table("Int32Vector", values=v) for v in ([0, 1, 2], [2, 0]))
    sparsity = table("SparsityParameters", traversalOrder=[0, 1], dimMetadata=[rows, columns])
    weights, dense = const(floats(2, 3), stored=floats(2).tobytes(), sparsity=sparsity), result(shape=(2, 3))
    operators = [op("DENSIFY", [weights], [dense]), op("ADD", [floats(2, 3), dense], kind="Add")]
    yield opened(lite, serialised(Subgraph(operators))).get_tensor_details()


@agrees
def test_tensors_are_copied_in_and_out(lite):
    interpreter, x = allocated(lite), X.copy()
    interpreter.set_tensor(0, x)
    x += 1
    interpreter.invoke()
    first = interpreter.get_tensor(5)
    interpreter.get_tensor(5)[...] = 0
    yield interpreter.get_tensor(5), interpreter.get_tensor(np.int32(0))
    yield run(interpreter, x.transpose(0, 2, 1, 3)), first


@agrees
def test_writable_views(lite):
    interpreter = opened(lite)
    x, y = interpreter.tensor(0), interpreter.tensor(5)
    yield error_of(x)
    interpreter.allocate_tensors()
    for scale in (1, 2):
        x()[0] = X[0] * scale
        interpreter.allocate_tensors()
        interpreter.invoke()
        yield y().copy(), interpreter.get_tensor(5)
    yield run(interpreter, X * 3), x().copy()


def test_views_that_are_held_stay_true():
    """LiteRT refuses to run then."""
    interpreter = allocated(stand_in)
    x, y = interpreter.tensor(0)(), interpreter.tensor(5)()
    [wanted] = run(interpreter, X)
    assert wanted.any()
    np.testing.assert_array_equal(x, X)
    np.testing.assert_array_equal(y, wanted)


@agrees
def test_resizing(lite):
    interpreter = allocated(lite)
    for shape, strict in [((3, 8, 8, 3), True), ((1, 8, 8, 3), True), ((2, 11, 6, 3), False), ((1, 5, 9, 3), False)]:
        interpreter.resize_tensor_input(0, np.array(shape), strict=strict)
        yield ends(interpreter), error_of(interpreter.invoke)
        interpreter.allocate_tensors()
        yield ends(interpreter), run(interpreter, floats(*shape)), interpreter.tensor(0)().shape
    yield error_of(interpreter.resize_tensor_input, 0, [1, 9, 8, 3], strict=True)
    interpreter.resize_tensor_input(0, [1, 8, 8, 4])
    yield error_of(interpreter.allocate_tensors)
    interpreter.resize_tensor_input(0, X.shape)
    interpreter.allocate_tensors()
    yield run(interpreter, X)


@agrees
def test_resizing_a_model_that_needs_fixed_sizes(lite):
    interpreter = allocated(lite, serialised(Subgraph([op("SQUEEZE", [floats(1, 3)], kind="Squeeze")])))
    for shape in [(2, 3), (1, 1), (4, 1, 2), (1, 3)]:
        interpreter.resize_tensor_input(0, shape)
        interpreter.allocate_tensors()
        yield run(interpreter, floats(*shape)), ends(interpreter)


def test_resizing_prepares_the_model_once_more(sessions):
    interpreter = allocated(stand_in)
    for batch in (1, 2, 3, 1, 7, 7):
        interpreter.resize_tensor_input(0, [batch, 8, 8, 3])
        interpreter.allocate_tensors()
    assert sessions == [{"threads": 1, "precision": "exact"}] * 2


@agrees
def test_shapes_that_depend_on_values(lite):
    interpreter = allocated(lite, serialised(Subgraph([op("WHERE", [X > 0], [result(np.int64, shape=(1, 4))])])))
    yield ends(interpreter)
    for limit in (0, 1):
        yield run(interpreter, limit < X), ends(interpreter)


@agrees
def test_inner_tensors(lite):
    steps = [result(shape=X.shape) for _ in range(9)]
    chain = [op("SIN", [before], [after]) for before, after in zip([X, *steps], steps, strict=False)]
    interpreter = allocated(lite, serialised(Subgraph(chain)), experimental_preserve_all_tensors=True)
    for x in (X, X * 2):
        interpreter.tensor(0)()[...] = x
        interpreter.invoke()
        interpreter.tensor(0)()[...] = 0
        yield [interpreter.get_tensor(index) for index in range(10)]


@agrees
def test_errors(lite):
    for keywords in ({}, {"model_path": "missing.tflite"}, {"model_content": b"not a model at all"}):
        yield error_of(lite.Interpreter, **keywords)
    yield error_of(lite.Interpreter, model_content=network()[:100]), error_of(lite.Interpreter, "a", network())
    yield error_of(opened, lite, num_threads=0), error_of(opened, lite, misspelt=1)
    yield error_of(opened(lite, serialised(Subgraph([Op("Frobnicate", [X], [result()])]))).allocate_tensors)
    interpreter = opened(lite)
    yield error_of(interpreter.set_tensor, 0, X), error_of(interpreter.invoke), error_of(interpreter.get_tensor, 5)
    interpreter.allocate_tensors()
    for value in (X.astype(float), X[0], X[:, :4], X.tolist()):
        yield error_of(interpreter.set_tensor, 0, value)
    yield error_of(interpreter.set_tensor, 99, X), error_of(interpreter.get_tensor, -1)
    yield error_of(interpreter.get_tensor, 0, 1), error_of(interpreter.get_tensor_details, 1)


@agrees
def test_signatures(lite):
    a, b = floats(2, 3), floats(3)
    difference = Subgraph([op("SUB", [fed(a, signature=[-1, 3]), b], [result(shape=a.shape)], "Sub")])
    halves = Subgraph([op("SPLIT", [ints(0), a], [result(), result()], "Split", numSplits=2)])
    signatures = [("split", 1, ["x"], ["top", "bottom"]), ("less", 0, ["b", "a"], ["y"])]
    interpreter = opened(lite, serialised(difference, halves, signatures=signatures))
    less, split = interpreter.get_signature_runner("less"), interpreter.get_signature_runner("split")
    yield interpreter.get_signature_list(), less.get_input_details(), split.get_output_details()
    yield less(a=b, b=a), split(x=a), less(a=b, b=floats(5, 3)), split(x=floats(4, 2)), split.get_output_details()
    yield error_of(less, a=b), error_of(less, a=b, c=a), error_of(split, x=a.astype(float))
    yield error_of(interpreter.get_signature_runner), error_of(interpreter.get_signature_runner, "other")
    yield opened(lite).get_signature_runner()(x=X)


@agrees
def test_variable_tensors(lite):
    x = floats(1, 3)
    inputs = [x, const(floats(4, 3)), const(floats(4, 4)), const(floats(4)), variable((1, 4))]
    interpreter = allocated(lite, serialised(Subgraph([op("RNN", inputs, kind="RNN")])))
    yield run(interpreter, x), run(interpreter, x), interpreter.get_tensor(4)
    interpreter.allocate_tensors()
    yield run(interpreter, x)
    interpreter.reset_all_variables()
    yield run(interpreter, x)
    interpreter.set_tensor(4, floats(1, 4))
    yield run(interpreter, x)


@agrees
def test_signatures_share_resource_variables(lite):
    def with_handle():
        handle = result(type="RESOURCE")
        return handle, op("VAR_HANDLE", [], [handle], "VarHandle", sharedName="kept")

    (first, opening), (second, reopening), x = with_handle(), with_handle(), fed(floats(3))
    write = Subgraph([opening, Op("ASSIGN_VARIABLE", [first, x], []), op("NEG", [x])])
    kept = result(shape=(3,))
    read = Subgraph([reopening, op("READ_VARIABLE", [second], [kept]), op("MUL", [kept, floats(3)], kind="Mul")])
    signatures = [("write", 0, ["x"], ["y"]), ("read", 1, ["x"], ["y"])]
    interpreter = opened(lite, serialised(write, read, signatures=signatures))
    for scale in (1, 2):
        yield interpreter.get_signature_runner("write")(x=floats(3) * scale)
        interpreter.reset_all_variables()
        yield interpreter.get_signature_runner("read")(x=floats(scale, 3))


def test_delegates():
    delegate = stand_in.load_delegate("libvx_delegate.so", {"device": 0})
    [got], [wanted] = run(allocated(stand_in, experimental_delegates=[delegate]), X), run(allocated(stand_in), X)
    np.testing.assert_array_equal(got, wanted)
    with pytest.raises(ValueError, match="Edge TPU"):
        stand_in.load_delegate("libedgetpu.so.1")
