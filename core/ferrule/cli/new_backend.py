"""`ferrule new-backend NAME` writes the package of a working backend."""

import argparse
import re
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any

from ferrule.errors import InputError
from ferrule.plugin import API_VERSION
from ferrule.plugin.registry import all_plugins
from ferrule.runtime.partition import RUNTIME

_TEMPLATES = {"pyproject.toml": "pyproject", "ferrule_{}.py": "backend", "test_{}.py": "test"}


def add_parser(commands: Any) -> None:
    summary = "write a small, installable backend and its tests into a new folder, ferrule-NAME"
    parser = commands.add_parser("new-backend", help=summary, description=summary)
    parser.add_argument("name", metavar="NAME", help="what users will list in backends=[...], such as my_npu")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    folder = write_package(arguments.name, Path())
    print(f"Wrote {folder}. Install and test it with:\n\n  pip install -e './{folder}[test]'\n  pytest {folder}")


def write_package(name: str, parent: Path) -> Path:
    _check_name(name)
    folder = parent / f"ferrule-{name.replace('_', '-')}"
    try:
        folder.mkdir()
    except FileExistsError:
        raise InputError(f"{folder} exists already. Choose another name, or move it away.") from None
    for file, source in _TEMPLATES.items():
        template = Template((files(__package__) / "templates" / f"{source}.template").read_text("utf-8"))
        text = template.substitute(name=name, package=folder.name, api_version=API_VERSION)
        (folder / file.format(name)).write_text(text, "utf-8")
    return folder


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise InputError(
            f"{name!r} cannot name a backend. Start with a letter, and use a-z, 0-9 and underscores between words."
        )
    if name == RUNTIME or any(plugin.info.name == name for plugin in all_plugins()):
        raise InputError(f"The name {name!r} is taken. Choose another.")
    if find_spec(f"ferrule_{name}"):
        raise InputError(f"The name {name!r} is taken by the module ferrule_{name}. Choose another.")
