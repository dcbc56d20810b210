"""Operators with random attributes, with fixed sizes, open sizes and parameters that are inputs."""

import itertools

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from cases import Case, assert_all_match
from core.onnx_fuzz import FED, GENERATORS, Sample
from core.onnx_oracle import check, onnxruntime_of
from ferrule import Session


def check_every_form(sample, expected):
    for model, feeds in (sample.model(), sample.model(symbolic=True), sample.model(symbolic=True, fed=FED)):
        assert_all_match(Session(model.SerializeToString(), backends=["reference"]).run(feeds), expected)


@pytest.mark.parametrize("operator", GENERATORS)
@pytest.mark.parametrize("seed", range(30))
def test_against_onnxruntime(operator, seed):
    sample = GENERATORS[operator](Case(operator, seed))
    model, feeds = sample.model()
    check_every_form(sample, onnxruntime_of(model)(feeds))


IMAGE = Case().values((1, 2, 9, 10), "float32")
DILATED = {"auto_pad": "SAME_UPPER", "strides": [2, 1], "dilations": [2, 3]}


@pytest.mark.parametrize(
    "sample",
    [
        Sample("Conv", IMAGE, {"w": IMAGE[..., :2, :3]}, DILATED),
        Sample("MaxPool", IMAGE, {}, DILATED | {"kernel_shape": [2, 3]}),
        Sample("AveragePool", IMAGE, {}, DILATED | {"kernel_shape": [2, 3]}),
        Sample("Slice", IMAGE, {"starts": [5], "ends": [2**63 - 1], "axes": [2], "steps": [-1]}),
        Sample("Resize", IMAGE, {"roi": None, "scales": np.float32([1, 1, 1.1, 1])}, {"mode": "linear"}),
    ],
    ids=lambda sample: sample.operator,
)
def test_where_onnxruntime_departs_from_the_specification(sample):
    model, feeds = sample.model()
    check_every_form(sample, {"y": ReferenceEvaluator(model).run(None, feeds)[0]})


def test_same_padding_is_never_negative():
    sample = Sample("MaxPool", IMAGE, {}, {"auto_pad": "SAME_UPPER", "kernel_shape": [1, 1], "strides": [3, 5]})
    check_every_form(sample, {"y": IMAGE[..., ::3, ::5]})


@pytest.mark.parametrize("coordinates", ["half_pixel", "asymmetric", "align_corners"])
@pytest.mark.parametrize("nearest", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_nearest_pixels_are_onnxruntimes_at_every_size(coordinates, nearest):
    attributes = {"coordinate_transformation_mode": coordinates, "nearest_mode": nearest}
    sample = Sample("Resize", np.ones(1, np.float32), {"roi": None, "scales": None, "sizes": [1]}, attributes)
    sizes = itertools.product(range(1, 16), range(1, 24))
    runs = [{"x": np.arange(source, dtype=np.float32), "sizes": np.array([target])} for source, target in sizes]
    check(sample.model(symbolic=True, fed=FED)[0], *runs, tolerance=0)
