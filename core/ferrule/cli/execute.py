"""`ferrule exec -- COMMAND` runs a program that was written for onnxruntime or LiteRT on Ferrule."""

import argparse
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from ferrule.compat import stand_ins
from ferrule.compat.settings import PRECISION_VARIABLE, THREADS_VARIABLE
from ferrule.errors import BackendError, InputError
from ferrule.plugin.registry import BACKENDS_VARIABLE, plugin_named

_NOT_EXECUTABLE, _NOT_FOUND = 126, 127  # As in a shell.


def add_parser(commands: Any) -> None:
    summary = "run a program written for onnxruntime or LiteRT on Ferrule, child processes included"
    parser = commands.add_parser("exec", help=summary, description=summary)
    parser.add_argument("--backends", metavar="NAMES", help="the only backends to use, best first, such as cl,neon")
    parser.add_argument("--threads", type=int, metavar="N", help="CPU threads for one run, whatever the program asks")
    parser.add_argument("--precision", choices=["exact", "fast"], help="'fast' allows narrower arithmetic")
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="such as: -- python app.py")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    command = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
    if not command or not command[0]:
        raise InputError("Name the program to run, as in: ferrule exec -- python app.py")
    environment = {**os.environ, **_settings(arguments), "PYTHONPATH": _search_path()}
    try:
        _become(command, environment)
    except OSError as error:
        hint = f" Try: ferrule exec -- python {command[0]}" if command[0].endswith(".py") else ""
        print(f"ferrule exec: cannot run {command[0]!r}: {error.strerror}.{hint}", file=sys.stderr)
        sys.exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE)


def _settings(arguments: argparse.Namespace) -> dict[str, str]:
    """They are checked here, since a program may hide the errors of its runtime."""
    if arguments.backends is not None:
        for name in arguments.backends.replace(",", " ").split() or [""]:
            if not (info := plugin_named(name).info).available:
                raise BackendError(f"Backend {name!r} is not available: {info.detail}")
    if arguments.threads is not None and arguments.threads < 1:
        raise InputError(f"--threads must be positive, not {arguments.threads}")
    given = {
        BACKENDS_VARIABLE: arguments.backends,
        THREADS_VARIABLE: arguments.threads,
        PRECISION_VARIABLE: arguments.precision,
    }
    return {variable: str(value) for variable, value in given.items() if value is not None}


def _search_path() -> str:
    return os.pathsep.join(filter(None, [str(Path(stand_ins.__file__).parent), os.environ.get("PYTHONPATH")]))


def _become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """The program takes over this process, and so its signals, its terminal and its exit status."""
    if sys.platform == "win32":  # There, exec would not wait.
        sys.exit(subprocess.call(command, env=environment))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, which the program would inherit.
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command[0], list(command), environment)
