"""`ferrule compare` runs two set-ups layer by layer, and names the first layer whose results differ."""

import argparse
import math
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ferrule import Graph
from ferrule.cli import inputs, options
from ferrule.cli.difference import difference
from ferrule.cli.terminal import counted, print_json, progress, say
from ferrule.graph import Array
from ferrule.runtime.partition import Placement
from ferrule.text import shortened, table

_DIFFERENT = 1
_TOLERANCE, _HALF_TOLERANCE = 1e-3, 1e-2
_FALLBACK = "reference"


def add_parser(commands: Any) -> None:
    summary = "run two set-ups layer by layer, and name the first layer that differs"
    parser = options.add_command(commands, "compare", summary, _run)
    options.add_model(parser, "the backends under test (default: a Session's own choice)")
    parser.add_argument(
        "-a", "--against", type=options.names, default=[_FALLBACK], metavar="A,B", help=f"default: {_FALLBACK}"
    )
    parser.add_argument("--against-precision", choices=options.PRECISIONS, default="exact", help="default: exact")
    meaning = f"the error allowed, as a share of a tensor's largest value (default: {_TOLERANCE}; 0 for integers)"
    parser.add_argument("--tolerance", type=float, metavar="X", help=meaning)
    inputs.add_options(parser)


def _run(arguments: argparse.Namespace) -> int:
    graph = options.load_graph(arguments)
    tested = {"backends": arguments.backends and [*arguments.backends, _FALLBACK]}
    trusted = {"backends": [*arguments.against, _FALLBACK], "precision": arguments.against_precision}
    session = options.open_session(arguments, graph, **tested)
    feeds = inputs.gather(arguments, session)
    with progress("Running"):
        fused = session.run(feeds)
    layers, wanted = _compare_layers(arguments, graph, feeds, tested, trusted)
    outputs = [{"name": name, **_verdict([fused[name]], [wanted[name]], arguments.tolerance)} for name in wanted]
    first = next((layer for layer in layers if layer["differs"]), None)
    same = not any(entry["differs"] for entry in (*layers, *outputs))
    report = {"same": same, "first_difference": first, "layers": layers, "outputs": outputs}
    if arguments.json:
        print_json(report)
    else:
        _print(report)
    return 0 if same else _DIFFERENT


def _compare_layers(
    arguments: argparse.Namespace,
    graph: Graph,
    feeds: Mapping[str, Array],
    tested: Mapping[str, Any],
    trusted: Mapping[str, Any],
) -> tuple[list[dict[str, Any]], dict[str, Array]]:
    """A verdict on each execution of a layer, in order, and the trusted outputs."""
    waiting: dict[tuple[str, str], deque[tuple[str, Sequence[Array]]]] = defaultdict(deque)
    layers = []

    def keep(place: Placement, arrays: Sequence[Array]) -> None:
        waiting[place.name, place.kind].append((place.backend, arrays))

    def check(place: Placement, arrays: Sequence[Array]) -> None:
        queue = waiting[place.name, place.kind]
        against, wanted = queue.popleft() if queue else (None, [])  # The other set-up took another branch.
        identity = {"name": place.name, "kind": place.kind, "backend": place.backend, "against": against}
        layers.append(identity | _verdict(arrays, wanted, arguments.tolerance))

    outputs = _observe(arguments, graph, feeds, trusted, keep)
    _observe(arguments, graph, feeds, tested, check)
    return layers, outputs


def _observe(
    arguments: argparse.Namespace,
    graph: Graph,
    feeds: Mapping[str, Array],
    set_up: Mapping[str, Any],
    see: Callable[[Placement, Sequence[Array]], None],
) -> dict[str, Array]:
    def debug(place: Placement, *arrays: Array) -> None:
        see(place, arrays)
        advance()

    session = options.open_session(arguments, graph, debug=debug, **set_up)
    with progress("Running layer by layer", len(session.placement)) as advance:
        return session.run(feeds)


def _verdict(got: Sequence[Array], wanted: Sequence[Array], tolerance: float | None) -> dict[str, Any]:
    error = difference(got, wanted)
    if tolerance is None:
        tolerance = max(map(_usual_tolerance, got), default=0)
    return {"error": error, "tolerance": tolerance, "differs": error > tolerance}


def _usual_tolerance(array: Array) -> float:
    return 0 if array.dtype.kind in "biu" else _TOLERANCE if array.itemsize >= 4 else _HALF_TOLERANCE


def _print(report: dict[str, Any]) -> None:
    for entries, keys in (report["layers"], ["kind", "backend", "against"]), (report["outputs"], []):
        columns = {**dict.fromkeys(keys, ""), "error": ".1e", "": "", "layer" if keys else "output": ""}
        rows = [
            [*map(e.get, keys), e["error"], "differs" if e["differs"] else "", shortened(e["name"])] for e in entries
        ]
        print(table(columns, rows), end="\n\n")
    say(*_conclusion(report))


def _conclusion(report: dict[str, Any]) -> list[str]:
    first, layers = report["first_difference"], report["layers"]
    if report["same"]:
        worst = max((entry["error"] for entry in (*layers, *report["outputs"])), default=0)
        return [
            f"No difference in {counted(len(layers), 'layer')} or in the outputs. The largest error is {worst:.1e}."
        ]
    if not first:
        return ["Every layer agrees when it runs by itself, but the outputs differ when layers are fused."]
    how = f"error {first['error']:.1e}, where {first['tolerance']:g} is allowed"
    how = "its shape, NaNs or infinities differ" if math.isinf(first["error"]) else how
    how = "it draws new random numbers in every run" if first["kind"] == "Random" else how
    return [f"The first layer that differs is {first['name']!r} ({first['kind']}) on {first['backend']}: {how}."]
