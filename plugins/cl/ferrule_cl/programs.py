"""Assembles the source of programs, builds them, and keeps the binaries on disk."""

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path
from typing import cast

import platformdirs
import pyopencl as cl
from pyopencl._cl import _Program as Program  # cl.Program would add a cache, options and warnings of its own.

from ferrule.errors import BackendError

__all__ = ["Program", "build", "cache_key", "load", "source_of", "store"]

OPTIONS = "-cl-std=CL1.2 -w"
_DIGEST_BYTES = hashlib.sha256().digest_size


@cache
def _kernel_file(name: str) -> str:
    return resources.files("ferrule_cl").joinpath("kernels", name).read_text("utf-8")


def _expanded(name: str) -> str:
    """A file with its includes written out, since drivers differ in how they search for them."""
    guard = name.upper().replace(".", "_")
    text = re.sub(r'^#include "(.+)"$', lambda match: _expanded(match[1]), _kernel_file(name), flags=re.MULTILINE)
    return f"#ifndef {guard}\n#define {guard}\n{text}#endif\n"


def source_of(name: str, macros: Mapping[str, str | int]) -> str:
    """The program in `kernels/<name>.cl`, with `macros` defined."""
    lines = [f"#define {macro} {int(value) if isinstance(value, bool) else value}\n" for macro, value in macros.items()]
    return "".join(sorted(lines)) + _expanded(f"{name}.cl")


def cache_folder() -> Path:
    return Path(os.environ.get("FERRULE_CL_CACHE") or platformdirs.user_cache_path("ferrule") / "cl")


def cache_key(source: str, options: str, device: cl.Device) -> str:
    platform = device.platform
    parts = source, options, device.name, device.version, device.driver_version, platform.name, platform.version
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def build(context: cl.Context, source: str, folder: Path | None = None) -> Program:
    """A built program: from the cache if that has a sound entry, else from source."""
    [device] = context.devices
    entry = (folder or cache_folder()) / cache_key(source, OPTIONS, device)
    if binary := load(entry):
        with contextlib.suppress(cl.Error, BackendError):
            return _built(Program(context, [device], [binary]), device)
    program = _built(Program(context, source), device)
    store(entry, cast(list[bytes], program.get_info(cl.program_info.BINARIES))[0])
    return program


def _built(program: Program, device: cl.Device) -> Program:
    try:
        program._build(OPTIONS.encode(), [device])
    except cl.Error as error:
        log = " ".join(str(program.get_build_info(device, cl.program_build_info.LOG)).split())
        raise BackendError(f"the driver could not build a kernel: {log[:500] or error}") from None
    return program


def load(entry: Path) -> bytes | None:
    """Entries start with a digest, because a damaged binary can crash a driver."""
    try:
        content = entry.read_bytes()
    except OSError:
        return None
    digest, binary = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return binary if hashlib.sha256(binary).digest() == digest else None


def store(entry: Path, binary: bytes) -> None:
    """An entry appears whole or not at all. A folder that cannot be written only costs time."""
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as folder:
            draft = Path(folder, entry.name)
            draft.write_bytes(hashlib.sha256(binary).digest() + binary)
            draft.replace(entry)
