"""Ordinary networks, small and with random weights, in the operators that exporters write them with."""

import numpy as np

from onnx_models import model, node


class Export:
    """Collects nodes. Each operator is a method, and inputs that are not names become initializers."""

    def __init__(self, case):
        self.case, self.nodes, self.constants = case, [], {}

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            names = [f"{operator}{len(self.nodes)}_{index}" for index in range(outputs)]
            self.nodes.append(node(operator, list(map(self._name, inputs)), names, **attributes))
            return names if outputs > 1 else names[0]

        return add

    def _name(self, value):
        if isinstance(value, str):
            return value
        name = f"constant{len(self.constants)}"
        self.constants[name] = value
        return name

    def random(self, *shape, deviation=0.3):
        return self.case.values(shape, "float32", deviation)

    def conv(self, x, channels, filters, kernel=3, stride=1, groups=1, padded=True):
        weights, pads = self.random(filters, channels // groups, kernel, kernel), [kernel // 2 * padded] * 4
        return self.Conv(x, weights, self.random(filters), strides=[stride] * 2, pads=pads, group=groups)

    def normalised(self, x, channels):
        return self.BatchNormalization(x, *(self.random(channels) for _ in range(3)), 1 + self.random(channels) ** 2)

    def size(self, x, axis):
        return self.Gather(self.Shape(x), axis)

    def sizes(self, *sizes):
        return self.Concat(*(self.Unsqueeze(size, [0]) for size in sizes), axis=0)

    def finish(self, outputs, inputs, shapes=None, opset=19):
        return model(self.nodes, inputs, outputs, self.constants, opset, shapes)


def u_net(e, x):
    """Its skip connection is padded by the difference of two sizes."""
    skip = e.Relu(e.normalised(e.conv(x, 3, 4), 4))
    low = e.Relu(e.conv(e.MaxPool(skip, kernel_shape=[2, 2], strides=[2, 2]), 4, 8))
    up = e.ConvTranspose(low, e.random(8, 4, 2, 2), e.random(4), strides=[2, 2])
    gaps = [e.Sub(e.size(skip, axis), e.size(up, axis)) for axis in (2, 3)]
    halves = [e.Div(gap, 2) for gap in gaps]
    padded = e.Pad(up, e.sizes(0, 0, *halves, 0, 0, *map(e.Sub, gaps, halves)))
    return [e.Sigmoid(e.conv(e.Concat(skip, padded, axis=1), 8, 1, 1))]


def fsrcnn(e, x):
    for channels, filters, kernel in [(3, 8, 5), (8, 4, 1), (4, 8, 3)]:
        x = e.PRelu(e.conv(x, channels, filters, kernel), e.random(filters, 1, 1))
    return [e.ConvTranspose(x, e.random(8, 1, 9, 9), e.random(1), strides=[3, 3], pads=[4] * 4, output_padding=[2, 2])]


def dcgan(e, x):
    x = e.Relu(e.normalised(e.ConvTranspose(e.GlobalMaxPool(x), e.random(3, 8, 4, 4)), 8))
    image = e.Tanh(e.ConvTranspose(x, e.random(8, 3, 4, 4), strides=[2, 2], pads=[1] * 4))
    return [image, e.LeakyRelu(e.conv(image, 3, 2, 4, stride=2), alpha=0.2)]


def yolo(e, x):
    def silu(y):
        return e.Mul(y, e.Sigmoid(y))

    a, b = e.Split(silu(e.conv(x, 3, 8, stride=2)), [4, 4], axis=1, outputs=2)
    pooled = e.MaxPool(e.Add(b, silu(e.conv(b, 4, 4))), kernel_shape=[5, 5], pads=[2] * 4)
    features = e.Concat(a, pooled, axis=1)
    larger = e.Resize(
        features, "", np.float32([1, 1, 2, 2]), nearest_mode="floor", coordinate_transformation_mode="asymmetric"
    )
    heads = [e.Reshape(e.conv(y, 8, 10, 1), e.sizes(e.size(y, 0), 10, -1)) for y in (features, larger)]
    boxes, scores = e.Split(e.Concat(*heads, axis=2), [8, 2], axis=1, outputs=2)
    bins = e.Softmax(e.Transpose(e.Reshape(boxes, [0, 4, 2, -1]), perm=[0, 2, 1, 3]), axis=1)
    return [e.Concat(e.Reshape(e.conv(bins, 2, 1, 1), [0, 4, -1]), e.Sigmoid(scores), axis=1)]


def shuffle_net(e, x):
    x = e.MaxPool(e.Relu(e.conv(x, 3, 8, padded=False)), kernel_shape=[3, 3], strides=[2, 2])
    half = e.Div(e.Add(e.Gather(e.Shape(x), [1]), [1]), [2])
    kept, changed = e.Slice(x, [0], half, [1]), e.Slice(x, half, e.Mul(half, [2]), [1])
    x = e.Concat(kept, e.conv(e.conv(changed, 4, 4, groups=4), 4, 4, 1), axis=1)
    batch, channels, height, width = (e.size(x, axis) for axis in range(4))
    groups = e.Transpose(e.Reshape(x, e.sizes(batch, 2, e.Div(channels, 2), height, width)), perm=[0, 2, 1, 3, 4])
    x = e.conv(e.Reshape(groups, e.sizes(batch, -1, height, width)), 8, 6, 1)
    return [e.Gemm(e.ReduceMean(x, [2, 3], keepdims=0), e.random(5, 6), e.random(5), transB=1)]


def squeeze_net(e, x):
    x = e.Relu(e.conv(e.MaxPool(e.conv(x, 3, 6), kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1), 6, 2, 1))
    x = e.Dropout(e.Concat(e.Relu(e.conv(x, 2, 4, 1)), e.Relu(e.conv(x, 2, 4)), axis=1))
    return [e.Softmax(e.Flatten(e.GlobalAveragePool(x)))]


def style_transfer(e, x):
    x = e.conv(e.Pad(x, [0, 0, 1, 1] * 2, mode="reflect"), 3, 8, padded=False)
    x = e.Relu(e.InstanceNormalization(x, e.random(8), e.random(8)))
    return [e.Clip(e.DepthToSpace(x, blocksize=2, mode="CRD"), np.float32(0), np.float32(0.5))]


def segmenter(e, x):
    """It resizes to the input's size, and gives each pixel's class."""
    scores = e.conv(e.Mish(e.LRN(e.conv(x, 3, 6, stride=2), size=3, alpha=0.5)), 6, 4, 1)
    size = e.Concat(e.Slice(e.Shape(scores), [0], [2]), e.Slice(e.Shape(x), [2], [4]), axis=0)
    scores = e.Resize(scores, "", "", size, mode="linear", coordinate_transformation_mode="pytorch_half_pixel")
    return [e.LogSoftmax(scores, axis=1), e.ArgMax(scores, axis=1, keepdims=0)]


def export(case, network):
    """The model, whose batch and image size are open, and inputs at two sizes."""
    e, runs = Export(case), [{"x": case.values(shape, "float32")} for shape in [(1, 3, 8, 10), (2, 3, 11, 7)]]
    return e.finish(network(e, "x"), runs[0], {"x": ["batch", 3, "height", "width"]}), runs


NETWORKS = [u_net, fsrcnn, dcgan, yolo, shuffle_net, squeeze_net, style_transfer, segmenter]
