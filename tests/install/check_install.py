"""Installed outside the checkout as the manual says, Ferrule runs a model on each backend, and its commands work.

Each test builds an environment, so the file is named to stay out of ordinary runs: `make test ENVS=install`.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from manual import blocks

ROOT = Path(__file__).resolve().parents[2]
FROM_A_CLONE, FROM_WHEELS = blocks("install.md", "sh")
SOURCES = {"ferrule": "core", "ferrule_cl": "plugins/cl", "ferrule_neon": "plugins/neon"}


@pytest.fixture
def shell(tmp_path):
    """Runs a script in an empty environment."""
    subprocess.run([sys.executable, "-m", "venv", "env"], cwd=tmp_path, check=True)
    shutil.copy(ROOT / "examples/super_resolution/model.onnx", tmp_path)
    shutil.copy(Path(__file__).with_name("run_model.py"), tmp_path)

    def run(script, **variables):
        environment = os.environ | {"PATH": f"{tmp_path}/env/bin:{os.environ['PATH']}", "PYTHONPATH": ""} | variables
        subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)

    return run


def test_the_wheels_need_no_compiler_and_run_the_manuals_commands(shell, tmp_path):
    (tmp_path / "dist").symlink_to(ROOT / "dist")
    shell(FROM_WHEELS, PIP_ONLY_BINARY=":all:", PIP_COMPILE="0", CC="false")
    shell("python -I run_model.py")
    shell("""python -c 'import PIL.Image; PIL.Image.new("L", (32, 32), 99).save("photo.png")'""")
    shell(*blocks("cli.md", "sh"))
    assert all((tmp_path / name).stat().st_size for name in ("outputs.npz", "profile.html", "trace.json"))
    shell("""ferrule exec -- python -c 'import onnxruntime; onnxruntime.InferenceSession("model.onnx")'""")


def test_the_last_commit_installs_from_its_url_and_resolves_in_a_clone(shell):
    url = f"git+{ROOT.as_uri()}"
    shell(f"pip install -q --no-compile '{url}' '{url}#subdirectory=plugins/cl' '{url}#subdirectory=plugins/neon'")
    shell("python -I run_model.py")
    shell(f"git clone -q '{ROOT}' clone; cd clone\n" + FROM_A_CLONE.replace("install", "install --dry-run"))


@pytest.mark.parametrize("package", SOURCES)
def test_each_distribution_holds_its_files_and_the_licence(package):
    folder = ROOT / SOURCES[package]
    tracked = subprocess.check_output(["git", "ls-files", package], cwd=folder, text=True).splitlines()
    assert f"{package}/py.typed" in tracked
    [sdist], wheels = (list(ROOT.glob(f"dist/{package}-*.{suffix}")) for suffix in ("tar.gz", "whl"))
    with tarfile.open(sdist) as archive:
        assert sdist.name.replace(".tar.gz", "/LICENSE") in archive.getnames()
    assert wheels
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            assert not set(tracked) - set(archive.namelist())
            [licence] = [name for name in archive.namelist() if name.endswith("/LICENSE")]
            assert archive.read(licence) == (ROOT / "LICENSE").read_bytes()


def test_there_is_a_manylinux_wheel_for_each_architecture():
    tags = [re.search(r"-cp311-abi3-.*manylinux_\d+_\d+_(\w+)\.", wheel.name) for wheel in ROOT.glob("dist/*neon*.whl")]
    assert {tag[1] for tag in tags} == {platform.machine(), "aarch64"}
