"""The manual stays true."""

import re
from typing import get_args

import numpy as np
import pytest

from ferrule import backends, layers
from ferrule.formats.onnx.node import OPERATORS
from ferrule.formats.tflite import operation as tflite
from ferrule.graph.layers.elementwise import Function
from manual import DOCS, blocks
from onnx_models import model, node

FAMILIES = {
    *("Activated", "Arithmetic", "Control", "Convolution", "Elementwise"),
    *("Movement", "OnImages", "Requantising", "Weighted", "Windowed"),
}


def test_the_examples_run_and_print_what_they_say(tmp_path, monkeypatch, capsys):
    image = np.ones(3, np.float32)
    (tmp_path / "model.onnx").write_bytes(model([node("Neg", ["input"], ["y"])], {"input": image}).SerializeToString())
    monkeypatch.chdir(tmp_path)
    for code in blocks("api.md", "python"):
        exec(code, {"image": image})
    assert [capsys.readouterr().out] == blocks("api.md", "text")


def test_the_old_and_new_code_of_each_migration_agree(tmp_path, monkeypatch):
    files = pytest.importorskip("core.tflite_models", reason="LiteRT has no build for the newest Python")
    image = np.float32([1, -2, 3])
    (tmp_path / "model.onnx").write_bytes(model([node("Neg", ["input"], ["y"])], {"input": image}).SerializeToString())
    (tmp_path / "model.tflite").write_bytes(files.serialised(files.Subgraph([files.op("NEG", [files.fed(image)])])))
    monkeypatch.chdir(tmp_path)
    for code in blocks("migrating.md", "python"):
        if '"cl"' not in code or {"cl", "neon"} <= {info.name for info in backends()}:
            exec(code, names := {"image": image})
            assert names["before" if "before" in names else "after"].tolist() == [-1, 2, -3]


@pytest.mark.parametrize(
    ("page", "operators"), [("onnx.md", OPERATORS), ("tflite.md", tflite.OPERATORS | tflite.CUSTOM_OPERATORS)]
)
def test_the_list_of_operators(page, operators):
    listed = (DOCS / page).read_text().split("## Operators\n\n")[1].split("\n\n")[0]
    assert re.split(r",\s", listed) == sorted(operators, key=str.lower)


def test_every_layer_and_function_has_a_row():
    first_cells = re.findall(r"^\|(.*?)\|", (DOCS / "layers.md").read_text(), re.MULTILINE)
    assert {*layers.__all__, *get_args(Function)} - set(re.findall(r"`(\w+)`", "".join(first_cells))) == FAMILIES
