"""What Ferrule costs besides a steady run: loading, memory, new shapes, batches and a call."""

import argparse
import importlib
import multiprocessing
import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import ferrule
from ferrule.cli.cold_start import cold_start
from ferrule.cli.contestants import OnFerrule, Run, on_onnxruntime
from ferrule.cli.timing import interleaved, seconds_for, wait_until_idle
from fetch import MODELS
from layers import write_model
from peers import on_native
from race import GROUPS, Case, parse_case
from report import as_markdown

Rows = Iterator[list[str]]
IMPORTS = "ferrule.runtime.session", "ferrule.formats.onnx", "ferrule.formats.tflite", "ferrule_neon.backend"
PEER_IMPORTS = "onnxruntime", "ai_edge_litert.interpreter"
on_neon = partial(OnFerrule, backends=["neon"])


def load_seconds(start: partial) -> float:
    for name in IMPORTS + PEER_IMPORTS:
        importlib.import_module(name)
    return seconds_for(start)


def loading(threads: int) -> Rows:
    """Each figure comes from a new process. Memory is the peak beyond Python and numpy, imports included."""
    yield ["Model", "Load ms", "Native load ms", "Peak MB", "Native peak MB"]
    for case in (parse_case(name, MODELS) for name in GROUPS["float"]):
        starts = [partial(contestant, case.model, case.feeds, threads) for contestant in (on_neon, on_native)]
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as child:
            seconds = np.reshape(list(child.map(load_seconds, starts * 3)), (3, 2)).min(axis=0)
        peaks = [cold_start(start).peak_bytes for start in starts]
        yield [case.label, *(f"{1e3 * each:.0f}" for each in seconds), *(f"{peak / 1e6:.0f}" for peak in peaks)]


def at_length(case: Case, length: int) -> dict[str, np.ndarray]:
    feeds = {name: array[:, :length].copy() if array.ndim == 2 else array for name, array in case.feeds.items()}
    return feeds | ({"input_lengths": np.array([length])} if "input_lengths" in feeds else {})


def rested_seconds(run: Run) -> float:
    wait_until_idle()
    return seconds_for(run)


def new_shapes(threads: int) -> Rows:
    """Every length is seen once, in a shuffled order. A second run then shows what the new shape added."""
    yield ["Model", "Lengths", "Mean ms", "onnxruntime ms", "Ratio", "A new shape adds, ms"]
    for name, lengths in (("minilm", range(4, 129)), ("piper_ljspeech", range(4, 65))):
        case, feeds, times = parse_case(name, MODELS), {}, []
        ours, theirs = on_neon(case.model, feeds, threads), on_onnxruntime(case.model, feeds, threads)
        for length in np.random.default_rng(0).permutation(lengths):
            feeds |= at_length(case, length)
            times.append([rested_seconds(run) * 1e3 for run in (ours, theirs, ours)])
        first, peer, _ = np.mean(times, axis=0)
        added = statistics.median(new - again for new, _, again in times)
        yield [name, str(len(lengths)), f"{first:.1f}", f"{peer:.1f}", f"{peer / first:.2f}x", f"{added:.1f}"]


def batches(threads: int) -> Rows:
    yield ["Model", *(f"Batch {size}, ms an item" for size in (1, 8, 64))]
    for name in ("resnet18", "mobilenetv2", "mobilenetv3_small", "ppocr_cls", "minilm"):
        case = parse_case(name, MODELS)
        session = ferrule.Session(case.model, backends=["neon"], threads=threads)
        feeds = {size: {key: array.repeat(size, 0) for key, array in case.feeds.items()} for size in (1, 8, 64)}
        seconds = interleaved({size: partial(session.run, batch) for size, batch in feeds.items()}, rounds=3)
        yield [name, *(f"{1e3 * each / size:.2f}" for size, each in seconds.items())]


def call(threads: int) -> Rows:
    yield ["Model", "Call, us", "onnxruntime, us"]
    feeds = {"x": np.zeros(16, np.float32)}
    with tempfile.TemporaryDirectory() as folder:
        write_model(path := Path(folder, "relu.onnx"), "Relu", {}, feeds, [])
        session = ferrule.Session(path, backends=["neon"], threads=threads)
        runs = {"neon": partial(session.run, feeds), "onnxruntime": on_onnxruntime(path, feeds, threads)}
    yield ["Relu of 16 floats", *(f"{seconds * 1e6:.1f}" for seconds in interleaved(runs, rounds=10).values())]


TABLES = {table.__name__: table for table in (loading, new_shapes, batches, call)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=f"any of {list(TABLES)}")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    for table in args.tables:
        print(as_markdown(list(TABLES[table](args.threads))), end="\n\n", flush=True)
