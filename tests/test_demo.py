"""The demo, run as a user runs it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from conftest import BACKENDS

DEMO = Path(__file__).resolve().parents[1] / "examples/super_resolution/demo.py"


def run_demo(folder, *arguments, **environment):
    command = [sys.executable, DEMO, *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)


def timed_backends(result):
    assert result.returncode == 0, result.stderr
    return set(re.findall(r"^  (\w+) +[\d.]+ ms$", result.stdout, re.MULTILINE))


def test_it_runs_everywhere_and_beats_bicubic(tmp_path):
    result = run_demo(tmp_path)
    assert timed_backends(result) >= set(BACKENDS)
    for kind in ("TransposeConvolution2d", "Pooling2d", "DepthToSpace", "Multiplication"):
        assert re.search(rf" {kind} +(reference|neon|cl)\b", result.stdout)
    scores = re.findall(r"\.png +([\d.]+) +([\d.]+)", result.stdout)
    assert len(scores) == 3
    assert all(float(network) > float(bicubic) + 1 for bicubic, network in scores)
    with Image.open(tmp_path / "before_after.png") as sheet:
        assert sheet.width > 2 * 512


def test_it_takes_a_picture_of_odd_size_and_needs_no_opencl_driver(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (21, 33), np.uint8)).save(tmp_path / "grey.png")
    (tmp_path / "no_drivers").mkdir()
    result = run_demo(tmp_path, "grey.png", "--output", "out.png", OCL_ICD_VENDORS="no_drivers", OCL_ICD_FILENAMES="")
    assert timed_backends(result) >= set(BACKENDS) - {"cl"}
    assert "33 x 21" in result.stdout
    assert (tmp_path / "out.png").exists()
    if "cl" in BACKENDS:
        assert re.search(r"cl +not available: .*pocl-opencl-icd", result.stdout)


def test_an_unreadable_picture_gives_one_line(tmp_path):
    result = run_demo(tmp_path, "missing.png")
    assert result.returncode == 1
    assert re.fullmatch(r"Cannot read the picture: .*missing\.png.*\n", result.stderr)
