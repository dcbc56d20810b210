"""Small random convolutional networks, made of the patterns that passes and backends fuse."""

from typing import Any

from ferrule.graph import Descriptor, Tensor, dims, layers
from ferrule.graph.layers.image import Layout
from ferrule.testing.case import ACTIVATIONS, SAME, Case


def random_network(case: Case, layout: Layout = "NCHW", dtype: str = "float32", blocks: int = 5) -> list[Tensor]:
    """The outputs of a new network: its last tensor, and now and then one from inside it."""
    network = _Network(case, layout, dtype)
    x = network.convolve(case.data(case.image(layout, case.pick(1, 3, 5), (4, 4), spread=5), dtype), 12, 3)
    for _ in range(blocks):
        x = case.pick(*_BLOCKS)(network, x)
    return [x, *(case.pick(*case.layers).output for _ in range(case.pick(0, 0, 1, 2)))]


class _Network:
    def __init__(self, case: Case, layout: Layout, dtype: str) -> None:
        self.case, self.layout, self.dtype = case, layout, dtype
        self.images = layers.OnImages(layout=layout)

    def channels(self, x: Tensor) -> int:
        return dims.fixed(self.images.nhwc(x.shape)[3:])[0]

    def convolve(self, x: Tensor, filters: int, kernel: int, **parameters: Any) -> Tensor:
        parameters |= {"layout": self.layout, "pads": ((kernel // 2,) * 2,) * 2, "activation": None}
        return self.case.convolve(x, filters, (kernel, kernel), **parameters)

    def constant(self, channels: int | None = None) -> Tensor:
        shape = self.images.in_layout(1, 1, 1, channels) if channels else self.case.pick((), (1,))
        return self.case.constant(self.case.values(shape, self.dtype, 0.2) + 1)

    def either_way(self, descriptor: Descriptor, a: Tensor, b: Tensor) -> Tensor:
        return self.case.add(descriptor, *self.case.pick((a, b), (b, a)))

    def activate(self, x: Tensor) -> Tensor:
        return self.case.add(self.case.pick(*ACTIVATIONS), x)

    def plain(self, x: Tensor) -> Tensor:
        return self.activate(self.convolve(x, self.case.pick(4, 12, 17), self.case.pick(1, 3)))

    def residual(self, x: Tensor) -> Tensor:
        branch = self.convolve(self.case.pick(self.plain, self.activate)(x), self.channels(x), self.case.pick(1, 3))
        return self.activate(self.either_way(layers.Addition(), branch, x))

    def separable(self, x: Tensor) -> Tensor:
        spatial = self.convolve(x, self.channels(x), self.case.pick(3, 5), groups=self.channels(x))
        return self.convolve(self.activate(spatial), 9, 1)

    def normalised(self, x: Tensor) -> Tensor:
        scaled = self.either_way(layers.Multiplication(), self.convolve(x, 8, 1), self.constant(8))
        return self.activate(self.either_way(layers.Addition(), scaled, self.constant(8)))

    def scalar_affine(self, x: Tensor) -> Tensor:
        scaled = self.either_way(layers.Multiplication(), self.plain(x), self.constant())
        return self.either_way(self.case.pick(layers.Addition(), layers.Subtraction()), scaled, self.constant())

    def gate(self, x: Tensor) -> Tensor:
        squeezed = self.plain(self.case.add(layers.Pooling2d("average", layout=self.layout), x))
        gate = self.case.add(layers.Activation("hard_sigmoid", 0.2, 0.5), self.convolve(squeezed, self.channels(x), 1))
        gated = self.either_way(layers.Multiplication(), x, gate)
        return self.case.random.choice([gated, self.either_way(layers.Addition(), x, gated)])

    def swish(self, x: Tensor) -> Tensor:
        y = self.convolve(x, 7, 1)
        return self.either_way(layers.Multiplication(), y, self.case.add(layers.Activation("sigmoid"), y))

    def shrink(self, x: Tensor) -> Tensor:
        pooling = layers.Pooling2d(
            self.case.pick("max", "average"), (3, 3), layout=self.layout, strides=(2, 2), pads=SAME
        )
        return self.case.add(pooling, x)

    def sub_pixel(self, x: Tensor) -> Tensor:
        spread = layers.DepthToSpace(2, self.case.pick("DCR", "CRD"), layout=self.layout)
        return self.case.add(spread, self.convolve(self.shrink(x), 12, 1))

    def transposed(self, x: Tensor) -> Tensor:
        kernel = self.case.pick(3, 4)
        parameters: dict[str, Any] = {"layout": self.layout, "strides": (2, 2), "pads": SAME, "activation": None}
        return self.activate(
            self.case.convolve(self.shrink(x), 6, (kernel,) * 2, layers.TransposeConvolution2d, **parameters)
        )

    def joined(self, x: Tensor) -> Tensor:
        return self.case.add(layers.Concat(self.images.nhwc(range(4))[3]), self.plain(x), x)


_BLOCKS = [
    _Network.plain,
    _Network.residual,
    _Network.separable,
    _Network.normalised,
    _Network.scalar_affine,
    _Network.gate,
    _Network.swish,
    _Network.shrink,
    _Network.sub_pixel,
    _Network.transposed,
    _Network.joined,
]
