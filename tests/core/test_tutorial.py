"""The tutorial runs, and the hook reference lists what exists. tests/scaffold runs the tutorial's shell commands."""

import dataclasses
import inspect
import subprocess
import sys
from typing import get_args

import pytest

from ferrule import passes, plugin
from ferrule.cli.new_backend import write_package
from ferrule.plugin import regions
from ferrule.plugin.hookspecs import BackendHooks, Capability
from manual import blocks, first_cells


def test_its_python_passes_the_kit_and_prints_what_it_says(tmp_path):
    (tmp_path / "test_page.py").write_text("\n\n".join(blocks("tutorial.md", "python")))
    result = subprocess.run([sys.executable, "-m", "pytest", "-sq"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert result.stdout.startswith("".join(blocks("tutorial.md", "text")))


def test_its_entry_point_is_the_generated_one(tmp_path):
    [shown] = blocks("tutorial.md", "toml")
    assert shown in (write_package("unused", tmp_path) / "pyproject.toml").read_text().replace("unused", "demo")


def call(name, function):
    return f"{name}({', '.join(argument for argument in inspect.signature(function).parameters if argument != 'self')})"


def names(section):
    return {cell.split("(")[0] for cell in first_cells("hooks.md", section)}


def test_the_list_of_hooks():
    hooks = [call(name, hook) for name, hook in vars(BackendHooks).items() if name.startswith("ferrule_")]
    assert first_cells("hooks.md", "The hooks") == hooks


def test_the_fields_and_capabilities():
    assert names("BackendInfo") == {*(f.name for f in dataclasses.fields(plugin.BackendInfo)), *get_args(Capability)}
    assert names("Option") == {field.name for field in dataclasses.fields(plugin.Option)}


@pytest.mark.parametrize("kind", ["Workload", "Step", "TensorHandle", "TensorHandleFactory"])
def test_every_member_has_a_row(kind):
    assert {name for name in dir(getattr(plugin, kind)) if not name.startswith("_")} <= names(kind)


@pytest.mark.parametrize(("section", "module"), [("Passes", passes), ("Regions", regions)])
def test_the_helpers_exist(section, module):
    assert names(section) <= set(dir(module))
