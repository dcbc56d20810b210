"""`ferrule profile` times each layer, and gives a table, a Chrome trace and a page."""

import argparse
from pathlib import Path
from typing import Any

from ferrule import InputError
from ferrule.cli import inputs, options, page
from ferrule.cli.flow import flow
from ferrule.cli.terminal import counted, note, print_json, progress


def add_parser(commands: Any) -> None:
    parser = options.add_command(commands, "profile", "time each layer: a table, a trace and an HTML page", _run)
    options.add_model(parser)
    inputs.add_options(parser)
    parser.add_argument("--runs", type=options.positive, default=10, metavar="N", help="default: 10")
    parser.add_argument("--trace", type=Path, metavar="FILE.json", help="write a Chrome trace, which Perfetto opens")
    parser.add_argument("--html", type=Path, metavar="FILE.html", help="write a page with the graph and its times")


def _run(arguments: argparse.Namespace) -> None:
    targets = [path for path in (arguments.trace, arguments.html) if path]
    for path in targets:
        options.check_target(path, *inputs.files(arguments))
    if len({path.resolve() for path in targets}) < len(targets):
        raise InputError("The trace and the page need a file each")
    graph = options.load_graph(arguments)
    session = options.open_session(arguments, graph)
    feeds = inputs.gather(arguments, session)
    with progress(f"Timing {counted(arguments.runs, 'run')}"):
        profile = session.profile(feeds, arguments.runs)
    timings = profile.timings()
    if arguments.trace:
        profile.save(arguments.trace)
    if arguments.html:
        shapes = ", ".join(f"{name}: {array.dtype}{list(array.shape)}" for name, array in feeds.items())
        subtitle = f"Medians of {counted(arguments.runs, 'run')}, each step by itself. {shapes}"
        arguments.html.write_text(page.render(arguments.model.name, subtitle, flow(graph, session), timings), "utf-8")
    if arguments.json:
        arenas = {kind: arena._asdict() for kind, arena in profile.arenas.items()}
        steps, seconds = list(map(page.describe, timings)), sum(timing.seconds for timing in timings)
        print_json({"runs": profile.runs, "seconds": seconds, "steps": steps, "arenas": arenas})
    else:
        print(profile)
    for path in targets:
        note(f"Wrote {path}")
