"""Seeded random graphs and inputs, and the comparison of a backend's answers with an oracle's."""

import math
import random
import zlib

import numpy as np

import definitions
from ferrule import GraphBuilder, Quantisation, Session, layers
from ferrule.graph import Sizes, dims
from ferrule.graph.layers import Activation

LAYOUTS = ["NCHW", "NHWC"]
FLOATS = ["float32", "float16"]
QUANTISED = ["uint8", "int8", "int16"]
DTYPES = FLOATS + QUANTISED
CHANNELS = [1, 3, 17, 37, 70]
CLAMPS = [Activation("relu"), Activation("clip", 0, 6), Activation("clip", -0.75, 0.5)]
ACTIVATIONS = [
    *CLAMPS,
    Activation("leaky_relu", 0.1),
    Activation("hard_sigmoid", 0.2, 0.5),
    *map(Activation, ["sigmoid", "tanh", "hard_swish", "swish"]),
]
TOLERANCES = {"float32": 1e-4, "float16": 3e-3, "float64": 1e-9}


def assert_matches(got, wanted, tolerance=None, steps=0, scale=None):
    """Integers may differ by `steps`. Floats may differ by `tolerance` times their own size plus a typical size."""
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    if wanted.dtype.kind != "f":
        if steps:
            np.testing.assert_allclose(got.astype(np.int64), wanted.astype(np.int64), rtol=0, atol=steps)
        else:
            np.testing.assert_array_equal(got, wanted)
        return
    tolerance = TOLERANCES[wanted.dtype.name] if tolerance is None else tolerance
    got, wanted = got.astype(np.float64), wanted.astype(np.float64)
    if scale is None:
        finite = np.abs(wanted[np.isfinite(wanted)])
        scale = max(finite.mean() if finite.size else 0, 0.1)
    np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance * scale)


def assert_all_match(got, wanted, **limits):
    assert list(got) == list(wanted)
    for name in wanted:
        assert_matches(got[name], wanted[name], **limits)


def oracle(backend, graph):
    """What `backend` is compared with: the reference, which itself is compared with the layers' definitions."""
    if backend == "reference":
        return lambda feeds: definitions.run(graph, feeds)
    return Session(graph, backends=["reference"]).run


class Case(GraphBuilder):
    """A builder of random graphs, which also makes their inputs. Any values with a stable repr serve as the seed."""

    def __init__(self, *seed):
        super().__init__()
        number = zlib.crc32(repr(seed).encode())
        self.random, self._numpy = random.Random(number), np.random.default_rng(number)
        self._sizes = {}
        self._given = {}

    def pick(self, *choices):
        return self.random.choice(choices)

    def between(self, low, high):
        return self.random.randint(low, high)

    def pair(self, low, high):
        return self.between(low, high), self.between(low, high)

    def open_size(self, first, second):
        """A symbolic size, with its values in the first and the second run."""
        size = dims.named(f"size{len(self._sizes)}")
        self._sizes[dims.as_symbol(size)] = first, second
        return size

    def size(self, low, high):
        """A size in that range, which one time in three is symbolic."""
        return self.open_size(*self.pair(low, high)) if self.between(0, 2) == 0 else self.between(low, high)

    def image(self, layout, channels, smallest=(1, 1), spread=10):
        """The shape of a batch of images."""
        height, width = (self.size(least, least + spread) for least in smallest)
        return layers.OnImages(layout=layout).in_layout(self.size(1, 2), height, width, channels)

    def values(self, shape, dtype, deviation=1.0):
        """Normal floats, or integers from their whole range of which a tenth are its ends."""
        if np.dtype(dtype).kind == "f":
            return np.asarray(self._numpy.normal(0, deviation, shape), dtype)
        ends = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
        uniform = self._numpy.integers(*ends, shape, dtype, endpoint=True)
        return np.where(self._numpy.random(shape) < 0.1, self._numpy.choice(ends, shape), uniform)

    def quantisation(self, dtype, span=4.0, channels=None):
        """A quantisation whose range is about `span` wide, or None for floats. Scales of 2 ** n make many ties."""
        if np.dtype(dtype).kind == "f":
            return None
        limits = np.iinfo(dtype)
        steps, middle = limits.max - limits.min + 1, (limits.max + limits.min + 1) // 2
        scales = [span / steps * self.pick(1, 0.5, self.random.uniform(0.5, 1.5)) for _ in range(channels or 1)]
        near = [middle, middle, middle - 7, middle + steps // 9]
        return Quantisation(scales, [self.pick(*near, *near, limits.min, limits.max) for _ in scales], axis=0)

    def variable(self, shape, dtype="float32", quantisation=None):
        """An input that gets random values. Integers are plain unless they are given a quantisation."""
        return self.input(f"x{len(self.inputs)}", shape, dtype, quantisation)

    def data(self, shape, dtype="float32"):
        """An input that gets random values. Integers are quantised."""
        return self.variable(shape, dtype, self.quantisation(dtype))

    def given(self, array, quantisation=None):
        """An input that gets these values."""
        tensor = self.variable(array.shape, array.dtype, quantisation)
        self._given[tensor] = array
        return tensor

    def weighted(self, kind, x, shape, constant=True, **parameters):
        """Add a layer of that kind, with random weights of `shape` and perhaps a bias and an activation."""
        make, deviation = self.constant if constant else self.given, math.prod(shape[1:]) ** -0.5
        if x.info.quantisation:
            dtype = self.pick(x.dtype, np.int8)
            scales = self.quantisation(dtype, 4 * deviation, self.pick(None, shape[0]))
            unit = x.info.quantisation.scale * np.mean(scales.scale)
            bias = self.values(shape[:1], "float64", min(0.5 / unit, 2**28)).astype(np.int32)
            defaults = {"quantisation": self.quantisation(x.dtype, 8), "activation": self.pick(None, None, *CLAMPS)}
        else:
            dtype, scales, bias = x.dtype, None, self.values(shape[:1], x.dtype)
            defaults = {"activation": self.pick(None, self.pick(*ACTIVATIONS))}
        weights = make(self.values(shape, dtype, deviation), scales)
        return self.add(kind(**defaults | parameters), x, weights, *[make(bias)] * self.pick(0, 1, 1))

    def convolve(self, x, filters, kernel, kind=layers.Convolution2d, layout="NCHW", groups=1, **parameters):
        images = layers.OnImages(layout=layout)
        shape = images.in_layout(filters, *kernel, images.nhwc(x.shape)[3] // groups)
        return self.weighted(kind, x, shape, layout=layout, groups=groups, **parameters)

    def graph(self, *outputs):
        return self.build({f"y{index}": tensor for index, tensor in enumerate(outputs)})

    def feeds(self, run=0):
        sizes = Sizes({symbol: values[run] for symbol, values in self._sizes.items()})
        return {
            name: self._given[tensor] if tensor in self._given else self.values(sizes.shape(tensor.shape), tensor.dtype)
            for name, tensor in self.inputs.items()
        }

    def runs(self):
        """Inputs for one run or, with symbolic sizes, for a second at other sizes and a third at the first again."""
        return [self.feeds(run) for run in ((0, 1, 0) if self._sizes else (0,))]

    def check(self, backend, *outputs, threads=2, **limits):
        """Run on that backend alone, and compare with its oracle."""
        graph = self.graph(*outputs)
        session, expected = Session(graph, backends=[backend], threads=threads), oracle(backend, graph)
        for feeds in self.runs():
            assert_all_match(session.run(feeds), expected(feeds), **limits)
