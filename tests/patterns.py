"""Runs of layers as the importers write them."""

import numpy as np

from ferrule import layers

ADD, MULTIPLY, DIVIDE = layers.Addition(), layers.Multiplication(), layers.Division()


def number(case, value):
    return case.constant(np.float32(value))


def normalised(case, x, axes, centred=True, inverted=False):
    mean = layers.Reduce("mean", axes)
    if centred:
        x = case.add(layers.Subtraction(), x, case.add(mean, x))
    variance = case.add(ADD, case.add(mean, case.add(MULTIPLY, x, x)), number(case, 1e-3))
    spread = case.add(layers.Activation("sqrt"), variance)
    return case.add(MULTIPLY, x, case.add(DIVIDE, number(case, 1), spread)) if inverted else case.add(DIVIDE, x, spread)


def stored_anyhow(case, *shape):
    """A tensor that is the transpose of an input."""
    order = case.pick((0, 1, 2, 3), (0, 2, 1, 3), (0, 2, 1, 3), (0, 2, 3, 1), (0, 1, 3, 2), (3, 0, 1, 2))
    return case.add(layers.Transpose(order), case.data([shape[order.index(axis)] for axis in range(4)]))


def attention(case, sizes, mask):
    batch, heads, queries, keys, depth, width = sizes
    shared = case.pick(1, heads)
    left = case.add(MULTIPLY, stored_anyhow(case, batch, heads, queries, depth), number(case, 0.7))
    scores = case.add(layers.BatchMatMul(), left, stored_anyhow(case, batch, shared, depth, keys))
    scores = case.add(DIVIDE, scores, number(case, depth**0.5))
    weights = case.add(layers.Softmax(3), case.add(ADD, scores, mask) if mask else scores)
    result = case.add(layers.BatchMatMul(), weights, stored_anyhow(case, batch, shared, keys, width))
    return case.add(layers.Transpose(case.pick((0, 2, 1, 3), (2, 0, 1, 3), (0, 1, 3, 2))), result)


def convolved_sequence(case, x, kernel, dilation=1):
    batch, channels, length = x.shape
    image, pad = case.add(layers.Reshape((batch, channels, 1, length)), x), dilation * (kernel // 2)
    y = case.convolve(image, channels, (1, kernel), pads=((0, 0), (pad, pad)), dilations=(1, dilation), activation=None)
    return case.add(layers.Reshape(x.shape), y)


def sequence_block(case, x):
    """Two 1-D convolutions on [batch, channels, length], with an activation between them and a residual."""
    y = case.add(layers.Activation("leaky_relu", 0.1), convolved_sequence(case, x, case.pick(3, 5, 7), case.pick(1, 3)))
    return case.add(ADD, convolved_sequence(case, y, case.pick(1, 3, 11)), x)
