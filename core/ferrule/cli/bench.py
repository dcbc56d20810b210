"""`ferrule bench` times each backend and precision beside the format's own runtime, and names the fastest."""

import argparse
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import ferrule
from ferrule.cli import inputs, options, timing
from ferrule.cli.cold_start import cold_start
from ferrule.cli.contestants import Feeds, OnFerrule, Run, on_litert, on_onnxruntime
from ferrule.cli.difference import difference
from ferrule.cli.terminal import counted, note, print_json, progress, say
from ferrule.graph import Array
from ferrule.plugin.registry import plugin_named
from ferrule.text import table

_PERCENTILES = (50, 90, 99)
_FEWEST_RUNS = 3
_COLUMNS = {"set-up": "", "precision": "", "p50 ms": ".3f", "p90 ms": ".3f", "p99 ms": ".3f", "runs": "d"}
_COLUMNS |= {"start ms": ".0f", "memory MB": ".0f", "peak MB": ".0f", "error": ".0e", "layers": ""}


@dataclass
class _Entrant:
    """A peer has no `backends`."""

    name: str
    start: Callable[[], Run]
    backends: list[str] | None = None
    precision: str | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    outputs: list[Array] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"{self.name} ({self.precision})" if self.precision else self.name


def add_parser(commands: Any) -> None:
    summary = "time each backend and precision, beside onnxruntime or LiteRT if installed"
    parser = options.add_command(commands, "bench", summary, _run)
    options.add_model(parser, "time each of these (default: all that are available)")
    inputs.add_options(parser)
    parser.add_argument("--seconds", type=_duration, default=1, metavar="S", help="of runs for each (default: 1)")
    parser.add_argument("--no-peers", action="store_true", help="leave out onnxruntime and LiteRT")


def _duration(text: str) -> float:
    if 0 < float(text) < math.inf:
        return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def _run(arguments: argparse.Namespace) -> None:
    graph = options.load_graph(arguments)
    feeds = inputs.gather(arguments, options.open_session(arguments, graph, backends=None))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = arguments.threads or cores
    entrants = [*_set_ups(arguments, feeds, threads), *_peers(arguments, graph, feeds, threads)]
    runs, failures = _warm_up(entrants)
    entrants = [entrant for entrant in entrants if entrant.label in runs]
    if not any(entrant.backends for entrant in entrants):
        raise next(iter(failures.values()))
    times = _race(runs, arguments.seconds)
    for entrant in entrants:
        entrant.figures |= {f"p{n}_seconds": float(np.percentile(times[entrant.label], n)) for n in _PERCENTILES}
        entrant.figures |= {
            "runs": len(times[entrant.label]),
            "error": difference(entrant.outputs, entrants[0].outputs),
        }
    ranked = sorted(entrants, key=lambda entrant: entrant.figures["p50_seconds"])
    contenders = [entrant for entrant in ranked if not _repeats_exact(entrant, entrants)]
    if arguments.json:
        failed = {label: str(error) for label, error in failures.items()}
        results = list(map(_report, ranked))
        print_json({"threads": threads, "results": results, "fastest": _report(contenders[0]), "failures": failed})
        return
    print(table(_COLUMNS, map(_row, ranked)), end="\n\n")
    for label, error in failures.items():
        say(f"{label} failed: {error}")
    say(f"With {counted(threads, 'thread')}. Errors are against {entrants[0].label}.", *_verdict(contenders))


def _set_ups(arguments: argparse.Namespace, feeds: Feeds, threads: int) -> Iterator[_Entrant]:
    """Layers that a backend refuses go to the default backends that take models of any size."""
    working = [info for info in ferrule.backends() if info.available]
    fallbacks = [info.name for info in working if info.priority is not None and not info.minimum_work]
    for name in dict.fromkeys(arguments.backends or [info.name for info in working]):
        if not (info := plugin_named(name).info).available:
            raise ferrule.BackendError(f"Backend {name!r} is not available: {info.detail}")
        for precision in [arguments.precision] if arguments.precision else options.PRECISIONS:
            backends = [name, *(fallbacks[fallbacks.index(name) + 1 :] if name in fallbacks else fallbacks)]
            chosen = {"backends": backends, "precision": precision, "options": options.backend_options(arguments)}
            start = partial(OnFerrule, arguments.model, feeds, threads, signature=arguments.signature, **chosen)
            yield _Entrant(name, start, backends, precision)


