"""Races Ferrule against its peers on the CPU, in one interleaved run, and checks the answers.

The native peer is onnxruntime for ONNX files and LiteRT for TFLite files. A ratio above 1 means that Ferrule is faster.
The peak is that of float32 multiply-adds or of memcpy, whichever limits the model. Work is counted by the direct
algorithm, so a fast one such as Winograd's can exceed 100%.
"""

import argparse
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import ferrule
import match
import peak
from ferrule.cli.contestants import Feeds, OnFerrule, Run
from ferrule.cli.timing import interleaved
from fetch import MANIFEST, MODELS, fetch, sample_inputs
from peers import FAST_PEERS, PEERS, on_native
from report import Peak, Result, as_markdown, as_text, draw, table

NETWORKS = ["resnet18", "mobilenetv2", "ppocr_det", "espcn_x2"]
OPERATORS = [Path(name).stem for name, entry in MANIFEST.items() if entry["group"] == "operator"]
GROUPS = {"networks": NETWORKS, "operators": OPERATORS} | {
    group: [name for name, entry in MANIFEST.items() if entry["group"] == group] for group in ("float", "quantised")
}


@dataclass(frozen=True)
class Case:
    label: str
    model: Path
    entry: dict
    feeds: Feeds


def own_entry(model: Path) -> dict:
    """What models.json would say of a file. Integer inputs are 0 or 1, which suits indices and masks."""
    inputs = {
        name: {"dtype": tensor.info.dtype, "shape": tensor.info.shape, "range": (0, 2)}
        for name, tensor in ferrule.load(model).inputs.items()
    }
    return {"group": "float", "inputs": inputs}


def parse_case(text: str, folder: Path) -> Case:
    name, _, sizes = text.partition(":")
    shapes = [[int(size) for size in shape.split("x")] for shape in sizes.split(",") if shape]
    label = f"{Path(name).name.removesuffix('.onnx')} {sizes}".strip()
    if listed := next((file for file in (name, f"{name}.onnx", f"{name}.tflite") if file in MANIFEST), None):
        entry = match.with_shapes(MANIFEST[listed], shapes)
        return Case(label, fetch(listed, folder), entry, match.feeds(entry))
    if not Path(name).is_file():
        raise SystemExit(f"{name} is neither a file nor a model in models.json")
    entry = match.with_shapes(own_entry(Path(name)), shapes)
    for input_name, spec in entry["inputs"].items():
        if not all(isinstance(size, int) for size in spec["shape"]):
            raise SystemExit(f"Input {input_name!r} is {spec['shape']}: give its shape, as in {name}:1x3x224x224")
    return Case(label, Path(name), entry, sample_inputs(entry["inputs"]))


def check_answers(case: Case, runs: dict[str, Run], wanted: list) -> None:
    """A wrong answer of Ferrule's ends the race. A peer's is only pointed out."""
    for name, run in runs.items():
        distance, tolerance = match.distance(case.entry, run(), wanted), match.tolerance(case.entry)
        if not distance <= tolerance:
            complaint = f"{case.label}: {name} is {distance:.2g} from the native runtime, and {tolerance:g} is allowed"
            if name not in PEERS:
                raise SystemExit(complaint)
            print(complaint, file=sys.stderr)


def peers_on(case: Case, peers: list[str], threads: int, fast: bool) -> dict[str, Run]:
    """Those that can run the model."""
    runs = {}
    for peer in peers:
        try:
            runs[peer] = (FAST_PEERS if fast else PEERS)[peer](case.model, case.feeds, threads)
        except RuntimeError as error:
            print(f"{case.label}: {peer} fails: {' '.join(str(error).split())[-100:]}", file=sys.stderr)
    return runs


def race(case: Case, threads: int, options: argparse.Namespace) -> Result:
    precision = "fast" if options.fast else "exact"
    ours = OnFerrule(case.model, case.feeds, threads, backends=options.backend.split("+"), precision=precision)
    runs = {options.backend: ours} | peers_on(case, options.peers, threads, options.fast)
    wanted = on_native(case.model, case.feeds, threads)()
    if options.fast:
        errors = [f"{name} {match.distance(case.entry, run(), wanted):.2g}" for name, run in runs.items()]
        print(f"{case.label}: distances from the native runtime are {', '.join(errors)}")
    else:
        check_answers(case, runs, wanted)
    work = None if options.fast or case.entry["group"] == "quantised" else peak.multiply_adds(case.model, case.feeds)
    traffic = sum(array.nbytes for array in [*case.feeds.values(), *wanted])
    loops = {"fma": peak.multiplying(work or 0, threads), "memcpy": peak.copying(traffic, threads)}
    seconds = interleaved(runs | loops, options.rounds)
    fma, memcpy = seconds.pop("fma"), seconds.pop("memcpy")
    if work is None:
        return Result(case.label, seconds, None)
    if fma > memcpy:
        return Result(case.label, seconds, Peak(fma, f"FMA {work / fma / 1e9:.0f} GMAC/s"))
    return Result(case.label, seconds, Peak(memcpy, f"memcpy {traffic / memcpy / 1e9:.0f} GB/s"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        default=["networks", "operators"],
        metavar="MODEL[:SHAPE,...]",
        help=f"one of {list(GROUPS)}, a name in models.json or a model file, as in resnet18:8x3x224x224",
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[1])
    parser.add_argument("--backend", default="neon", help="one, or several as in cl+neon")
    parser.add_argument("--fast", action="store_true", help="lets Ferrule and OpenVINO use narrower arithmetic")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--rounds", type=int, default=10, help="blocks of calls for each contestant")
    parser.add_argument("--folder", type=Path, default=MODELS, help="where fetched models are kept")
    parser.add_argument("--chart", type=Path, help="draws the ratios at the first number of threads into this file")
    parser.add_argument("--markdown", action="store_true")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    cases = [parse_case(text, options.folder) for name in options.models for text in GROUPS.get(name, [name])]
    ours = [f"{info.name} ({info.detail})" for info in ferrule.backends() if info.name == options.backend]
    print(", ".join(ours + [f"{peer} {version(peer)}" for peer in ("onnxruntime", "ai-edge-litert", "openvino")]))
    for threads in options.threads:
        results = [race(case, threads, options) for case in cases]
        if options.chart and threads == options.threads[0]:
            draw(results, options.chart)
        rows = table(results)
        print(f"\nThreads: {threads}\n\n{as_markdown(rows) if options.markdown else as_text(rows)}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except ferrule.FerruleError as error:
        raise SystemExit(str(error)) from None
