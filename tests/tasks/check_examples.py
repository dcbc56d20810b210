"""The commands of docs/examples.md, on real models. The file is named to stay out of ordinary runs: `make examples`."""

import http.server
import os
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from PIL import Image

from manual import DOCS, blocks

TASKS = DOCS.parent / "examples/tasks"
CORAL_FILES = {
    "tf2_mobilenet_v2_1.0_224_ptq.tflite": "files/mobilenetv2_int8.tflite",
    "deeplabv3_mnv2_pascal_quant.tflite": "files/deeplabv3_uint8.tflite",
    "imagenet_labels.txt": "photos/imagenet_labels.txt",
}


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """The Coral files come from FERRULE_ASSETS, through the examples' own download and a local server."""
    assets, served = Path(os.environ["FERRULE_ASSETS"]), tmp_path / "served"
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(TASKS)
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    monkeypatch.delenv("FERRULE_EXAMPLE_MODELS", raising=False)
    Path("examples").symlink_to(TASKS.parent)
    shutil.copy(assets / "photos/parrot.jpg", ".")
    shutil.copy(Path(find_spec("skimage").origin).parent / "data/astronaut.png", ".")
    served.mkdir()
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            monkeypatch.setattr("downloads.CORAL", f"http://127.0.0.1:{server.server_port}")
            for name, asset in CORAL_FILES.items():
                (served / name).symlink_to(assets / asset)
                sys.modules["downloads"].from_coral(name)
        finally:
            server.shutdown()


def run(script):
    """Runs the page's command for a script. It must print what the page says, give or take a little in each number."""
    [block] = [block for block in blocks("examples.md", "console") if f"/{script} " in block]
    command, *wanted = block.removeprefix("$ ").splitlines()
    printed = subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    for line, expected in zip(printed, wanted, strict=False):
        assert re.sub(r"[-\d.\s]", "", line) == re.sub(r"[-\d.\s]", "", expected)
        for got, number in zip(*(re.findall(r"-?\d+(?:\.\d+)?", text) for text in (line, expected)), strict=True):
            assert float(got) == pytest.approx(float(number), abs=0.011 if "." in number else 2)
    assert len(printed) >= len(wanted)


def test_classify():
    run("classify.py")


def test_detect():
    run("detect.py")
    assert (np.asarray(Image.open("faces.png")) == (0, 255, 0)).all(axis=-1).sum() > 500


def test_segment():
    run("segment.py")
    assert np.asarray(Image.open("cut_out.png"))[..., 3].mean() / 255 == pytest.approx(0.25, abs=0.02)


def test_embed():
    run("embed.py")


def test_ray_workers_give_the_drivers_vectors():
    from embed import Embedder

    lines = [f"Sentence {number} is {'very ' * (number % 7)}short." for number in range(100)]
    Path("lines.txt").write_text("\n".join(lines))
    run("embed_on_ray.py")
    rows = pyarrow.parquet.read_table("vectors").to_pydict()
    assert sorted(rows["text"]) == sorted(lines)
    np.testing.assert_allclose(rows["vector"], Embedder()(rows["text"]), atol=1e-5)
