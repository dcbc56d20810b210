"""Backends from outside are installed with pip, pass the kit, and share a real model with ours.

The tests install into the environment that runs them, so the file is named to stay out of ordinary runs:
`make test ENVS=scaffold`.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from manual import blocks

TESTS = Path(__file__).resolve().parents[1]


@pytest.fixture
def shell(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(script):
        environment = os.environ | {"PATH": path, "PYTHONPATH": str(TESTS)}
        subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)

    yield run
    run("pip uninstall -qqy ferrule-demo ferrule-numexpr")


def test_a_generated_backend_passes_the_kit_and_shares_a_model(shell):
    shell("".join(blocks("tutorial.md", "sh")))
    shell("python -m scaffold.split_model")


def test_the_numexpr_example_passes_the_kit(shell, tmp_path):
    shutil.copytree(TESTS.parent / "examples/backends/numexpr", tmp_path / "example")
    shell("pip install -q ./example; pytest --import-mode=importlib example")
