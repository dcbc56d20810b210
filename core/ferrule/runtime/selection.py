"""Chooses a Session's backends, and opens them with the user's options."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ferrule.errors import BackendError, InputError
from ferrule.graph import Graph, Sizes, dims, layers
from ferrule.plugin import SessionOptions
from ferrule.plugin.options import option_values
from ferrule.plugin.registry import BACKENDS_VARIABLE, Plugin, all_plugins, names_from_environment, plugin_named
from ferrule.runtime.backend import Backend, blaming

_TYPICAL_SIZE = 256  # Stands for an input's open sizes, other than the batch, when work is estimated.


def open_backends(
    names: Sequence[str] | None, graph: Graph, common: SessionOptions, options: Mapping[str, Mapping[str, Any]]
) -> list[Backend]:
    """The options of a backend that goes unused are checked all the same, unless it is unavailable."""
    if not isinstance(options, Mapping) or not all(isinstance(given, Mapping) for given in options.values()):
        raise InputError(f"options must map each backend's name to a dict of its options, not {options!r}")
    plugins = _choose(names, graph)
    infos = [plugin.info for plugin in (*plugins, *map(plugin_named, options)) if plugin.info.available]
    values = {info.name: option_values(info.name, info.options, options.get(info.name, {})) for info in infos}
    return [Backend(plugin, dataclasses.replace(common, values=values[plugin.info.name])) for plugin in plugins]


def _choose(names: Sequence[str] | None, graph: Graph) -> list[Plugin]:
    """The named plugins; else the working ones that the environment names; else volunteers for a model this size."""
    if names is not None:
        if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
            raise InputError(f"backends must be a list of one or more names, such as ['reference'], not {names!r}")
        return [_working(name) for name in dict.fromkeys(names)]
    if listed := names_from_environment():
        with blaming(BACKENDS_VARIABLE):
            working = [name for name in listed if plugin_named(name).info.available]
            return [_working(name) for name in dict.fromkeys(working or listed)]
    volunteers = [p for p in all_plugins() if p.info.available and p.info.priority is not None]
    work = _estimated_work(graph) if any(plugin.info.minimum_work for plugin in volunteers) else 0
    return [plugin for plugin in volunteers if plugin.info.minimum_work <= work]


def _working(name: str) -> Plugin:
    plugin = plugin_named(name)
    if not plugin.info.available:
        raise BackendError(f"Backend {name!r} is not available: {plugin.info.detail}")
    return plugin


def _estimated_work(graph: Graph) -> int:
    """Multiply-adds of the layers whose sizes follow from the inputs'."""
    sizes = Sizes()
    for tensor in graph.inputs.values():
        for axis, size in enumerate(tensor.shape):
            if symbol := dims.as_symbol(size):
                sizes.values.setdefault(symbol, _TYPICAL_SIZE if axis else 1)
    computing = [layer for layer in graph.layers if not isinstance(layer.descriptor, layers.Control)]
    amounts = [layer.descriptor.work([t.info for t in layer.inputs], layer.outputs[0].info) for layer in computing]
    total = 0
    for amount in amounts:
        if dims.symbols_in([amount]) <= sizes.values.keys():
            with suppress(InputError):  # The typical sizes need not suit the model.
                total += max(sizes.of(amount), 0)
    return total
