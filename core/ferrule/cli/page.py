"""The profile as one HTML file: the graph coloured by backend, with each layer's time."""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.resources import files
from string import Template
from typing import Any

from ferrule.cli.flow import Node
from ferrule.cli.layout import NODE_WIDTH, lay_out
from ferrule.runtime.profile import Timing
from ferrule.text import printable


def render(title: str, subtitle: str, nodes: Sequence[Node], timings: Sequence[Timing]) -> str:
    """The model's text reaches the page only as JSON, and the page may run no script but its own."""
    numbers = {node: number for number, node in enumerate(nodes)}
    sources = [list(dict.fromkeys(numbers[maker] for _, maker in node.sources)) for node in nodes]
    layout, owners = lay_out(sources), _owners(nodes, timings)
    data = {
        "title": title,
        "subtitle": subtitle,
        "nodeWidth": NODE_WIDTH,
        "nodes": [
            {
                **{key: getattr(node, key) for key in ("name", "kind", "backend", "results")},
                "refusals": list(node.refusals.items()),
                "sources": read,
                "row": row,
                "track": list(track.values()),
            }
            for node, read, row, track in zip(nodes, sources, layout.rows, layout.tracks, strict=True)
        ],
        "steps": [describe(timing) | {"node": owner} for timing, owner in zip(timings, owners, strict=True)],
    }
    markup, style, script = (_template(f"profile.{suffix}") for suffix in ("html", "css", "js"))
    return Template(markup).substitute(
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(_shown(data), separators=(",", ":")).replace("<", "\\u003c"),
    )


def describe(timing: Timing) -> dict[str, Any]:
    identity = {key: getattr(timing.workload, key, None) for key in ("id", "kind", "backend", "prepare_seconds")}
    return {key: getattr(timing, key) for key in ("name", "kernel", "seconds", "operations", "nbytes")} | identity


def _template(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text("utf-8")


def _shown(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _shown(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_shown, value))
    return printable(value) if isinstance(value, str) else value


def _owners(nodes: Sequence[Node], timings: Sequence[Timing]) -> list[int | None]:
    """The layer that each timing belongs to. A workload has the name of a layer, which several layers may share.

    Each takes a free namesake of its own kind if there is one, and else the likeliest of the rest.
    """
    namesakes = defaultdict(list)
    for number, node in enumerate(nodes):
        namesakes[node.name, node.backend].append(number)
    workloads = {index: timing.workload for index, timing in enumerate(timings) if timing.workload}
    owners: dict[int, int] = {}
    taken: set[int] = set()
    for strict in (True, False):
        for index, workload in workloads.items():
            found = namesakes[workload.name, workload.backend]
            found = [n for n in found if nodes[n].kind == workload.kind and n not in taken] if strict else found
            if found and index not in owners:
                owners[index] = min(found, key=lambda n: (nodes[n].kind == "Reshape", n in taken))
                taken.add(owners[index])
    return [owners.get(index) for index in range(len(timings))]
