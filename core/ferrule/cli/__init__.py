"""The `ferrule` command. Each subcommand is a module with an `add_parser` function."""

import argparse
from collections.abc import Sequence

from ferrule.cli import new_backend
from ferrule.errors import FerruleError


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="ferrule", description="An inference runtime whose backends are plugins.")
    commands = parser.add_subparsers(dest="command", required=True)
    new_backend.add_parser(commands)
    parsed = parser.parse_args(arguments)
    try:
        parsed.run(parsed)
    except (FerruleError, OSError) as error:
        parser.exit(1, f"ferrule {parsed.command}: {error}\n")
