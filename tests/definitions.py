"""Layers written from their definitions, a pixel at a time and in float64: the oracle for the reference backend.

Nothing here shares code with the reference backend, the passes or the runtime.
"""

import itertools
import math
import operator
from functools import singledispatch

import numpy as np

from ferrule import layers
from ferrule.graph import Sizes, dims


def run(graph, feeds):
    values = {tensor: np.asarray(feeds[name]) for name, tensor in graph.inputs.items()}
    pairs = [pair for tensor, array in values.items() for pair in zip(tensor.shape, array.shape, strict=True)]
    sizes = Sizes({dims.as_symbol(size): value for size, value in pairs if dims.as_symbol(size)})
    with np.errstate(all="ignore"):
        for layer in graph.layers:
            values[layer.output] = _evaluate(layer, [values.get(t, t.value) for t in layer.inputs], sizes)
    return {name: values.get(tensor, tensor.value) for name, tensor in graph.outputs.items()}


def _evaluate(layer, arrays, sizes):
    descriptor, output = layer.descriptor.resolve(sizes), layer.output.info
    arrays = [array.astype(np.float64) if array.dtype.kind == "f" else array for array in arrays]
    if isinstance(descriptor, layers.Requantising) and output.quantisation:
        result = _quantised(descriptor, arrays, [tensor.info for tensor in layer.inputs], output)
    elif isinstance(descriptor, layers.Dequantize):
        info = layer.inputs[0].info
        scales, points = info.quantisation.arrays(info.rank)
        result = (arrays[0].astype(np.int64) - points).astype(np.float32) * scales
    else:
        result = _activate(getattr(descriptor, "activation", None), compute(descriptor, *arrays))
    return np.asarray(result).astype(output.dtype)


def _centred(array, info):
    points = np.array(info.quantisation.zero_point if info.quantisation else 0)
    return array.astype(np.int64) - points.reshape(points.shape + (1,) * (array.ndim - 1) * points.ndim)


def _quantised(layer, arrays, infos, output):
    """Exact sums, one float32 multiply, round half to even, add the zero point, saturate."""
    scale, zero = output.quantisation.scale, output.quantisation.zero_point
    centred = list(map(_centred, arrays, infos))
    unit = math.prod(np.array(info.quantisation.scale) for info in infos[:2])
    if isinstance(layer, layers.Pooling2d):
        sums, counts = _pool(layer, *centred)
        unit = unit / counts
    else:
        sums = compute(layer, *centred)
    if isinstance(layer, layers.Convolution) and layer.layout == "NCHW":
        unit = np.reshape(unit, (-1, 1, 1))
    steps = np.rint(np.asarray(sums, np.float32) * np.asarray(unit / scale, np.float32)).astype(np.float64)
    if activation := getattr(layer, "activation", None):
        steps = np.clip(steps, *np.rint(np.float32(activation.bounds) / np.float32(scale)))
    return _saturate(steps + zero, output.dtype)


def _saturate(values, dtype):
    return np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max)


_FUNCTIONS = {
    "relu": lambda x, a, b: np.where(x < 0, 0, x),
    "clip": lambda x, a, b: np.where(x < a, a, np.where(x > b, b, x)),
    "leaky_relu": lambda x, a, b: np.where(x >= 0, x, a * x),
    "sigmoid": lambda x, a, b: (1 + np.tanh(x / 2)) / 2,
    "tanh": lambda x, a, b: 1 - 2 / (np.exp(2 * x) + 1),
    "hard_sigmoid": lambda x, a, b: np.maximum(0, np.minimum(1, a * x + b)),
    "hard_swish": lambda x, a, b: x * np.maximum(0, np.minimum(6, x + 3)) / 6,
    "gelu": lambda x, a, b: x * (1 + np.vectorize(math.erf, [x.dtype])(x / math.sqrt(2))) / 2,
    "swish": lambda x, a, b: x / (1 + np.exp(-x)),
    "abs": lambda x, a, b: np.where(x < 0, -x, x),
    "neg": lambda x, a, b: 0 - x,
    "sqrt": lambda x, a, b: np.exp(np.log(x) / 2),
    "exp": lambda x, a, b: math.e**x,
    "erf": lambda x, a, b: 1 - np.vectorize(math.erfc, [float])(x),
    "elu": lambda x, a, b: np.where(x >= 0, x, a * (math.e**x - 1)),
    "softplus": lambda x, a, b: np.log(1 + math.e**x),
    "log": lambda x, a, b: np.log2(x) * math.log(2),
    "floor": lambda x, a, b: x // 1,
    "ceil": lambda x, a, b: -(-x // 1),
    "round": lambda x, a, b: np.vectorize(round, [float])(x),
    "sin": lambda x, a, b: np.exp(1j * x).imag,
    "cos": lambda x, a, b: np.exp(1j * x).real,
}
_OPERATIONS = {
    "Multiplication": operator.mul,
    "Addition": operator.add,
    "Subtraction": operator.sub,
    "Division": lambda a, b: a / b if a.dtype.kind == "f" else a // b + ((a % b != 0) & ((a < 0) != (b < 0))),
    "Power": operator.pow,
    "ParametricRelu": lambda a, b: a * np.where(a < 0, b, np.ones_like(b)),
    "Maximum": lambda a, b: np.where((a > b) | (a != a), a, b),
    "Minimum": lambda a, b: np.where((a < b) | (a != a), a, b),
}
_RELATIONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}


