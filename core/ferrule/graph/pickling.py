"""Pickles a Graph so that another process can use it."""

from collections.abc import Callable
from typing import IO, Any

import cloudpickle

from ferrule.graph import dims
from ferrule.graph.graph import Graph


def dump(graph: Graph, file: IO[bytes]) -> None:
    """`pickle.load` reads it back."""
    _Pickler(file).dump(graph)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Makes sizes anew, since their order and serial numbers hold in one process only."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._renewed: dict[int, dims.Symbol | None] = {}  # Filled as the pickle is read.

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is dims.Symbol and value.serial:
            return _symbol, (self._renewed, value.name, value.serial, value.signed)
        if kind is dims._Call:
            return _call, (value.function, value.arguments, value.signed)
        return super().reducer_override(value)


def _symbol(renewed: dict[int, dims.Symbol | None], name: str, serial: int, signed: bool) -> dims.Symbol | None:
    return renewed.setdefault(serial, dims.as_symbol(dims.fresh(name, signed)))


def _call(function: Callable[..., int], arguments: tuple[Any, ...], signed: bool) -> dims._Call:
    ordered = sorted(arguments, key=id) if function is dims._broadcast else arguments
    return dims._Call(function, tuple(ordered), signed)
