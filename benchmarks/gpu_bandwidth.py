"""Times the cl backend's bandwidth-bound layers on large tensors, against the driver's own copy between buffers."""

from collections.abc import Callable, Iterator
from unittest import mock

import numpy as np
import pyopencl as cl

from ferrule import GraphBuilder, Session, layers
from ferrule.cli.timing import seconds_for
from ferrule.graph import Descriptor
from ferrule_cl.discovery import default_device
from ferrule_cl.steps import LinkedLaunches
from report import as_markdown

REPEATS = 20
COPY_BYTES = 256 << 20


def device_seconds(enqueue: Callable[[], object]) -> float:
    def repeat() -> None:
        for _ in range(REPEATS):
            enqueue()
        default_device().queue.finish()

    return min(seconds_for(repeat) for _ in range(3)) / REPEATS


def copy_bandwidth() -> float:
    device = default_device()
    source, target = device.allocate(COPY_BYTES), device.allocate(COPY_BYTES)
    return 2 * COPY_BYTES / device_seconds(lambda: cl.enqueue_copy(device.queue, target, source))


def bandwidth(descriptor: Descriptor, *shapes: tuple[int, ...]) -> float:
    """Bytes of inputs and output for each second that the layer's kernels take."""
    builder, random, seconds, execute = GraphBuilder(), np.random.default_rng(0), [], LinkedLaunches.execute
    feeds = {f"x{index}": random.random(shape, np.float32) for index, shape in enumerate(shapes)}
    output = builder.add(descriptor, *(builder.input(name, array.shape) for name, array in feeds.items()))
    with mock.patch.object(LinkedLaunches, "execute", lambda s: seconds.append(device_seconds(lambda: execute(s)))):
        result = Session(builder.build({"y": output}), backends=["cl"]).run(feeds)["y"]
    return sum(array.nbytes for array in (result, *feeds.values())) / sum(seconds)


def bandwidths(layout: str) -> Iterator[tuple[str, float]]:
    shape, halving = layers.OnImages(layout=layout).in_layout, {"strides": (2, 2), "layout": layout}
    images = shape(64, 112, 112, 64)
    yield "Max pooling 3x3", bandwidth(layers.Pooling2d("max", (3, 3), pads=((1, 1), (1, 1)), **halving), images)
    yield "Average pooling 2x2", bandwidth(layers.Pooling2d("average", (2, 2), **halving), images)
    yield "DepthToSpace", bandwidth(layers.DepthToSpace(2, layout=layout), shape(16, 360, 640, 12))
    yield "Multiplication", bandwidth(layers.Multiplication(), images, images)
    yield "Multiplication by channel", bandwidth(layers.Multiplication(), images, shape(64, 1, 1, 64))


def main() -> None:
    peak = copy_bandwidth()
    print(f"{default_device().name} copies {peak / 1e9:.0f} GB/s, counting reads and writes")
    planar, interleaved = dict(bandwidths("NCHW")), dict(bandwidths("NHWC"))
    rows = [[name, f"{planar[name] / peak:.0%}", f"{interleaved[name] / peak:.0%}"] for name in planar]
    print(as_markdown([["Layer", "NCHW", "NHWC"], *rows]))


if __name__ == "__main__":
    main()
