"""`ferrule explain` says where each layer runs, why others refused it, and what passes between backends."""

import argparse
from collections import Counter
from collections.abc import Sequence
from typing import Any

import ferrule
from ferrule.cli import options
from ferrule.cli.backends import default_use
from ferrule.cli.flow import Node, flow
from ferrule.cli.terminal import counted, print_json, say
from ferrule.plugin import SHARED_HOST_MEMORY
from ferrule.runtime.partition import RUNTIME
from ferrule.text import shortened, table

_HOST = "host"  # Where the caller's arrays are.
_MEMORY = {True: "copied", False: "shared"}


def add_parser(commands: Any) -> None:
    summary = "show where each layer runs, why other backends refused it, and the copies between backends"
    options.add_model(options.add_command(commands, "explain", summary, _run))


def _run(arguments: argparse.Namespace) -> None:
    graph = options.load_graph(arguments)
    session = options.open_session(arguments, graph)
    report = {
        "inputs": {name: str(info) for name, info in session.inputs.items()},
        "outputs": {name: str(info) for name, info in session.outputs.items()},
        "layers": list(map(vars, session.placement)),
        "crossings": _crossings(flow(graph, session), session),
        "left_out": {} if arguments.backends else _left_out(session),
    }
    if arguments.json:
        print_json(report)
    else:
        _print(report)


def _crossings(nodes: Sequence[Node], session: ferrule.Session) -> list[dict[str, Any]]:
    """A tensor crosses once to each backend that reads it. Inputs and outputs count only if they change memory."""

    def memory(node: Node) -> object:
        return SHARED_HOST_MEMORY if node.backend in (None, RUNTIME) else session.memory(str(node.backend))

    found = {}
    for node in nodes:
        for tensor, maker in node.sources:
            copied, source, target = memory(maker) is not memory(node), maker.backend or _HOST, node.backend or _HOST
            if copied or (source != target and _HOST not in (source, target)):
                entry = {"tensor": maker.name, "type": str(tensor.info), "from": source, "to": target, "copied": copied}
                found[tensor, target] = entry
    return list(found.values())


def _left_out(session: ferrule.Session) -> dict[str, str]:
    """The installed backends that the Session did not even ask, each with the reason."""
    reasons = {}
    for info in ferrule.backends():
        try:
            session.memory(info.name)
        except ferrule.InputError:
            reasons[info.name] = f"used by default: {default_use(info)}" if info.available else info.detail
    return reasons


def _print(report: dict[str, Any]) -> None:
    layers, crossings = report["layers"], report["crossings"]
    _section(["", "name", "type"], [[end, *item] for end in ("input", "output") for item in report[f"{end}s"].items()])
    _section(
        ["kind", "backend", "layer", "refused by"],
        [[layer["kind"], layer["backend"], shortened(layer["name"]), _refusals(layer)] for layer in layers],
    )
    _section(
        ["from", "to", "memory", "tensor", "type"],
        [[c["from"], c["to"], _MEMORY[c["copied"]], shortened(c["tensor"]), c["type"]] for c in crossings],
    )
    refused = Counter((name, layer["kind"], why) for layer in layers for name, why in layer["refusals"].items())
    _section(
        ["refused by", "kind", "layers", "reason"], [[n, k, count, w] for (n, k, w), count in refused.most_common()]
    )
    shares = Counter(layer["backend"] for layer in layers).most_common()
    copies = sum(crossing["copied"] for crossing in crossings)
    say(f"Layers: {', '.join(f'{count} on {name}' for name, count in shares) or 'none'}.")
    say(f"Between backends: {counted(copies, 'tensor')} copied, {len(crossings) - copies} shared.")
    for name, why in report["left_out"].items():
        say(f"{name} was not asked ({why}).")


def _refusals(layer: dict[str, Any]) -> str:
    return "; ".join(f"{name}: {why}" for name, why in layer["refusals"].items())


def _section(headings: list[str], rows: list[list[Any]]) -> None:
    if rows:
        print(table(dict.fromkeys(headings, ""), rows), end="\n\n")
