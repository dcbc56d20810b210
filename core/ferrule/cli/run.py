"""`ferrule run` runs a model once, sums up its outputs and writes them to files."""

import argparse
import time
from collections import Counter
from typing import Any

import numpy as np

from ferrule.cli import inputs, options, outputs
from ferrule.cli.terminal import print_json, progress, say
from ferrule.graph import Array
from ferrule.text import table

_COLUMNS = {"output": "", "type": "", "min": ".6g", "mean": ".6g", "max": ".6g", "argmax": "d", "file": ""}


def add_parser(commands: Any) -> None:
    parser = options.add_command(commands, "run", "run a model once, and write its outputs to files", _run)
    options.add_model(parser)
    inputs.add_options(parser)
    meaning = "a .npz file or a folder for all outputs, or a .npy file or a picture for one"
    parser.add_argument("-o", "--output", action="append", default=[], metavar="[NAME=]PATH", help=meaning)


def _run(arguments: argparse.Namespace) -> None:
    session = options.open_session(arguments, options.load_graph(arguments) if arguments.signature else arguments.model)
    feeds = inputs.gather(arguments, session, mix=False)
    files = outputs.plan(arguments.output, session.outputs, inputs.files(arguments))
    with progress("Running"):
        start = time.perf_counter()
        results = session.run(feeds)
        seconds = time.perf_counter() - start
    for path, names in files.items():
        outputs.write(path, {name: results[name] for name in names})
    summaries = [
        {"name": name, **_summary(array), "files": [str(path) for path in files if name in files[path]]}
        for name, array in results.items()
    ]
    layers = Counter(layer.backend for layer in session.placement)
    if arguments.json:
        print_json({"outputs": summaries, "seconds": seconds, "layers": layers})
        return
    print(table(_COLUMNS, map(_row, summaries)))
    shares = ", ".join(f"{count} on {backend}" for backend, count in layers.items())
    say("", f"One run took {seconds * 1e3:.2f} ms. Layers: {shares or 'none'}.")


def _summary(array: Array) -> dict[str, Any]:
    figures = dict.fromkeys(["min", "mean", "max", "argmax"])
    if array.size and array.dtype.kind != "c":
        values = array if array.dtype.kind in "iuf" else array.astype(np.float32)
        with np.errstate(all="ignore"):
            found = values.min(), values.mean(dtype=np.float64), values.max(), values.argmax()
        figures = {key: figure.item() for key, figure in zip(figures, found, strict=True)}
    return {"dtype": str(array.dtype), "shape": list(array.shape), **figures}


def _row(summary: dict[str, Any]) -> list[object]:
    figures = [summary[key] for key in ("min", "mean", "max", "argmax")]
    return [summary["name"], f"{summary['dtype']}{summary['shape']}", *figures, ", ".join(summary["files"])]
