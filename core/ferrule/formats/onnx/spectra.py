"""Fourier transforms. The last axis holds the real part, then any imaginary one."""

from ferrule.formats.lowering import linear, movement
from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Tensor, dims, layers

_NEARLY_ZERO = 1e-30


def _parts(node: Node, x: Tensor) -> tuple[Tensor, Tensor | None]:
    real, *imaginary = movement.unstack(node, x, -1, *dims.fixed(x.shape[-1:]))
    return real, imaginary[0] if imaginary else None


@operator("DFT")
def dft(
    node: Node,
    x: Tensor,
    size: Tensor | None = None,
    chosen: Tensor | None = None,
    *,
    axis: int | None = None,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    default = -2 if node.opset >= 20 else 1
    [along] = node.axes(chosen or [default if axis is None else axis], x.rank)
    given, halved = x.shape[along], inverse and onesided
    [length] = node.sizes(size or [2 * (given - 1) if halved else given])
    if halved:  # Each frequency but the two ends also stands for its mirror image.
        x = movement.pad(node, x, {along: (0, length // 2 + 1 - given)})
        doubled = node.times(node.iota(x.shape[along], along, x.rank), 2)
        mirrored = node.select(node.compare(doubled, "less", node.number(length)), node.smaller(doubled, 1), 0)
        x = node.times(x, node.cast(node.plus(mirrored, 1), x.dtype))
    x = movement.pad(node, x, {along: (0, length - x.shape[along]), x.rank - 1: (0, 2 - x.shape[-1])})
    y = node.move_axis(node.add(layers.Fourier(bool(inverse)), node.move_axis(x, along, -2)), -2, along)
    if halved:
        return movement.take(node, y, {x.rank - 1: (0, 1, 1)})
    return movement.take(node, y, {along: (0, length // 2 + 1, 1)}) if onesided else y


@operator("STFT")
def stft(
    node: Node, x: Tensor, step: Tensor, window: Tensor | None = None, size: Tensor | None = None, *, onesided: int = 1
) -> Tensor:
    """Frames are short, so their transforms are matrix products."""
    x = node.with_axis(x, 2) if x.rank == 2 else x
    [hop], [length] = node.sizes(step), node.sizes(size or [window.shape[0] if window else x.shape[1]])
    starts = node.times(node.iota((x.shape[1] - length) // hop + 1, 0, 2), node.number(hop))
    frames = node.add(layers.Gather(1), x, node.plus(starts, node.iota(length)))
    real, imaginary = _parts(node, node.times(frames, node.with_axis(window, 1)) if window else frames)
    cosines, sines = linear.fourier(node, real, imaginary, length // 2 + 1 if onesided else length)
    # Models take phases as atan(imaginary / real), and count on an FFT's rounding to keep a steady frame from 0 / 0.
    return node.stack([node.plus(cosines, _NEARLY_ZERO), sines], -1)
