"""Seeded random graphs, and their inputs."""

import math
import random
import zlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ferrule.graph import Array, Dim, Graph, GraphBuilder, Quantisation, Shape, Sizes, Tensor, dims, layers
from ferrule.graph.layers import Activation
from ferrule.graph.layers.image import Layout

Arrays: TypeAlias = dict[str, Array]

LAYOUTS: list[Layout] = ["NCHW", "NHWC"]
FLOATS = ["float32", "float16"]
QUANTISED = ["uint8", "int8", "int16"]
DTYPES = FLOATS + QUANTISED
INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]
NUMBERS = [*FLOATS, "float64", *INTEGERS]
EVERY_TYPE = [*NUMBERS, "bool"]
CHANNELS = [1, 3, 17, 37, 70]
SAME = ((1, 1), (1, 1))
CLAMPS = [Activation("relu"), Activation("clip", 0, 6), Activation("clip", -0.75, 0.5)]
ACTIVATIONS = [
    *CLAMPS,
    Activation("leaky_relu", 0.1),
    Activation("hard_sigmoid", 0.2, 0.5),
    *(Activation("sigmoid"), Activation("tanh"), Activation("hard_swish"), Activation("swish")),
]


class Case(GraphBuilder):
    """A builder of random graphs, which also makes their inputs. Any values with a stable repr serve as the seed."""

    def __init__(self, *seed: object) -> None:
        super().__init__()
        number = zlib.crc32(repr(seed).encode())
        self.random, self._numpy = random.Random(number), np.random.default_rng(number)
        self.limits: dict[str, Any] = {}
        self.threads = 2
        self._sizes: dict[Any, tuple[int, int]] = {}
        self._given: dict[Tensor, Array] = {}

    def allow(self, **limits: Any) -> None:
        """Set the `tolerance`, `steps` or `scale` with which `assert_matches` compares the results."""
        self.limits |= limits

    def pick(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def pair(self, low: int, high: int) -> tuple[int, int]:
        return self.between(low, high), self.between(low, high)

    def open_size(self, first: int, second: int) -> Dim:
        """A symbolic size, with its values in the first and the second run."""
        size = dims.named(f"size{len(self._sizes)}")
        self._sizes[dims.as_symbol(size)] = first, second
        return size

    def size(self, low: int, high: int) -> Dim:
        """A size in that range, which one time in three is symbolic."""
        return self.open_size(*self.pair(low, high)) if self.between(0, 2) == 0 else self.between(low, high)

    def image(self, layout: Layout, channels: int, smallest: Sequence[int] = (1, 1), spread: int = 10) -> Shape:
        """The shape of a batch of images."""
        height, width = (self.size(least, least + spread) for least in smallest)
        return layers.OnImages(layout=layout).in_layout(self.size(1, 2), height, width, channels)

    def values(self, shape: Any, dtype: DTypeLike, deviation: float = 1.0) -> Array:
        """Normal floats, fair booleans, or integers from their whole range of which a tenth are its ends."""
        element: Any = np.dtype(dtype)
        if element.kind == "f":
            return np.asarray(self._numpy.normal(0, deviation, shape), element)
        if element.kind == "b":
            return np.asarray(self._numpy.random(shape) < 0.5)
        ends = np.array([np.iinfo(element).min, np.iinfo(element).max], element)
        uniform = self._numpy.integers(ends[0], ends[1], shape, element, endpoint=True)
        return np.asarray(np.where(self._numpy.random(shape) < 0.1, self._numpy.choice(ends, shape), uniform))

    def quantisation(self, dtype: Any, span: float = 4.0, channels: int | None = None) -> Quantisation | None:
        """A quantisation whose range is about `span` wide, or None for floats. Scales of 2 ** n make many ties."""
        if np.dtype(dtype).kind == "f":
            return None
        limits = np.iinfo(dtype)
        steps, middle = limits.max - limits.min + 1, (limits.max + limits.min + 1) // 2
        scales = [span / steps * self.pick(1, 0.5, self.random.uniform(0.5, 1.5)) for _ in range(channels or 1)]
        near = [middle, middle, middle - 7, middle + steps // 9]
        return Quantisation(scales, [self.pick(*near, *near, limits.min, limits.max) for _ in scales], axis=0)

    def variable(
        self, shape: Sequence[Dim], dtype: DTypeLike = "float32", quantisation: Quantisation | None = None
    ) -> Tensor:
        """An input that gets random values. Integers are plain unless they are given a quantisation."""
        return self.input(f"x{len(self.inputs)}", shape, dtype, quantisation)

    def data(self, shape: Sequence[Dim], dtype: DTypeLike = "float32") -> Tensor:
        """An input that gets random values. Integers are quantised."""
        return self.variable(shape, dtype, self.quantisation(dtype))

    def given(self, array: Array, quantisation: Quantisation | None = None) -> Tensor:
        """An input that gets these values."""
        tensor = self.variable(array.shape, array.dtype, quantisation)
        self._given[tensor] = array
        return tensor

    def whole_numbers(self, shape: tuple[int, ...], dtype: DTypeLike, low: int, high: int) -> Tensor:
        """An input that gets whole numbers from `low` to `high`."""
        return self.given(np.asarray(self._numpy.integers(low, high, shape, endpoint=True)).astype(dtype))

    def weighted(
        self, kind: type[layers.Weighted], x: Tensor, shape: Any, constant: bool = True, **parameters: Any
    ) -> Tensor:
        """Add a layer of that kind, with random weights of `shape` and perhaps a bias and an activation."""
        make, deviation = self.constant if constant else self.given, math.prod(shape[1:]) ** -0.5
        if x.info.quantisation:
            dtype = self.pick(x.dtype, np.int8)
            scales = self.quantisation(dtype, 4 * deviation, self.pick(None, shape[0]))
            assert scales
            unit = float(np.mean(x.info.quantisation.scale) * np.mean(scales.scale))
            bias = self.values(shape[:1], "float64", min(0.5 / unit, 2**28)).astype(np.int32)
            defaults = {"quantisation": self.quantisation(x.dtype, 8), "activation": self.pick(None, None, *CLAMPS)}
        else:
            dtype, scales, bias = x.dtype, None, self.values(shape[:1], x.dtype)
            defaults = {"activation": self.pick(None, self.pick(*ACTIVATIONS))}
        weights = make(self.values(shape, dtype, deviation), scales)
        return self.add(kind(**defaults | parameters), x, weights, *[make(bias)] * self.pick(0, 1, 1))

    def convolve(
        self,
        x: Tensor,
        filters: Dim,
        kernel: tuple[int, int],
        kind: type[layers.Convolution] = layers.Convolution2d,
        layout: Layout = "NCHW",
        groups: int = 1,
        **parameters: Any,
    ) -> Tensor:
        images = layers.OnImages(layout=layout)
        shape = images.in_layout(filters, *kernel, images.nhwc(x.shape)[3] // groups)
        return self.weighted(kind, x, shape, layout=layout, groups=groups, **parameters)

    def graph(self, *outputs: Tensor) -> Graph:
        return self.build({f"y{index}": tensor for index, tensor in enumerate(outputs)})

    def feeds(self, run: int = 0) -> Arrays:
        sizes = Sizes({symbol: values[run] for symbol, values in self._sizes.items()})
        return {
            name: self._given[tensor] if tensor in self._given else self.values(sizes.shape(tensor.shape), tensor.dtype)
            for name, tensor in self.inputs.items()
        }

    def runs(self) -> list[Arrays]:
        """Inputs for one run or, with symbolic sizes, for a second at other sizes and a third at the first again."""
        return [self.feeds(run) for run in ((0, 1, 0) if self._sizes else (0,))]
