"""Results go to standard output. Notes and progress go to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ferrule.text import printable


def say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")


def note(line: str) -> None:
    print(printable(line), file=sys.stderr)


def print_json(report: object) -> None:
    """JSON has no NaN or infinity, so they become null."""
    print(json.dumps(json.loads(json.dumps(report, default=str), parse_constant=lambda _: None), indent=2))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress(activity: str, total: int | None = None) -> Iterator[Callable[[], Any]]:
    """Show what is going on, if a terminal is there to see it. Gives the function that counts one of `total` steps."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from tqdm import tqdm  # It is slow to import.

    form = "{l_bar}{bar}| {remaining} left" if total else "{desc}..."
    with tqdm(desc=printable(activity), total=total, leave=False, bar_format=form) as bar:
        yield bar.update
