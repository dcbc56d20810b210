"""The `ferrule` command. Each subcommand is a module with an `add_parser` function."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from ferrule import __version__
from ferrule.errors import BackendError, FerruleError, InputError, ModelError, UnsupportedError
from ferrule.text import printable

_MODULES = {
    **{name: name for name in ("backends", "run", "bench", "explain", "compare", "profile")},
    "exec": "execute",
    "new-backend": "new_backend",
}
_STATUSES = {InputError: 2, ModelError: 3, UnsupportedError: 4, BackendError: 5}
_FILE_ERROR, _INTERRUPTED, _PIPE_CLOSED = 6, 130, 141


def main(arguments: Sequence[str] | None = None) -> None:
    """A subcommand's `run` may return an exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _dispatch(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits.
        status = _PIPE_CLOSED
    except (FerruleError, OSError) as error:
        print(*map(printable, f"ferrule {arguments[0]}: {error}".split("\n")), sep="\n", file=sys.stderr)
        status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), _FILE_ERROR)
    if status:
        sys.exit(status)


def _dispatch(arguments: Sequence[str]) -> int | None:
    """Only the subcommand that is named gets imported."""
    parser = argparse.ArgumentParser(prog="ferrule", description="An inference runtime whose backends are plugins.")
    parser.add_argument("--version", action="version", version=f"ferrule {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name in [name for name in arguments[:1] if name in _MODULES] or _MODULES:
        importlib.import_module(f"ferrule.cli.{_MODULES[name]}").add_parser(commands)
    parsed = parser.parse_args(arguments)
    status: int | None = parsed.run(parsed)
    return status
