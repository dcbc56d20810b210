"""Races the cl backend against PyTorch with cuDNN on an NVIDIA GPU, in one interleaved run, and checks the answers.

Times are medians, from host array to host array unless they say "device". A ratio above 1 means that Ferrule is faster.
Needs torch, onnxruntime and pillow.
"""

import argparse
import statistics
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import ferrule
import match
from ferrule.cli.contestants import Feeds, on_onnxruntime
from ferrule.cli.timing import interleaved, seconds_for
from ferrule_cl.discovery import default_device
from ferrule_cl.steps import LinkedLaunches
from fetch import MANIFEST, MODELS, fetch, sample_inputs
from gpu_peer import Network, Replay
from report import as_markdown

DEFAULT_MODELS = ["resnet18.onnx", "mobilenetv2.onnx", "ppocr_det.onnx", "espcn_x2.onnx"]
PEERS = ["graph", "pinned graph", "eager tf32"]
HEADER = ["Model", "Batch", "Ferrule ms", *(f"{peer} ms" for peer in PEERS), *(f"vs {peer}" for peer in PEERS)]
HEADER += ["Ferrule device ms", "graph device ms", "vs graph, device", "Error"]


def better_layout(model: Path, feeds: Feeds) -> Replay:
    layouts = torch.contiguous_format, torch.channels_last
    replays = {str(layout): Replay(Network(model, feeds, layout), feeds) for layout in layouts}
    seconds = interleaved({name: replay.on_device for name, replay in replays.items()}, rounds=1)
    return replays[min(seconds, key=seconds.get)]


def device_seconds(session: ferrule.Session, feeds: Feeds, replay: Replay) -> tuple[float, float]:
    """Ferrule's and the graph's time from the first launch to the end of the last kernel."""
    queue, execute, ours, theirs = default_device().queue, LinkedLaunches.execute, [], []

    def timed(step: LinkedLaunches) -> None:
        queue.finish()
        ours.append(seconds_for(lambda: (execute(step), queue.finish())))

    with mock.patch.object(LinkedLaunches, "execute", timed):
        for _ in range(3):
            for _ in range(10):
                session.run(feeds)
            theirs += [seconds_for(replay.on_device) for _ in range(10)]
    return statistics.median(ours), statistics.median(theirs)


def checked_error(model: Path, feeds: Feeds, answers: dict[str, np.ndarray]) -> float:
    """Ferrule's distance from onnxruntime. Stops if any answer is beyond the model's tolerance."""
    entry, wanted = MANIFEST[model.name], on_onnxruntime(model, feeds, threads=0)()
    errors = {name: match.distance(entry, [answer], wanted) for name, answer in answers.items()}
    if not max(errors.values()) <= match.tolerance(entry) or np.isnan(list(errors.values())).any():
        raise SystemExit(f"{model.name}: the answers differ from onnxruntime's by {errors}")
    return errors["Ferrule"]


def race(model: Path, session: ferrule.Session, feeds: Feeds, rounds: int) -> tuple[list[str], list[float]]:
    """The cells of one row of the table, and its ratios."""
    replay = better_layout(model, feeds)
    exact = {
        "Ferrule": lambda: next(iter(session.run(feeds).values())),
        "graph": replay.from_host,
        "pinned graph": replay.through_pinned_memory,
    }
    error = checked_error(model, feeds, {name: call() for name, call in exact.items()})
    ours, *peers = interleaved(exact | {"eager tf32": replay.eager}, rounds).values()
    on_device = device_seconds(session, feeds, replay)
    ratios = [*(peer / ours for peer in peers), on_device[1] / on_device[0]]
    times = [f"{seconds * 1000:.3f}" for seconds in (ours, *peers, *on_device)]
    speed_ups = [f"{ratio:.2f}x" for ratio in ratios]
    return [*times[:-2], *speed_ups[:-1], *times[-2:], speed_ups[-1], f"{error:.0e}"], ratios


def feeds_for(name: str, batch: int) -> Feeds:
    entry = MANIFEST[name]
    entry = match.with_shapes(entry, [[batch, *spec["shape"][1:]] for spec in entry["inputs"].values()])
    return match.feeds(entry) if entry.get("needs_text") else sample_inputs(entry["inputs"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=DEFAULT_MODELS, help="names from models.json")
    parser.add_argument("--folder", type=Path, default=MODELS, help="where the models are, or are fetched to")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--rounds", type=int, default=8)
    options = parser.parse_args()
    print(next(backend.detail for backend in ferrule.backends() if backend.name == "cl"))
    print(f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}, on {torch.cuda.get_device_name()}")
    rows, all_ratios = [HEADER], []
    for name in options.models:
        model = fetch(name, options.folder)
        session = ferrule.Session(model, backends=["cl"])
        fixed = next(iter(session.inputs.values())).shape[0]
        for batch in [fixed] if isinstance(fixed, int) else options.batches:
            cells, ratios = race(model, session, feeds_for(name, batch), options.rounds)
            rows.append([model.stem, str(batch), *cells])
            all_ratios.append(ratios)
    *means, on_device = (f"{statistics.geometric_mean(column):.2f}x" for column in zip(*all_ratios, strict=True))
    print(as_markdown([*rows, ["Geometric mean", *[""] * (2 + len(PEERS)), *means, "", "", on_device, ""]]))


if __name__ == "__main__":
    with torch.inference_mode():
        main()
