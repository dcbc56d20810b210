"""Fetches the examples' models from their publishers, once, into ./models or $FERRULE_EXAMPLE_MODELS."""

import os
import subprocess
import sys
import tempfile
import urllib.request
import zipfile
from collections.abc import Callable
from pathlib import Path

CORAL = "https://raw.githubusercontent.com/google-coral/test_data/104342d2d3480b3e66203073dac24f4e2dbb4c41"


def from_coral(name: str) -> Path:
    """A file of Google's Coral test data."""

    def download() -> bytes:
        with urllib.request.urlopen(f"{CORAL}/{name}", timeout=60) as response:
            return response.read()

    return _kept(name, download)


def from_mediapipe(member: str) -> Path:
    """A model from Google's MediaPipe wheel, which is not installed."""

    def download() -> bytes:
        wheel = ["mediapipe==0.10.14", "--no-deps", "--python-version", "3.11", "--platform", "manylinux2014_x86_64"]
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([sys.executable, "-m", "pip", "download", "-qq", "-d", folder, *wheel], check=True)
            with zipfile.ZipFile(next(Path(folder).iterdir())) as archive:
                return archive.read(f"mediapipe/modules/{member}")

    return _kept(Path(member).name, download)


def _kept(name: str, download: Callable[[], bytes]) -> Path:
    path = Path(os.environ.get("FERRULE_EXAMPLE_MODELS", "models"), name)
    if not path.exists():
        print(f"Fetching {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_bytes(download())
        partial.rename(path)
    return path
