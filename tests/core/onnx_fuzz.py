"""Random single-operator ONNX models, within the range in which onnxruntime follows the specification."""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from onnx_models import model, node

AUTO_PADS = ["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


@dataclass
class Sample:
    """An operator on the input `x`. An empty name among the `others` is an omitted input."""

    operator: str
    x: np.ndarray
    others: dict = field(default_factory=dict)
    attributes: dict = field(default_factory=dict)

    def model(self, symbolic=False, fed=()):
        """The model and its inputs. The `others` are constants, except for those that are `fed`."""
        given = {name: np.asarray(value) for name, value in self.others.items() if value is not None}
        feeds = {"x": self.x} | {name: value for name, value in given.items() if name in fed}
        names = [name if name in given else "" for name in self.others]
        nodes = [node(self.operator, ["x", *names], ["y"], **self.attributes)]
        shapes = {"x": [f"size{axis}" for axis in range(self.x.ndim)]} if symbolic else {}
        constants = {name: value for name, value in given.items() if name not in fed}
        return model(nodes, feeds, constants=constants, shapes=shapes), feeds


def _several(case, count, low, high):
    return [case.between(low, high) for _ in range(count)]


def _floats(case, *shape):
    return case.values(shape, "float32")


def _window(case, kernel, transposed=False):
    rank = len(kernel)
    window = {"strides": _several(case, rank, 1, 3), "auto_pad": case.pick(*AUTO_PADS)}
    if window["auto_pad"].startswith("SAME") and not transposed:  # onnxruntime ignores dilations, and pads below zero.
        return window | {"strides": list(map(min, window["strides"], kernel))}
    if window["auto_pad"] == "NOTSET":
        window["pads"] = [case.between(0, size - 1) for size in kernel * 2]
    return window | {"dilations": _several(case, rank, 1, case.pick(1, 2))}


def conv(case):
    kernel, groups, depth = _several(case, case.pick(1, 2, 2), 1, 4), case.pick(1, 1, 2, 3), case.between(1, 2)
    weights = _floats(case, groups * case.between(1, 2), depth, *kernel)
    x = _floats(case, 2, groups * depth, *_several(case, len(kernel), 7, 10))
    others = {"w": weights, "b": case.pick(None, _floats(case, len(weights)))}
    return Sample("Conv", x, others, _window(case, kernel) | {"group": groups})


def conv_transpose(case):
    kernel, groups, filters = _several(case, case.pick(1, 2, 2), 1, 4), case.pick(1, 1, 2), case.between(1, 2)
    x = _floats(case, 2, groups * case.between(1, 2), *_several(case, len(kernel), 4, 6))
    window = _window(case, kernel, transposed=True)
    if case.pick(0, 1):
        window["output_padding"] = [case.between(0, stride - 1) for stride in window["strides"]]
    if case.pick(0, 0, 1):
        axes = zip(x.shape[2:], window["strides"], kernel, window["dilations"], strict=True)
        window["output_shape"] = [(n - 1) * s + (k - 1) * d + case.between(-2, s) for n, s, k, d in axes]
    others = {"w": _floats(case, x.shape[1], filters, *kernel), "b": case.pick(None, _floats(case, groups * filters))}
    return Sample("ConvTranspose", x, others, window | {"group": groups})


def pool(operator, case):
    kernel = _several(case, case.pick(1, 2, 2), 1, 4)
    own = {"AveragePool": {"count_include_pad": case.pick(0, 1)}, "LpPool": {"p": case.pick(1, 2, 2, 3)}}
    attributes = _window(case, kernel) | {"kernel_shape": kernel, "ceil_mode": case.pick(0, 1)} | own.get(operator, {})
    return Sample(operator, _floats(case, 2, 3, *_several(case, len(kernel), 7, 10)), {}, attributes)


def depth_to_space(case):
    block = case.between(1, 3)
    x = _floats(case, 2, block * block * case.between(1, 3), *case.pair(1, 4))
    return Sample("DepthToSpace", x, {}, {"blocksize": block, "mode": case.pick("DCR", "CRD")})


def mul(case):
    shape, dtype = _several(case, 4, 0, 4), case.pick("float32", "int32", "int64", "float16", "uint8")
    a, b = (case.values([case.pick(1, n) for n in shape[case.between(0, 4) :]], dtype) for _ in range(2))
    return Sample("Mul", a, {"b": b})


def resize(case):
    x = _floats(case, 1, 2, *case.pair(2, 9))
    coordinates = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
    attributes = {
        "mode": case.pick("nearest", "linear"),
        "coordinate_transformation_mode": case.pick(*coordinates),
        "nearest_mode": case.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    }
    scales = np.float32([1, 1, *(case.pick(0.5, 0.75, 1, 1.5, 2, 2.3, 3) for _ in range(2))])
    target = case.pick({"scales": scales}, {"scales": None, "sizes": [1, 2, *case.pair(1, 14)]})
    return Sample("Resize", x, {"roi": None} | target, attributes)


def slice_(case):
    x = _floats(case, *_several(case, 3, 1, 6))
    axes = [axis - case.pick(0, 3) for axis in case.random.sample(range(3), case.between(1, 3))]
    steps, indices = [case.pick(1, 1, 2, 3, -1, -2) for _ in axes], [*range(-8, 9), -(2**63)]
    starts = [case.pick(*indices, 2**63 - 1) for _ in axes]
    ends = [case.pick(*indices, *[2**63 - 1, 2**31 - 1] * (step > 0)) for step in steps]
    return Sample("Slice", x, {"starts": starts, "ends": ends, "axes": axes, "steps": steps})


def pad(case):
    x, mode = _floats(case, *_several(case, 3, 5, 7)), case.pick("constant", "reflect", "edge", "wrap")
    axes = case.pick(None, [-1], [2, 0])
    pads = _several(case, 2 * len(axes or x.shape), case.pick(0, -1), 2)
    fill = case.pick(None, np.float32(1.5)) if mode == "constant" else None
    return Sample("Pad", x, {"pads": pads, "fill": fill, "axes": axes}, {"mode": mode})


def reshape(case):
    x = _floats(case, *_several(case, case.between(1, 4), 1, 4))
    kept = case.between(0, x.ndim)
    rest = case.random.sample(x.shape[kept:], x.ndim - kept)
    shape = [*(case.pick(0, size) for size in x.shape[:kept]), math.prod(rest[:2]), *rest[2:]]
    if case.pick(0, 1):
        shape[case.between(0, len(shape) - 1)] = -1
    return Sample("Reshape", x, {"shape": shape})


GENERATORS = {
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    **{operator: partial(pool, operator) for operator in ("MaxPool", "AveragePool", "LpPool")},
    "DepthToSpace": depth_to_space,
    "Mul": mul,
    "Resize": resize,
    "Slice": slice_,
    "Pad": pad,
    "Reshape": reshape,
}
FED = ("w", "b", "sizes", "starts", "ends", "steps", "pads", "fill", "shape")  # These need not be constant.
