"""Races the cl backend against PyTorch with cuDNN on an NVIDIA GPU, in one interleaved run, and checks the answers.

Times are medians in ms, and a ratio above 1 means that Ferrule is faster. Needs torch, onnxruntime and pillow.
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch

import ferrule
import match
from ferrule.cli.contestants import Feeds, on_onnxruntime
from ferrule.cli.timing import interleaved
from fetch import MANIFEST, MODELS, fetch, sample_inputs
from gpu_peer import Network, Replay, simplified
from report import as_markdown

DEFAULT_WORK = [f"{name}:{batch}" for name in ("resnet18", "resnet50", "mobilenetv2", "minilm") for batch in (1, 32)]
DEFAULT_WORK += ["espcn_x2:1"]
RATIOS = [("exact", "fp32"), ("exact", "fp32 pinned"), ("exact", "eager"), ("pinned", "fp32"), ("tuned", "fp32")]
RATIOS += [("portable", "fp32"), ("fast", "fp16")]
Seconds = dict[str, float]


def prepared(work: str, folder: Path, scratch: Path) -> tuple[dict, Path, Feeds]:
    """`work` is NAME:BATCH or NAME:SHAPE. A shape replaces the one in the file."""
    name, shape = work.split(":")
    entry, model, sizes = MANIFEST[f"{name}.onnx"], fetch(f"{name}.onnx", folder), list(map(int, shape.split("x")))
    entry = match.with_shapes(entry, [[*sizes, *spec["shape"][len(sizes) :]] for spec in entry["inputs"].values()])
    if len(sizes) > 1:
        proto, model = onnx.load(model), scratch / f"{name}_{shape}.onnx"
        for dim, size in zip(proto.graph.input[0].type.tensor_type.shape.dim, sizes, strict=True):
            dim.dim_value = size
        proto.graph.output[0].type.tensor_type.ClearField("shape")
        proto.graph.ClearField("value_info")
        onnx.save(proto, model)
    return entry, model, match.feeds(entry) if entry.get("needs_text") else sample_inputs(entry["inputs"])


def sessions_for(model: Path, tuning: str) -> dict[str, ferrule.Session]:
    session = partial(ferrule.Session, ferrule.load(model), ["cl"])
    portable, fast = session(options={"cl": {"tensor_cores": False}}), session(precision="fast")
    tuned = {} if tuning == "off" else {"tuned": session(options={"cl": {"tuning": tuning}})}
    return {"exact": session(), **tuned, "portable": portable, "fast": fast}


def better_layout(graph: ferrule.Graph, feeds: Feeds, dtype: torch.dtype) -> Replay:
    has_images = any(array.ndim == 4 for array in feeds.values())
    layouts = [torch.contiguous_format, torch.channels_last][: 1 + has_images]
    replays = {str(layout): Replay(Network(graph, feeds, layout, dtype), feeds) for layout in layouts}
    seconds = interleaved({name: replay.on_device for name, replay in replays.items()}, rounds=1)
    return replays[min(seconds, key=seconds.get)]


def from_host(session: ferrule.Session, feeds: Feeds) -> np.ndarray:
    return next(iter(session.run(feeds).values()))


def through_pinned_arrays(session: ferrule.Session, feeds: Feeds, shape: tuple[int, ...]) -> Callable[[], object]:
    """The caller keeps its input and output in pinned arrays, which the peers' callers do not."""
    memory = session.memory("cl")
    inputs = {name: memory.pinned(array.shape, array.dtype) for name, array in feeds.items()}
    for name, array in feeds.items():
        inputs[name][...] = array
    return partial(session.run, inputs, {name: memory.pinned(shape) for name in session.outputs})


def on_device(session: ferrule.Session, feeds: Feeds, shape: tuple[int, ...]) -> Callable[[], None]:
    memory, [name] = session.memory("cl"), session.outputs
    inputs, output = {name: memory.tensor(array) for name, array in feeds.items()}, memory.empty(shape)
    return lambda: session.run(inputs, {name: output})[name].wait()


def checked_errors(entry: dict, model: Path, feeds: Feeds, calls: dict[str, Callable[[], np.ndarray]]) -> Seconds:
    """Distances from onnxruntime on the batch's last item. Stops if any is beyond its tolerance."""
    [wanted] = on_onnxruntime(model, feeds, threads=0)()
    errors = {name: match.distance(entry, [call()[-1:]], [wanted[-1:]]) for name, call in calls.items()}
    if not all(
        error <= (0.1 if name in ("fast", "fp16") else match.tolerance(entry)) for name, error in errors.items()
    ):
        raise SystemExit(f"{model.name}: the answers differ from onnxruntime's by {errors}")
    return errors


def race(work: str, options: argparse.Namespace, scratch: Path) -> tuple[Seconds, Seconds]:
    """The times from host array to host array, and with the tensors on the device."""
    entry, model, feeds = prepared(work, options.folder, scratch)
    sessions, graph = sessions_for(model, options.tuning), simplified(model)
    peers = {"fp32": better_layout(graph, feeds, torch.float32), "fp16": better_layout(graph, feeds, torch.float16)}
    calls = {name: partial(from_host, session, feeds) for name, session in sessions.items()}
    calls |= {name: peer.from_host for name, peer in peers.items()}
    print(work, "errors:", {name: f"{error:.0e}" for name, error in checked_errors(entry, model, feeds, calls).items()})
    shape = calls["exact"]().shape
    resident = {name: on_device(session, feeds, shape) for name, session in sessions.items()}
    device = interleaved(resident | {name: peer.on_device for name, peer in peers.items()}, options.rounds)
    if options.device_only:
        return {}, device
    calls |= {"fp32 pinned": peers["fp32"].through_pinned_memory, "eager": peers["fp32"].eager}
    calls["pinned"] = through_pinned_arrays(sessions["exact"], feeds, shape)
    return interleaved(calls, options.rounds), device


def table(results: dict[str, Seconds]) -> str:
    names = list(next(iter(results.values())))
    pairs = [pair for pair in RATIOS if set(pair) <= set(names)]
    ratios = {work: [times[peer] / times[ours] for ours, peer in pairs] for work, times in results.items()}
    ratios["Geometric mean"] = [statistics.geometric_mean(column) for column in zip(*ratios.values(), strict=True)]
    rows = [["Model", *names, *(f"{ours} vs {peer}" for ours, peer in pairs)]]
    for work, row in ratios.items():
        times = [f"{results[work][name] * 1000:.3f}" if work in results else "" for name in names]
        rows.append([work, *times, *(f"{ratio:.2f}x" for ratio in row)])
    return as_markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", default=DEFAULT_WORK, help="such as resnet18:32 or resnet18:1x3x300x300")
    parser.add_argument("--folder", type=Path, default=MODELS, help="where the models are, or are fetched to")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--tuning", choices=["off", "saved", "search"], default="search")
    parser.add_argument("--device-only", action="store_true", help="leave out the times from host to host")
    options = parser.parse_args()
    print(next(backend.detail for backend in ferrule.backends() if backend.name == "cl"))
    print(f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}, on {torch.cuda.get_device_name()}")
    host, device = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for work in options.work:
            host[work], device[work] = race(work, options, Path(scratch))
    if not options.device_only:
        print(f"\nFrom host array to host array:\n\n{table(host)}")
    print(f"\nWith the tensors on the device:\n\n{table(device)}")


if __name__ == "__main__":
    with torch.inference_mode():
        main()
