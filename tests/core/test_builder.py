import numpy as np
import pytest

from ferrule import GraphBuilder, ModelError, Quantisation, Session, layers


def weights(builder, *shape, dtype=np.float32):
    return builder.constant(np.ones(shape, dtype))


# Each mistake is made with a builder b and its input x, a float32[1, 4, 6, 6].
MISTAKES = {
    "two inputs named 'x'": lambda b, x: b.input("x", [1]),
    "a dimension cannot be -1": lambda b, x: b.input("z", [-1, 3]),
    "cannot have shape 3": lambda b, x: b.input("z", 3),
    r"cannot have shape \[1.5\]": lambda b, x: b.input("z", [1.5]),
    "type 'floot'": lambda b, x: b.input("z", [1], "floot"),
    "not complex64": lambda b, x: b.input("z", [1], np.complex64),
    "holds booleans, integers or floats": lambda b, x: b.constant("text"),
    "a constant must be an array": lambda b, x: b.constant([[1], [2, 3]]),
    "only integers can be quantised": lambda b, x: b.input("z", [1], np.float32, Quantisation(1)),
    r"a quantisation is Quantisation\(": lambda b, x: b.input("z", [1], np.uint8, (0.5, 3)),
    "outside the range of uint8": lambda b, x: b.input("z", [1], np.uint8, Quantisation(1, -1)),
    "positive and finite": lambda b, x: Quantisation(0),
    "2 scales needs an axis": lambda b, x: Quantisation([1, 2]),
    "do not fit axis 0": lambda b, x: b.input("z", [3], np.int8, Quantisation([1, 2], axis=0)),
    "starts with a descriptor": lambda b, x: b.add(layers.Addition, x, x),
    r"use constant\(\) for arrays": lambda b, x: b.add(layers.Addition(), x, np.ones(3)),
    "needs 2 inputs, but has 1": lambda b, x: b.add(layers.Addition(), x),
    "differ in type": lambda b, x: b.add(layers.Addition(), x, b.constant(1.0)),
    "sizes 6 and 5 do not broadcast": lambda b, x: b.add(layers.Multiplication(), x, weights(b, 5)),
    "has 4 channels, but the weights expect 3": lambda b, x: b.add(layers.Convolution2d(), x, weights(b, 2, 3, 1, 1)),
    "the kernel spans 7": lambda b, x: b.add(layers.Convolution2d(), x, weights(b, 2, 4, 7, 7)),
    r"bias must have shape \[2\]": lambda b, x: b.add(layers.Convolution2d(), x, weights(b, 2, 4, 1, 1), weights(b, 3)),
    "strides must be two positive integers": lambda b, x: b.add(layers.Pooling2d("max", (2, 2), strides=2), x),
    r"pads must be \(\(top": lambda b, x: b.add(layers.Pooling2d("max", (2, 2), pads=(1, 1, 1, 1)), x),
    "mode must be one of": lambda b, x: b.add(layers.Pooling2d("mean"), x),
    "layout must be one of": lambda b, x: b.add(layers.Pooling2d("max", layout="nchw"), x),
    "4 channels do not divide": lambda b, x: b.add(layers.DepthToSpace(3), x),
    "144 elements cannot take": lambda b, x: b.add(layers.Reshape((5, 5)), x),
    "wrong type: Multiplication": lambda b, x: b.add(layers.Multiplication(activation="relu"), x, x),
    "wrong type: Reshape": lambda b, x: b.add(layers.Reshape(144), x),
    "needs a quantisation": lambda b, x: b.add(layers.Quantize(np.uint8, None), x),
    "scales must be positive": lambda b, x: b.add(layers.Resize(x.shape, scales=(1, 1, 0, 1)), x),
    "dict from name to tensor": lambda b, x: b.build([x]),
    "comes from another builder": lambda b, x: GraphBuilder().build({"y": x}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_explained(message):
    builder = GraphBuilder()
    with pytest.raises(ModelError, match=message):
        MISTAKES[message](builder, builder.input("x", (1, 4, 6, 6)))


def test_an_error_names_its_layer():
    builder = GraphBuilder()
    with pytest.raises(ModelError, match=r"layer 'scores' \(Softmax\): axis 2"):
        builder.add(layers.Softmax(2), builder.input("x", (2, 3)), name="scores")


def test_parameters_may_be_lists_and_numpy_integers():
    given = layers.Pooling2d("max", np.array([2, 2]), strides=[np.int64(2), 1], pads=[[0, 1], [1, 0]])
    builder = GraphBuilder()
    assert builder.add(given, builder.input("x", np.array([1, 1, 5, 5]))).shape == (1, 1, 3, 5)


def test_constants_may_have_any_byte_order_and_strides():
    builder = GraphBuilder()
    constant = builder.constant(np.arange(6, dtype=">f4")[::-2])
    graph = builder.build({"y": builder.add(layers.Addition(), builder.input("x", [3]), constant)})
    assert Session(graph, backends=["reference"]).run({"x": [0, 0, 0]})["y"].tolist() == [5, 3, 1]


def test_layers_that_no_output_needs_are_left_out_with_their_conditions():
    builder = GraphBuilder()
    x = builder.input("x", ["n"])
    builder.add(layers.Reshape((2, 2)), x)
    graph = builder.build({"y": builder.add(layers.Activation("neg"), x)})
    assert [layer.kind for layer in graph.layers] == ["Activation"]
    assert Session(graph, backends=["reference"]).run({"x": [1]})["y"].tolist() == [-1]
