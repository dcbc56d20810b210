"""Answers recorded from Arm NN 20.08's reference backend. It rounds halves away from zero, so integers get a step."""

import json
from pathlib import Path

import numpy as np
import pytest

from cases import assert_matches
from ferrule import GraphBuilder, Quantisation, Session, layers

CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "data/armnn.jsonl").read_text().splitlines()]


def array(tensor):
    return np.array(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])


def quantisation(tensor):
    return Quantisation(tensor["scale"], tensor["zero_point"]) if "scale" in tensor else None


def descriptor(kind, given, output):
    if kind == "Multiplication":
        return layers.Multiplication(quantisation=output)
    if kind == "DepthToSpace":
        return layers.DepthToSpace(given["block_size"], layout=given["data_layout"])
    common = {
        "layout": given["data_layout"],
        "strides": (given["stride_y"], given["stride_x"]),
        "pads": ((given["pad_top"], given["pad_bottom"]), (given["pad_left"], given["pad_right"])),
        "quantisation": output,
    }
    if kind == "TransposeConvolution2d":
        return layers.TransposeConvolution2d(**common)
    kernel, rounding = (given["pool_height"], given["pool_width"]), given["output_shape_rounding"].lower()
    counted = given["padding_method"] == "IgnoreValue"
    return layers.Pooling2d(given["pool_type"].lower(), kernel, rounding, counted, **common)


@pytest.mark.parametrize("case", CASES, ids=[f"{case['layer']}{index}" for index, case in enumerate(CASES)])
def test_matches_armnn(backend, case):
    builder, inputs, feeds = GraphBuilder(), [], {}
    for name, tensor in case["inputs"].items():
        if name in ("weights", "bias"):
            inputs.append(builder.constant(array(tensor), quantisation(tensor)))
        else:
            inputs.append(builder.input(name, tensor["shape"], tensor["dtype"], quantisation(tensor)))
            feeds[name] = array(tensor)
    y = builder.add(descriptor(case["layer"], case["parameters"], quantisation(case["output"])), *inputs)
    got = Session(builder.build({"y": y}), backends=[backend]).run(feeds)["y"]
    assert_matches(got, array(case["output"]), steps=1, scale=1)
