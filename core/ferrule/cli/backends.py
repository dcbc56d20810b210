"""`ferrule backends` says what is installed, what works, and how to repair the rest."""

import argparse
from typing import Any

import ferrule
from ferrule.cli import options
from ferrule.cli.terminal import print_json, say
from ferrule.plugin import BackendInfo
from ferrule.plugin.registry import BACKENDS_VARIABLE, names_from_environment, plugin_named
from ferrule.text import table


def add_parser(commands: Any) -> None:
    parser = options.add_command(commands, "backends", "list the installed backends, their devices and options", _run)
    parser.add_argument("names", nargs="*", metavar="NAME", help="list only these, and fail unless they all work")


def _run(arguments: argparse.Namespace) -> None:
    infos = [plugin_named(name).info for name in arguments.names] or ferrule.backends()
    if arguments.json:
        print_json({"backends": list(map(_report, infos))})
    else:
        _print(infos)
    if arguments.names and (broken := [info.name for info in infos if not info.available]):
        raise ferrule.BackendError(f"Not available: {', '.join(broken)}")
    if not (arguments.json or arguments.names) and len(infos) == 1:
        say("", "No plugin is installed, so models run on numpy, slowly. docs/install.md says how to add one.")


def default_use(info: BackendInfo) -> str:
    """When a Session that lists no backends uses this one."""
    if not info.available:
        return "never"
    if listed := names_from_environment():
        return f"{'listed' if info.name in listed else 'not listed'} in {BACKENDS_VARIABLE}"
    if info.priority is None:
        return "only when named"
    return f"from {info.minimum_work / 1e6:g} million multiply-adds" if info.minimum_work else "always"


def _report(info: BackendInfo) -> dict[str, Any]:
    declared = [vars(option) | {"type": option.type.__name__} for option in info.options]
    return vars(info) | {"options": declared, "capabilities": sorted(info.capabilities)}


def _print(infos: list[BackendInfo]) -> None:
    rows = [
        [info.name, "yes" if info.available else "no", default_use(info), info.detail if info.available else None]
        for info in infos
    ]
    print(table(dict.fromkeys(["backend", "available", "used by default", "runs on"], ""), rows))
    settings = [
        [f"{info.name}.{option.name}", option.default, ", ".join(map(str, option.choices)), option.help]
        for info in infos
        for option in info.options
    ]
    if settings:
        print("", table(dict.fromkeys(["option", "default", "choices", "meaning"], ""), settings), sep="\n")
    for info in infos:
        if not info.available:
            say("", *f"{info.name} is not available: {info.detail}".splitlines())
