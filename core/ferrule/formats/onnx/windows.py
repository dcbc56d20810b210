"""The attributes of sliding windows. One-dimensional windows slide over images of height 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.lowering import windows
from ferrule.formats.onnx.node import Node
from ferrule.graph import Descriptor, Dim, Shape, Tensor


def as_image(node: Node, x: Tensor) -> Tensor:
    if x.rank not in (3, 4, 5):
        raise UnsupportedError(f"only 1-D, 2-D and 3-D windows are supported, and the input is {x.info}")
    return node.with_axis(x, 2) if x.rank == 3 else x


def on_image(node: Node, descriptor: Descriptor, x: Tensor, *others: Tensor | None) -> Tensor:
    y = node.add(descriptor, as_image(node, x), *others)
    return node.without_axes(y, [2]) if x.rank == 3 else y


def check_lengths(x: Tensor, **attributes: Any) -> None:
    """Lists have a value for each spatial axis, or two for pads, or none at all."""
    for name, values in attributes.items():
        wanted = (x.rank - 2) * (2 if name == "pads" else 1)
        if isinstance(values, list) and len(values) not in (0, wanted):
            raise ModelError(f"{name} must have {wanted} values for {x.info}, not {values}")


def per_axis(values: Sequence[int], default: int, count: int) -> list[int]:
    if len(values) > count:
        raise ModelError(f"{list(values)} has more values than the input has spatial axes")
    return [default] * (count - len(values)) + list(values)


@dataclass(frozen=True)
class Window:
    """Each list has an entry for each of two or three axes."""

    kernel: list[Dim]
    strides: list[int]
    dilations: list[int]
    pads: list[tuple[Dim, Dim]]

    @classmethod
    def over(
        cls,
        sizes: Shape,
        kernel: Sequence[Dim],
        auto_pad: str = "NOTSET",
        pads: Sequence[int] = (),
        strides: Sequence[int] = (),
        dilations: Sequence[int] = (),
    ) -> "Window":
        if auto_pad not in ("NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"):
            raise ModelError(f"auto_pad cannot be {auto_pad!r}")
        count, pads = len(sizes), () if auto_pad == "VALID" else pads
        steps, spacing, half = per_axis(strides, 1, count), per_axis(dilations, 1, count), len(pads) // 2
        pairs: list[tuple[Dim, Dim]] = list(
            zip(per_axis(pads[:half], 0, count), per_axis(pads[half:], 0, count), strict=True)
        )
        if auto_pad.startswith("SAME"):
            pairs = [windows.same_padding(*axis) for axis in zip(sizes, kernel, steps, spacing, strict=True)]
        return cls(list(kernel), steps, spacing, [(b, a) for a, b in pairs] if auto_pad == "SAME_LOWER" else pairs)

    def extent(self, axis: int) -> Dim:
        return (self.kernel[axis] - 1) * self.dilations[axis] + 1

    def planar(self) -> dict[str, Any]:
        """The fields of a Windowed descriptor for the last two axes."""
        return {"strides": self.strides[-2:], "dilations": self.dilations[-2:], "pads": self.pads[-2:]}

    def depth(self) -> "Window":
        """The window of the first axis, on images whose rows are the planes."""
        return Window([self.kernel[0], 1], [self.strides[0], 1], [self.dilations[0], 1], [self.pads[0], (0, 0)])
