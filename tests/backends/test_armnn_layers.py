"""Each compute layer of Arm NN, made with the builder as docs/layers.md says, against numpy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from cases import assert_matches
from ferrule import GraphBuilder, Quantisation, Session
from ferrule import layers as ls

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2, 4, 6, 6)).astype(np.float32)
CHANNELS = RNG.uniform(0.5, 2, (4, 1, 1)).astype(np.float32)
FILTERS = RNG.normal(size=(3, 4, 3, 3)).astype(np.float32)
MATRIX = RNG.normal(size=(12, 9)).astype(np.float32) / 3
PLACES = np.array([[1, 3], [0, 2]])
STEPS = Quantisation(0.125, 3)


class Builder(GraphBuilder):
    def __call__(self, layer, *inputs):
        """A layer may be given by its class, and an input by its value."""
        tensors = [each if hasattr(each, "info") else self.constant(each) for each in map(self.typed, inputs)]
        return self.add(layer() if isinstance(layer, type) else layer, *tensors)

    @staticmethod
    def typed(value):
        return np.float32(value) if isinstance(value, float) else value

    def function(self, name, x):
        return self(ls.Activation(name), x)

    def square(self, x):
        return self(ls.Multiplication, x, x)

    def reshape(self, x, *shape):
        return self(ls.Reshape(shape), x)

    def take(self, x, axis, start, count, step=1):
        def only(value, others):
            return [value if index == axis else other for index, other in enumerate(others)]

        return self(ls.Slice(only(start, [0] * x.rank), only(count, x.shape), only(step, [1] * x.rank)), x)

    def rearrange(self, x, split, order, shape):
        return self.reshape(self(ls.Transpose(order), self.reshape(x, *split)), *shape)

    def signs(self, x):
        return self(ls.Comparison("greater"), x, 0.0), self(ls.Comparison("less"), x, CHANNELS)


def windows(x, *sizes):
    return sliding_window_view(x, sizes, range(-len(sizes), 0))


def convolution_3d(b, x):
    """Two volumes of one channel, and a kernel of 2 x 3 x 3."""
    planes = [b.reshape(b.take(x, 1, tap, 3), 6, 1, 6, 6) for tap in range(2)]
    parts = [b(ls.Convolution2d, planes[tap], FILTERS[:, tap : tap + 1]) for tap in range(2)]
    return b.rearrange(b(ls.Addition, *parts), (2, 3, 3, 4, 4), (0, 2, 1, 3, 4), (2, 3, 3, 4, 4))


def pooling_3d(b, x):
    planes = b.reshape(b(ls.Pooling2d("max", (3, 3)), x), 2, 1, 4, 16)
    return b.reshape(b(ls.Pooling2d("max", (2, 1)), planes), 2, 3, 4, 4)


def instance_normalisation(b, x):
    centred = b(ls.Subtraction, x, b(ls.Reduce("mean", (2, 3)), x))
    return b(ls.Division, centred, b.function("sqrt", b(ls.Reduce("mean", (2, 3)), b.square(centred))))


def local_response(b, x):
    pooling = ls.Pooling2d("average", (3, 1), count_padding=True, pads=((1, 1), (0, 0)))
    means = b.reshape(b(pooling, b.reshape(b.square(x), 2, 1, 4, 36)), *x.shape)
    return b(ls.Multiplication, x, b(ls.Power, b(ls.Addition, means, 1.0), -0.75))


def local_response_in_numpy():
    squares = np.pad(X**2, [(0, 0), (1, 1), (0, 0), (0, 0)])
    return X / (1 + sliding_window_view(squares, 3, 1).mean(-1)) ** 0.75


def log_softmax(b, x):
    shifted = b(ls.Subtraction, x, b(ls.Reduce("max", (1,)), x))
    return b(ls.Subtraction, shifted, b.function("log", b(ls.Reduce("sum", (1,)), b.function("exp", shifted))))


def lstm(b, x):
    """Eight steps of a batch of six, with three cells."""
    body, state = Builder(), b.constant(np.zeros((6, 3), np.float32))
    body.input("turn", (), np.int64)
    hidden, cell, row = body.input("hidden", (6, 3)), body.input("cell", (6, 3)), body.input("row", (6, 6))
    gates = body(ls.FullyConnected, body(ls.Concat(1), row, hidden), MATRIX)
    functions = ["sigmoid", "sigmoid", "sigmoid", "tanh"]
    admit, keep, show, news = (body.function(f, body.take(gates, 1, 3 * i, 3)) for i, f in enumerate(functions))
    cell = body(ls.Addition, body(ls.Multiplication, keep, cell), body(ls.Multiplication, admit, news))
    hidden = body(ls.Multiplication, show, body.function("tanh", cell))
    graph = body.build({"going": body.constant(True), "hidden": hidden, "cell": cell})
    loop = ls.Loop.around(graph, [state.info, state.info], sliced=1, turns=8)
    return b.add_multiple(loop, b.constant(8), b.constant(True), state, state, b.reshape(x, 8, 6, 6))[-2]


def lstm_in_numpy():
    hidden = cell = np.zeros((6, 3), np.float32)
    for row in X.reshape(8, 6, 6):
        gates = np.split(np.hstack([row, hidden]) @ MATRIX.T, 4, axis=1)
        admit, keep, show = (1 / (1 + np.exp(-gate)) for gate in gates[:3])
        cell = keep * cell + admit * np.tanh(gates[3])
        hidden = show * np.tanh(cell)
    return hidden


def scattered():
    result = X.copy()
    result[tuple(PLACES.T)] += X[0, :2]
    return result


BLOCKS = [X[:, :, row::2, column::2] for row in range(2) for column in range(2)]
LAYERS = {
    "activation": (lambda b, x: b.function("softplus", x), np.log1p(np.exp(X))),
    "unary": (lambda b, x: b(ls.Power, b.function("abs", x), -0.5), 1 / np.sqrt(abs(X))),
    "binary": (lambda b, x: b.square(b(ls.Subtraction, x, CHANNELS)), (X - CHANNELS) ** 2),
    "comparison": (lambda b, x: b.signs(x)[1], X < CHANNELS),
    "logical_and": (lambda b, x: b(ls.Select, *b.signs(x), False), (X > 0) & (X < CHANNELS)),
    "logical_or": (
        lambda b, x: b(ls.Select, b(ls.Comparison("less"), x, -1.0), True, b.signs(x)[0]),
        abs(X + 0.5) > 0.5,
    ),
    "logical_not": (lambda b, x: b(ls.Comparison("equal"), b.signs(x)[0], False), X <= 0),
    "arg_min": (lambda b, x: b(ls.ArgReduce("min", 1), x), X.argmin(1, keepdims=True)),
    "arg_max": (lambda b, x: b(ls.ArgReduce("max", 3), x), X.argmax(3, keepdims=True)),
    "batch_mat_mul": (lambda b, x: b(ls.BatchMatMul, x, x), X @ X),
    "fully_connected": (lambda b, x: b(ls.FullyConnected, x, MATRIX[:, :6]), X @ MATRIX[:, :6].T),
    "convolution": (
        lambda b, x: b(ls.Convolution2d, x, FILTERS),
        np.einsum("nchwij,fcij->nfhw", windows(X, 3, 3), FILTERS),
    ),
    "depthwise": (
        lambda b, x: b(ls.Convolution2d(groups=4), x, FILTERS[0, :, None]),
        np.einsum("nchwij,cij->nchw", windows(X, 3, 3), FILTERS[0]),
    ),
    "convolution_3d": (convolution_3d, np.einsum("ndhwkij,fkij->nfdhw", windows(X, 2, 3, 3), FILTERS[:, :2])),
    "pooling_3d": (pooling_3d, windows(X, 2, 3, 3).max((4, 5, 6))),
    "batch_normalisation": (
        lambda b, x: b(ls.Addition, b(ls.Multiplication, x, CHANNELS), CHANNELS),
        (X + 1) * CHANNELS,
    ),
    "instance_normalisation": (
        instance_normalisation,
        (X - X.mean((2, 3), keepdims=True)) / X.std((2, 3), keepdims=True),
    ),
    "l2_normalisation": (
        lambda b, x: b(ls.Division, x, b.function("sqrt", b(ls.Reduce("sum", (1,)), b.square(x)))),
        X / np.linalg.norm(X, axis=1, keepdims=True),
    ),
    "local_response": (local_response, local_response_in_numpy()),
    "softmax": (lambda b, x: b(ls.Softmax(1), x), np.exp(X) / np.exp(X).sum(1, keepdims=True)),
    "log_softmax": (log_softmax, X - np.logaddexp.reduce(X, 1, keepdims=True)),
    "prelu": (lambda b, x: b(ls.ParametricRelu, x, CHANNELS), np.where(X < 0, X * CHANNELS, X)),
    "reduce": (lambda b, x: b(ls.Reduce("product", (0, 2)), x), X.prod((0, 2), keepdims=True)),
    "resize": (lambda b, x: b(ls.Resize((2, 4, 12, 6)), x), X.repeat(2, 2)),
    "pad": (lambda b, x: b(ls.Pad([(1, 1)] * 4, "reflect"), x), np.pad(X, 1, "reflect")),
    "slice_and_split": (lambda b, x: b.take(x, 1, 1, 2), X[:, 1:3]),
    "strided_slice": (lambda b, x: b.take(x, 3, 1, 3, 2), X[..., 1::2]),
    "reverse": (lambda b, x: b.take(x, 2, 5, 6, -1), np.flip(X, 2)),
    "concat": (lambda b, x: b(ls.Concat(1), x, b.square(x)), np.hstack([X, X * X])),
    "stack": (
        lambda b, x: b(ls.Concat(1), *(b.reshape(each, 2, 1, 4, 6, 6) for each in (x, b.square(x)))),
        np.stack([X, X * X], 1),
    ),
    "tile": (
        lambda b, x: b.reshape(b(ls.Broadcast((2, 3, 4, 6, 2, 6)), b.reshape(x, 2, 1, 4, 6, 1, 6)), 2, 12, 6, 12),
        np.tile(X, (1, 3, 1, 2)),
    ),
    "transpose": (lambda b, x: b(ls.Transpose((3, 0, 2, 1)), x), X.transpose(3, 0, 2, 1)),
    "gather": (lambda b, x: b(ls.Gather(1), x, PLACES), X[:, PLACES]),
    "gather_nd": (lambda b, x: b(ls.GatherND, x, PLACES), X[tuple(PLACES.T)]),
    "scatter_nd": (lambda b, x: b(ls.ScatterND("sum"), x, PLACES, X[0, :2]), scattered()),
    "cast": (lambda b, x: b(ls.Cast(np.int32), x), X.astype(np.int32)),
    "fill": (
        lambda b, x: b(ls.Broadcast((3, 1, 1, 5)), b(ls.Reduce("max", (0, 1, 2, 3)), x)),
        np.full((3, 1, 1, 5), X.max()),
    ),
    "broadcast": (lambda b, x: b(ls.Broadcast((2, *X.shape)), x), np.stack([X, X])),
    "channel_shuffle": (lambda b, x: b.rearrange(x, (2, 2, 2, 36), (0, 2, 1, 3), X.shape), X[:, [0, 2, 1, 3]]),
    "space_to_depth": (
        lambda b, x: b.rearrange(x, (2, 4, 3, 2, 3, 2), (0, 3, 5, 1, 2, 4), (2, 16, 3, 3)),
        np.concatenate(BLOCKS, 1),
    ),
    "space_to_batch": (
        lambda b, x: b.rearrange(x, (2, 4, 3, 2, 3, 2), (3, 5, 0, 1, 2, 4), (8, 4, 3, 3)),
        np.concatenate(BLOCKS, 0),
    ),
    "batch_to_space": (
        lambda b, x: b.rearrange(x, (2, 4, 6, 6), (1, 2, 3, 0), (1, 4, 6, 12)),
        np.stack(X, -1).reshape(1, 4, 6, 12),
    ),
    "quantise": (lambda b, x: b(ls.Quantize(np.int8, STEPS), x), (np.rint(X * 8) + 3).astype(np.int8)),
    "dequantise": (lambda b, x: b(ls.Dequantize, b(ls.Quantize(np.int8, STEPS), x)), np.rint(X * 8) / 8),
    "lstm": (lstm, lstm_in_numpy()),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer(backend, name):
    (build, wanted), builder = LAYERS[name], Builder()
    graph = builder.build({"y": build(builder, builder.input("x", X.shape))})
    assert_matches(Session(graph, [backend]).run({"x": X})["y"], wanted)
