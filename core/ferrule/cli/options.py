"""The options that several subcommands share."""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ferrule import Graph, InputError, Session, load
from ferrule.cli.terminal import progress
from ferrule.plugin.registry import plugin_named

PRECISIONS = ("exact", "fast")


def add_command(
    commands: Any, name: str, summary: str, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.set_defaults(run=run)
    return parser


def add_model(parser: argparse.ArgumentParser, backends_help: str = "use only these, in order of preference") -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="an ONNX or TFLite file")
    parser.add_argument("-b", "--backends", type=names, metavar="A,B", help=backends_help)
    parser.add_argument("-p", "--precision", choices=PRECISIONS, help="fast allows narrower arithmetic")
    parser.add_argument("-t", "--threads", type=positive, metavar="N", help="CPU threads (default: all cores)")
    parser.add_argument(
        "--option", type=_option, action="append", default=[], metavar="BACKEND.NAME=VALUE", help="a backend's option"
    )
    parser.add_argument("--signature", metavar="NAME", help="the entry point of a TFLite model")


def names(text: str) -> list[str]:
    if listed := text.replace(",", " ").split():
        return listed
    raise argparse.ArgumentTypeError("name at least one backend")


def positive(text: str) -> int:
    if text.isdecimal() and int(text):
        return int(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")


def _option(text: str) -> tuple[str, ...]:
    if parts := re.fullmatch(r"([^.=]+)\.([^=]+)=(.*)", text):
        return parts.groups()
    raise argparse.ArgumentTypeError(f"{text!r} is not BACKEND.NAME=VALUE")


def backend_options(arguments: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """Each value as the type that its backend declares."""
    options: dict[str, dict[str, Any]] = defaultdict(dict)
    for backend, name, text in arguments.option:
        declared = {option.name: option.type for option in plugin_named(backend).info.options}.get(name)
        try:
            options[backend][name] = json.loads(text.lower()) if declared in (bool, int, float) else text
        except ValueError:
            options[backend][name] = text  # The Session says what is wrong with it.
    return dict(options)


def load_graph(arguments: argparse.Namespace) -> Graph:
    with progress(f"Reading {arguments.model.name}"):
        return load(arguments.model, arguments.signature)


def open_session(arguments: argparse.Namespace, model: Graph | Path, **overrides: Any) -> Session:
    chosen = {"backends": arguments.backends, "precision": arguments.precision or "exact"} | overrides
    with progress(f"Preparing {arguments.model.name}"):
        return Session(model, threads=arguments.threads, options=backend_options(arguments), **chosen)


def check_target(target: Path, *sources: Path) -> None:
    """Refuse, before any long work, a file that cannot be written or that the command reads."""
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {str(target)!r}: there is no folder {str(target.parent)!r}")
    if target.is_dir():
        raise InputError(f"Cannot write {str(target)!r}: it is a folder")
    if target.exists() and any(source.exists() and target.samefile(source) for source in sources):
        raise InputError(f"Will not overwrite {str(target)!r}, which this command reads")