def _peers(arguments: argparse.Namespace, graph: ferrule.Graph, feeds: Feeds, threads: int) -> Iterator[_Entrant]:
    """LiteRT knows the inputs by their tensors' names, and is timed on the main signature only."""
    if arguments.no_peers or arguments.signature:
        return
    with arguments.model.open("rb") as file:
        is_tflite = file.read(8)[4:] == b"TFL3"
    name, package = ("LiteRT", "ai_edge_litert") if is_tflite else ("onnxruntime", "onnxruntime")
    if not find_spec(package):
        note(f"To time {name} as well: pip install {package.replace('_', '-')}")
    elif is_tflite:
        named = feeds | {alias: feeds[given] for alias, given in graph.aliases.items() if given in feeds}
        yield _Entrant(name, partial(on_litert, arguments.model, named, threads))
    else:
        yield _Entrant(name, partial(on_onnxruntime, arguments.model, feeds, threads))


def _warm_up(entrants: Sequence[_Entrant]) -> tuple[dict[str, Run], dict[str, ferrule.FerruleError]]:
    """Each starts in a process of its own first, so one that crashes takes no other with it."""
    runs, failures = {}, {}
    with progress("Starting", len(entrants)) as advance:
        for entrant in entrants:
            try:
                entrant.figures |= cold_start(entrant.start)._asdict()
                run = entrant.start()
                entrant.outputs, runs[entrant.label] = run(), run
                if isinstance(run, OnFerrule):
                    entrant.figures["layers"] = Counter(layer.backend for layer in run.session.placement)
            except ferrule.FerruleError as error:
                failures[entrant.label] = error
            except Exception as error:  # A peer may raise anything.
                failures[entrant.label] = ferrule.BackendError(" ".join(str(error).split()))
            advance()
    return runs, failures


def _race(runs: dict[str, Run], seconds: float) -> dict[str, list[float]]:
    """A slow contestant leaves once it has had its time."""
    times: dict[str, list[float]] = {label: [] for label in runs}
    turns = max(math.ceil(seconds / timing.BLOCK_SECONDS), _FEWEST_RUNS)
    with progress("Timing", turns) as advance:
        for turn in range(turns):
            left = {k: run for k, run in runs.items() if sum(times[k]) < seconds or len(times[k]) < _FEWEST_RUNS}
            for label, block in timing.take_turns(left, turn).items() if left else ():
                times[label] += block
            advance()
    return times


def _repeats_exact(entrant: _Entrant, entrants: Sequence[_Entrant]) -> bool:
    """Where "fast" changes no bit of the result, any lead that it has is noise."""
    twins = [other for other in entrants if other.name == entrant.name and other.precision == "exact"]
    return entrant.precision == "fast" and any(not difference(entrant.outputs, twin.outputs) for twin in twins)


def _report(entrant: _Entrant) -> dict[str, Any]:
    return {"name": entrant.name, "backends": entrant.backends, "precision": entrant.precision, **entrant.figures}


def _row(entrant: _Entrant) -> list[object]:
    figures = entrant.figures
    times = [figures[f"p{n}_seconds"] * 1e3 for n in _PERCENTILES]
    memory = [figures[key] and figures[key] / 1e6 for key in ("resident_bytes", "peak_bytes")]
    start = figures["start_seconds"] * 1e3
    layers = ", ".join(f"{count} {name}" for name, count in figures.get("layers", {}).items())
    return [entrant.name, entrant.precision, *times, figures["runs"], start, *memory, figures["error"], layers]


def _verdict(ranked: Sequence[_Entrant]) -> list[str]:
    ours = next(entrant for entrant in ranked if entrant.backends)
    ratios = [
        f", at {peer.figures['p50_seconds'] / ours.figures['p50_seconds']:.2f}x the speed of {peer.name}"
        for peer in ranked
        if not peer.backends
    ]
    lead = "Fastest:" if ranked[0] is ours else f"Fastest: {ranked[0].name}. Ferrule's best is"
    call = f"ferrule.Session(model, backends={ours.backends}, precision={ours.precision!r})"
    return [f"{lead} {ours.label}{''.join(ratios)}.", f"  {call}"]
