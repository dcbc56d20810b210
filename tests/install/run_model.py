"""Runs inside a fresh install: the x2 network must double a smooth ramp, on each backend alone."""

import sys
from pathlib import Path

import numpy as np

import ferrule


def ramp(side):
    centres = (np.arange(side, dtype=np.float32) + 0.5) / side
    return (0.1 + 0.3 * centres[:, None] + 0.5 * centres)[None, None]


assert Path(ferrule.__file__).is_relative_to(sys.prefix)
for backend in ("reference", "neon", "cl"):
    large = ferrule.Session("model.onnx", backends=[backend]).run({"small": ramp(24)})["large"]
    inner = np.s_[..., 8:-8, 8:-8]
    np.testing.assert_allclose(large[inner], ramp(48)[inner], atol=0.005, err_msg=backend)
