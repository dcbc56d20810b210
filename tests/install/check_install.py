"""Installed outside the checkout, Ferrule runs a model on each backend.

Each test builds an environment, so the file is named to stay out of ordinary runs: `make test ENVS=install`.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def built_wheels():
    wheels = list((ROOT / ".cache/wheels").glob("*.whl"))
    assert len(wheels) == 3, "run `make wheels` first"
    return wheels


def git_urls():
    """These install the last commit, not the working tree."""
    url = f"git+{ROOT.as_uri()}"
    return [url, f"{url}#subdirectory=plugins/cl", f"{url}#subdirectory=plugins/neon"]


@pytest.mark.parametrize("requirements", [built_wheels, git_urls])
def test_a_fresh_install_runs_a_model(requirements, tmp_path):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    shutil.copy(ROOT / "examples/super_resolution/model.onnx", tmp_path)
    shutil.copy(Path(__file__).with_name("run_model.py"), tmp_path)
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "-q", "--no-compile", *requirements())
    run("env/bin/python", "-I", "run_model.py")