def _activate(activation, x):
    return _FUNCTIONS[activation.function](x, activation.alpha, activation.beta) if activation else x


def _channels_last(layer, x):
    return np.moveaxis(x, 1, 3) if layer.layout == "NCHW" else x


def _in_layout(layer, x):
    return np.moveaxis(x, 3, 1) if layer.layout == "NCHW" else x


def _reach(layer, axis, position, kernel):
    """The pixels, padding included, that the taps of the window at `position` lie on."""
    return [position * layer.strides[axis] + tap * layer.dilations[axis] - layer.pads[axis][0] for tap in range(kernel)]


def _taps_inside(layer, position, kernel, size):
    """(tap row, tap column, pixel row, pixel column) for each tap that lies on an image of `size`."""
    rows, columns = (enumerate(_reach(layer, axis, position[axis], kernel[axis])) for axis in (0, 1))
    pairs = itertools.product(rows, columns)
    return [(i, j, y, x) for (i, y), (j, x) in pairs if 0 <= y < size[0] and 0 <= x < size[1]]


def _window_count(layer, axis, size, kernel):
    """Windows start one stride apart for as long as they fit. Rounding up adds one if pixels are left over."""
    end, count = size + layer.pads[axis][1], 0
    while _reach(layer, axis, count, kernel)[-1] < end:
        count += 1
    left_over = _reach(layer, axis, count - 1, kernel)[-1] < end - 1
    rounds_up = getattr(layer, "rounding", None) == "ceiling"
    count += rounds_up and left_over
    return count - (rounds_up and _reach(layer, axis, count - 1, kernel)[0] >= size)


