"""Calls are written out, so a few lines of a file could stand for endless layers."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from ferrule.errors import UnsupportedError
from ferrule.graph import limits

K = TypeVar("K", bound=Hashable)


def check_nesting(depth: int) -> None:
    limits.require_within(depth, limits.MOST_NESTING, "The model's branches, loops or calls nest {} or more deep")


def check_calls(main: K, contents: Callable[[K], tuple[int, Iterable[K]]], kind: str) -> None:
    """`contents` gives the number of operators in a function, and the function that each of its calls runs."""
    known: dict[K, tuple[int, int]] = {}

    def measure(function: K, callers: tuple[K, ...]) -> tuple[int, int]:
        """Its operators once written out, and how deep its calls go."""
        if function in callers:
            raise UnsupportedError(f"{kind} {function!r} calls itself")
        check_nesting(len(callers))
        if function not in known:
            own, callees = contents(function)
            inner = [measure(callee, (*callers, function)) for callee in callees]
            known[function] = own + sum(count for count, _ in inner), max((d + 1 for _, d in inner), default=0)
        return known[function]

    operators, depth = measure(main, ())
    check_nesting(depth)
    limits.require_within(operators, limits.MOST_OPERATORS, "With its calls written out, the model has {} operators")
