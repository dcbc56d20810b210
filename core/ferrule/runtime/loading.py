"""Loads models with the operators and formats that plugins add."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from ferrule import formats
from ferrule.formats.extensions import Operator
from ferrule.graph import Graph
from ferrule.plugin.registry import all_plugins
from ferrule.runtime.backend import blaming


class _PluginOperators(Mapping[str, Operator]):
    """Loads the plugins only once an importer meets an operator that it lacks."""

    @cached_property
    def _table(self) -> dict[str, Operator]:
        table: dict[str, Operator] = {}
        for plugin in reversed(all_plugins()):
            with blaming(f"Plugin {plugin.info.name!r} could not list its operators"):
                table.update(plugin.hooks.ferrule_operators() or {})
        return table

    def __getitem__(self, name: str) -> Operator:
        return self._table[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)


def _read_with_plugins(data: bytes) -> Graph | None:
    for plugin in all_plugins():
        with blaming(f"Plugin {plugin.info.name!r} could not read the model"):
            graph = plugin.hooks.ferrule_read_model(data=data)
            if not isinstance(graph, Graph | None):
                raise TypeError(f"ferrule_read_model returned {graph!r} instead of a Graph")
        if graph:
            return graph
    return None


def extensions() -> formats.Extensions:
    return formats.Extensions(_PluginOperators(), [_read_with_plugins])


def load(source: formats.Source, signature: str | None = None) -> Graph:
    """Read a model from a path or from a file's bytes. `signature` picks one of a TFLite file's."""
    return formats.load(source, extensions(), signature)