def _mix(pixel, tap, groups):
    """[batch, in] values through one tap's [out, in / groups] weights."""
    filters, depth = tap.shape
    parts = pixel.reshape(len(pixel), groups, 1, depth) * tap.reshape(groups, filters // groups, depth)
    return parts.sum(axis=3).reshape(len(pixel), filters)


@singledispatch
def compute(layer, *arrays):
    raise NotImplementedError(layer.kind)


@compute.register
def _(layer: layers.Convolution2d, x, weights, bias=0):
    x, weights = _channels_last(layer, x), _channels_last(layer, weights)
    size = [_window_count(layer, axis, x.shape[axis + 1], weights.shape[axis + 1]) for axis in (0, 1)]
    y = np.zeros((len(x), *size, len(weights)), x.dtype)
    for position in np.ndindex(*size):
        for i, j, row, column in _taps_inside(layer, position, weights.shape[1:3], x.shape[1:3]):
            y[:, *position] += _mix(x[:, row, column], weights[:, i, j], layer.groups)
    return _in_layout(layer, y + bias)


@compute.register
def _(layer: layers.TransposeConvolution2d, x, weights, bias=0):
    x, weights = _channels_last(layer, x), _channels_last(layer, weights)
    last = [_reach(layer, axis, x.shape[axis + 1] - 1, weights.shape[axis + 1])[-1] for axis in (0, 1)]
    size = layer.output_shape or [last[axis] + 1 + layer.output_padding[axis] - layer.pads[axis][1] for axis in (0, 1)]
    y = np.zeros((len(x), *size, len(weights)), x.dtype)
    for position in np.ndindex(x.shape[1:3]):
        for i, j, row, column in _taps_inside(layer, position, weights.shape[1:3], size):
            y[:, row, column] += _mix(x[:, *position], weights[:, i, j], layer.groups)
    return _in_layout(layer, y + bias)


def _pool(layer, x):
    """Each window's value before it is divided, and what to divide it by."""
    x = _channels_last(layer, x)
    image, kernel = x.shape[1:3], layer.kernel or x.shape[1:3]
    size = [_window_count(layer, axis, image[axis], kernel[axis]) for axis in (0, 1)]
    totals, counts = np.zeros((len(x), *size, x.shape[3])), np.ones((1, *size, 1))
    for position in np.ndindex(*size):
        pixels = np.array([x[:, row, column] for _, _, row, column in _taps_inside(layer, position, kernel, image)])
        padded = [
            sum(p < image[a] + layer.pads[a][1] for p in _reach(layer, a, position[a], kernel[a])) for a in (0, 1)
        ]
        count = math.prod(padded) if layer.count_padding else len(pixels)
        totals[:, *position], counts[:, *position] = {
            "max": (pixels.max(axis=0), 1),
            "average": (pixels.sum(axis=0), count),
            "l2": (np.sqrt((pixels.astype(np.float64) ** 2).sum(axis=0)), math.sqrt(count)),
        }[layer.mode]
    return _in_layout(layer, totals), _in_layout(layer, counts)


@compute.register
def _(layer: layers.Pooling2d, x):
    return np.divide(*_pool(layer, x))


@compute.register
def _(layer: layers.DepthToSpace, x):
    x, block = _channels_last(layer, x), layer.block_size
    channels = x.shape[3] // block**2
    y = np.empty((len(x), x.shape[1] * block, x.shape[2] * block, channels), x.dtype)
    for i, j, c in np.ndindex(block, block, channels):
        source = (i * block + j) * channels + c if layer.mode == "DCR" else (c * block + i) * block + j
        y[:, i::block, j::block, c] = x[..., source]
    return _in_layout(layer, y)


@compute.register
def _(layer: layers.FullyConnected, x, weights, bias=0):
    return (x[..., None, :] * weights).sum(axis=-1) + bias


@compute.register
def _(layer: layers.BatchMatMul, a, b):
    return (a[..., None] * b[..., None, :, :]).sum(axis=-2)


@compute.register
def _(layer: layers.Activation, x):
    return _activate(layer, x)


@compute.register
def _(layer: layers.Arithmetic, a, b):
    return _OPERATIONS[layer.kind](a, b)


@compute.register
def _(layer: layers.Comparison, a, b):
    return _RELATIONS[layer.relation](a, b)


@compute.register
def _(layer: layers.Select, condition, a, b):
    return np.choose(condition, [b, a])


@compute.register
def _(layer: layers.Cast | layers.Reinterpret, x):
    return x


@compute.register
def _(layer: layers.Quantize, x):
    scales, points = layer.quantisation.arrays(x.ndim)
    return _saturate(np.round(x.astype(np.float32) / scales).astype(np.float64) + points, layer.dtype)


@compute.register
def _(layer: layers.Reduce, x):
    return getattr(np, layer.reduction.replace("product", "prod"))(x, axis=layer.axes, keepdims=True)


@compute.register
def _(layer: layers.Softmax, x):
    shifted = x - x.max(layer.axis, keepdims=True, initial=-np.inf)
    return np.exp(shifted - np.logaddexp.reduce(shifted, layer.axis, keepdims=True))


def _source_position(layer, index, source, target):
    if layer.coordinates == "align_corners":
        return index * (source - 1) / max(target - 1, 1)
    return index * source / target if layer.coordinates == "asymmetric" else (index + 0.5) * source / target - 0.5


@compute.register
def _(layer: layers.Resize, x):
    rounded = {"floor": math.floor, "round_prefer_floor": lambda place: math.ceil(place - 0.5)}[layer.nearest]
    for axis, (source, target) in enumerate(zip(x.shape, layer.shape, strict=True)):
        if source != target:
            places = np.clip([_source_position(layer, i, source, target) for i in range(target)], 0, source - 1)
            places = places if layer.interpolation == "linear" else np.array(list(map(rounded, places)))
            weights = np.maximum(0, 1 - abs(places[:, None] - np.arange(source))).astype(x.dtype)
            x = np.moveaxis(np.tensordot(weights, x, (1, axis)), 0, axis)
    return x


def _gathered(shape, element):
    return np.array([element(index) for index in np.ndindex(*shape)]).reshape(shape)


@compute.register
def _(layer: layers.Reshape, x):
    return np.array(list(x.flat)).reshape(layer.shape)


@compute.register
def _(layer: layers.Transpose, x):
    return np.einsum(x, range(x.ndim), layer.order)


@compute.register
def _(layer: layers.Concat, *parts):
    return np.moveaxis(np.array([row for part in parts for row in np.moveaxis(part, layer.axis, 0)]), 0, layer.axis)


@compute.register
def _(layer: layers.Slice, x):
    return _gathered(layer.shape, lambda index: x[*np.add(layer.starts, np.multiply(index, layer.steps))])


@compute.register
def _(layer: layers.Broadcast, x):
    return x * np.ones(layer.shape, x.dtype)


@compute.register
def _(layer: layers.Gather, x, indices):
    return x[(slice(None),) * layer.axis + (indices,)]


@compute.register
def _(layer: layers.Iota):
    return list(range(layer.count))


@compute.register
def _(layer: layers.NonZero, x):
    return np.transpose([index for index in np.ndindex(x.shape) if x[index]]).reshape(x.ndim, layer.count)


@compute.register
def _(layer: layers.GatherND, x, indices):
    rows = [x[*place] for place in indices.reshape(-1, indices.shape[-1])]
    return np.reshape(rows, indices.shape[:-1] + x.shape[indices.shape[-1] :])


@compute.register
def _(layer: layers.ScatterND, x, indices, updates):
    kind = {"sum": "Addition", "product": "Multiplication", "max": "Maximum", "min": "Minimum"}.get(layer.combination)
    y = x.copy()
    for row in np.ndindex(indices.shape[:-1]):
        y[*indices[row]] = _OPERATIONS[kind](y[*indices[row]], updates[row]) if kind else updates[row]
    return y


def _ranking(line, descending):
    return sorted(range(len(line)), key=line.tolist().__getitem__, reverse=descending)


@compute.register
def _(layer: layers.ArgSort, x):
    return np.apply_along_axis(_ranking, layer.axis, x, layer.descending)


@compute.register
def _(layer: layers.ArgReduce, x):
    def extreme(line):
        best = max(line) if layer.reduction == "max" else min(line)
        return [[index for index, value in enumerate(line) if value == best][-1 if layer.last else 0]]

    return np.apply_along_axis(extreme, layer.axis, x)


@compute.register
def _(layer: layers.Cumulative, x):
    operation = operator.add if layer.reduction == "sum" else operator.mul
    return np.stack(list(itertools.accumulate(np.moveaxis(x, layer.axis, 0), operation)), layer.axis)


@compute.register
def _(layer: layers.Fourier, x):
    length = x.shape[-2]
    turns = np.outer(range(length), range(length)) / length * (1 if layer.inverse else -1)
    y = (x[..., 0] + 1j * x[..., 1]) @ np.exp(2j * math.pi * turns) / (length if layer.inverse else 1)
    return np.stack([y.real, y.imag], -1)


@compute.register
def _(layer: layers.Unary, x):
    def function(value):
        try:
            return getattr(math, layer.function)(value)
        except ValueError:
            at_a_pole = (layer.function, value) in (("log1p", -1), ("atanh", -1), ("atanh", 1))
            return value * math.inf if at_a_pole else math.nan

    return np.vectorize(function, [float])(x)


@compute.register
def _(layer: layers.Binary, a, b):
    if a.dtype.kind == "f":
        return np.vectorize(getattr(math, layer.function), [float])(a, b)
    name = {"bitwise_and": "and_", "bitwise_or": "or_", "bitwise_xor": "xor", "left_shift": "lshift"}
    unbounded = getattr(operator, name.get(layer.function, "rshift"))(a.astype(object), b.astype(object))
    return (unbounded % 2**64).astype(np.uint64)


def _overlap(a, b):
    """Intersection over union. Each box is a pair of sorted ranges."""
    shared = math.prod(max(0, min(p[1], q[1]) - max(p[0], q[0])) for p, q in zip(a, b, strict=True))
    return shared and shared / (sum(math.prod(high - low for low, high in box) for box in (a, b)) - shared)


@compute.register
def _(layer: layers.NonMaxSuppression, boxes, scores, overlap):
    y = np.full((*scores.shape[:2], layer.limit), -1)
    for image, kind in np.ndindex(scores.shape[:2]):
        ranges, picked = [(sorted(box[::2]), sorted(box[1::2])) for box in boxes[image]], []
        for index in _ranking(scores[image, kind], descending=True):
            if len(picked) < layer.limit and all(_overlap(ranges[index], ranges[p]) <= overlap for p in picked):
                picked.append(index)
        y[image, kind, : len(picked)] = picked
    return y


def _padding_source(mode, index, size):
    period = max(2 * size - 2, 1)
    reflected = min(index % period, -index % period)
    return {"edge": min(max(index, 0), size - 1), "wrap": index % size, "reflect": reflected, "constant": index}[mode]


@compute.register
def _(layer: layers.Pad, x, fill=None):
    def element(index):
        source = [_padding_source(layer.mode, i - p[0], n) for i, p, n in zip(index, layer.pads, x.shape, strict=True)]
        return x[*source] if all(0 <= i < n for i, n in zip(source, x.shape, strict=True)) else fill.item()

    return _gathered([size + sum(pair) for size, pair in zip(x.shape, layer.pads, strict=True)], element)
