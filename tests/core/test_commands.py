"""backends, run, explain, compare, profile and bench, as a user calls them."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper
from PIL import Image

import ferrule
from ferrule.cli import main
from ferrule.cli.difference import difference
from ferrule.plugin import ArrayWorkload, BackendInfo, Support, hookimpl
from manual import first_cells

HOSTILE = "a\x1b[2J\x9b\u202e\n</script><b>[bold]$x"
RANDOM = np.random.default_rng(0)


def save(nodes, inputs, outputs=("y",), path="model.onnx"):
    """`inputs` maps names to (type, shape)."""
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, (dtype, shape) in inputs.items()
    ]
    graph = helper.make_graph(nodes, "model", declared, [helper.make_empty_tensor_value_info(n) for n in outputs])
    Path(path).write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())
    return path


def identity(shape, dtype="float32"):
    return save([helper.make_node("Identity", ["x"], ["y"])], {"x": (dtype, shape)})


def chain(names=("first", "second", "third"), x="x", y="y"):
    steps = zip(("Abs", "Sqrt", "Neg"), (x, "a", "b"), ("a", "b", y), names, strict=True)
    return save([helper.make_node(op, [a], [b], name) for op, a, b, name in steps], {x: ("float32", ["n", 4])}, [y])


def summing():
    return save([helper.make_node("Add", ["a", "b"], ["y"])], {"a": ("int64", ["n", "m"]), "b": ("int64", ["n", "m"])})


def stateful():
    models = pytest.importorskip("core.test_tflite_models", reason="LiteRT has no build for the newest Python")
    Path("state.tflite").write_bytes(models.serialised(*models.accumulator()))
    return "state.tflite"


class Rooting:
    """A backend with a memory of its own that takes square roots, and gets them wrong if it may be fast."""

    @hookimpl
    def ferrule_describe_backend(self):
        return BackendInfo("rooting")

    @hookimpl
    def ferrule_layer_support(self, layer):
        return Support.yes() if layer.descriptor.function == "sqrt" else Support.no("only roots")

    @hookimpl
    def ferrule_create_workload(self, context):
        return ArrayWorkload(lambda x: np.sqrt(x) * (1.01 if context.precision == "fast" else 1))


@pytest.fixture
def rooting():
    ferrule.register(Rooting())
    yield
    ferrule.unregister("rooting")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Checks the exit status. Gives the report with --json, the message of an error, and else all that is printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FERRULE_BACKENDS", "reference")

    def run(*arguments, status=0):
        try:
            main(arguments)
        except SystemExit as stop:
            assert stop.code == status, capsys.readouterr().err
        else:
            assert not status
        out, err = capsys.readouterr()
        return json.loads(out, parse_constant=pytest.fail) if "--json" in arguments else out + err

    return run


def test_backends_says_how_to_repair_one(command):
    class Unplugged(Rooting):
        @hookimpl
        def ferrule_describe_backend(self):
            return BackendInfo("unplugged", available=False, detail="plug it in")

    ferrule.register(Unplugged())
    try:
        assert "unplugged is not available: plug it in" in command("backends")
        assert not command("backends", "unplugged", "--json", status=5)["backends"][0]["available"]
    finally:
        ferrule.unregister("unplugged")
    assert np.__version__ in command("backends", "reference")
    assert [entry["name"] for entry in command("backends", "--json")["backends"]] == [
        info.name for info in ferrule.backends()
    ]


def test_run_goes_from_files_to_files(command, backend):
    np.save("x.npy", x := RANDOM.normal(size=(2, 4)))
    report = command(
        "run", chain(), "-b", backend, "-i", "x.npy", "-o", "y.npy", "-o", "all.npz", "-o", "out", "--json"
    )
    for y in (np.load("y.npy"), np.load("all.npz")["y"], np.load("out/y.npy")):
        np.testing.assert_allclose(y, -np.sqrt(abs(x)), rtol=1e-5)
    assert report["layers"] == {backend: 3}
    assert report["outputs"][0]["argmax"] == abs(x).argmin()


def test_inputs_come_by_name_from_archives_and_values(command):
    np.savez("both.npz", a=np.int32([[1, 2]]), b=[[10, 20]])
    for given, wanted in [
        (["both.npz"], [[11, 22]]),
        (["a=both.npz", "b=[5,6]"], [[6, 8]]),
        (["a=7", "b=1"], [[8]]),
    ]:
        command("run", summing(), *(f"--input={text}" for text in given), "-o", "y.npy")
        assert np.load("y.npy").tolist() == wanted


def test_run_makes_up_no_input_beside_real_ones_unless_asked(command):
    assert "also needs 'b'" in command("run", summing(), "-i", "a=[1,2]", status=2)
    assert "Generated input 'b': int64[1, 2]" in command("run", summing(), "-i", "a=[1,2]", "-s", "b=1x2")
    assert "Generated input 'b': int64[1, 3]" in command("profile", summing(), "-i", "a=[1,2,3]")


@pytest.mark.parametrize(
    ("declared", "wanted"),
    [
        (["n", 3, "h", "w"], [1, 3, 224, 224]),
        ([None] * 4, [1, 3, 224, 224]),
        (["batch", "tokens"], [1, 128]),
        ([1, "tokens", 8], [1, 128, 8]),
        ([2, None, 8], [2, 1, 8]),
        ([], []),
    ],
)
def test_generated_shapes(command, declared, wanted):
    assert command("run", identity(declared), "--json")["outputs"][0]["shape"] == wanted


def test_generated_sizes_are_tried_until_the_model_takes_one(command):
    def adding(size):
        constant = helper.make_tensor("", TensorProto.FLOAT, [size], [1] * size)
        nodes = [helper.make_node("Constant", [], ["c"], value=constant), helper.make_node("MatMul", ["x", "c"], ["y"])]
        return save(nodes, {"x": ("float32", [1, "n"])})

    assert "float32[1, 576]" in command("run", adding(576))
    assert "Give --shape or --input" in command("run", adding(7), status=2)


@pytest.mark.parametrize(
    ("shape", "dtype", "extra", "wanted"),
    [
        ([1, 3, 2, 5], "float32", [], np.float32([1, 0.2, 0]).reshape(3, 1, 1)),
        ([1, 3, 2, 5], "float32", ["--mean=.5", "--std=.5,.1,1"], np.float32([1, -3, -0.5]).reshape(3, 1, 1)),
        (["n", "h", "w", 3], "uint8", [], [255, 51, 0]),
        ([2, 5, 3], "int8", [], [127, -77, -128]),
        ([1, 1, 2, 5], "uint8", [], 106),
        ([2, 5], "uint8", [], 106),
    ],
)
def test_a_picture_takes_the_inputs_layout_and_type(command, shape, dtype, extra, wanted):
    Image.new("RGB", (7, 6), (255, 51, 0)).save("orange.png")
    command("run", identity(shape, dtype), "-i", "orange.png", *extra, "-o", "y.npy")
    y = np.load("y.npy")
    assert y.shape == ((1, 6, 7, 3) if "n" in shape else tuple(shape))
    np.testing.assert_allclose(y, np.broadcast_to(wanted, y.shape), atol=1e-6)


def test_pictures_are_turned_upright_and_written_back(command):
    pixels, exif = RANDOM.integers(0, 256, (4, 6, 3), np.uint8), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save("turned.png", exif=exif)
    command("run", identity([1, 3, "h", "w"]), "-i", "turned.png", "-o", "y.png")
    np.testing.assert_array_equal(Image.open("y.png"), np.rot90(pixels, -1))
    Image.fromarray(np.full((4, 6), 0x4000, np.uint16)).save("deep.png")
    command("run", identity([1, 1, "h", "w"]), "-i", "deep.png", "-s", "1x1x2x2", "-o", "y.png")
    assert np.asarray(Image.open("y.png")).tolist() == [[64, 64]] * 2


def test_outputs_keep_to_their_folder_whatever_their_names(command):
    names = ["../up", "/up", "_up", "file"]
    model = save([helper.make_node("Neg", ["x"], [name]) for name in names], {"x": ("float32", [1])}, names)
    command("run", model, "-o", "deep/out", "-o", "all.npz")
    assert [path.parent for path in Path().rglob("*.npy")] == [Path("deep/out")] * 4
    assert list(np.load("all.npz")) == names


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("run missing.onnx", 3, "No such file"),
        ("run text.npy", 3, "is not an ONNX model"),
        ("run unknown.onnx", 4, "Mystery"),
        ("explain model.onnx -b rooting", 4, "only roots"),
        ("run model.onnx -b referense", 5, "Did you mean 'reference'"),
        ("bench model.onnx -b nothing", 5, "no backend named"),
        ("run model.onnx -t 0", 2, "not a positive integer"),
        ("run model.onnx --option reference.a=1", 2, "has no option 'a'"),
        ("run model.onnx --signature main", 2, "only TFLite"),
        ("run model.onnx -i xx=x.npy", 2, "Did you mean 'x'"),
        ("run model.onnx -i missing.npy", 2, "No such file"),
        ("run model.onnx -i missing.jpg", 2, "neither a file nor a value"),
        ("run model.onnx -i text.npy", 2, "is damaged"),
        ("run model.onnx -i objects.npy", 2, "is damaged"),
        ("run model.onnx -i model.onnx", 2, "readable picture"),
        ("run model.onnx -i x.npy -i x.npy", 2, "given twice"),
        ("run model.onnx -i [1,2]", 2, "must have shape [n, 4]"),
        ("run model.onnx -s 1x5", 2, "must have shape [n, 4]"),
        ("run model.onnx -s big", 2, "is not a shape"),
        ("run model.onnx -s 99999999999999999x4", 2, "no room"),
        ("run model.onnx -i x.npy -o x.npy", 2, "Will not overwrite"),
        ("profile model.onnx --html model.onnx", 2, "Will not overwrite"),
        ("run model.onnx -o nowhere/y.npy", 2, "no folder"),
        ("run model.onnx -o y.txt", 2, "Name a .npz file"),
        ("run model.onnx -o x.npy/folder", 6, "Not a directory"),
        ("run sum.onnx -i x.npy", 2, "Say which input"),
        ("run sum.onnx -i a=[0.5] -i b=1", 2, "cannot hold these values"),
    ],
)
def test_a_mistake_gets_a_message_and_a_status(command, rooting, arguments, status, message):
    Path(summing()).rename("sum.onnx")
    save([helper.make_node("Mystery", ["x"], ["y"])], {"x": ("float32", [1])}, path="unknown.onnx")
    Path("text.npy").write_text("words")
    np.save("objects.npy", np.array([{}]))
    np.save("x.npy", np.ones((1, 4)))
    chain()
    assert message in command(*arguments.split(), status=status)
    assert str(status) in first_cells("cli.md", "Exit status")


def test_explain_gives_refusals_and_copies(command, rooting):
    report = command("explain", chain(), "-b", "rooting,reference", "--json")
    assert [(layer["backend"], layer["refusals"]) for layer in report["layers"]] == [
        ("reference", {"rooting": "only roots"}),
        ("rooting", {}),
        ("reference", {"rooting": "only roots"}),
    ]
    assert [(c["tensor"], c["from"], c["to"], c["copied"]) for c in report["crossings"]] == [
        ("first", "reference", "rooting", True),
        ("second", "rooting", "reference", True),
    ]
    assert re.search(r"rooting +Activation +2 +only roots", command("explain", chain(), "-b", "rooting,reference"))
    assert "rooting was not asked" in command("explain", chain())


def test_compare_names_the_first_layer_that_differs(command, rooting):
    assert "No difference in 3 layers" in command("compare", chain(), "-b", "rooting")
    fast = "compare", chain(), "-b", "rooting", "-p", "fast"
    assert "first layer that differs is 'second' (Activation) on rooting" in command(*fast, status=1)
    report = command(*fast, "--against", "rooting", "--json", status=1)
    assert [layer["differs"] for layer in report["layers"]] == [False, True, True]
    assert report["first_difference"]["error"] == pytest.approx(0.01, rel=1e-3)
    assert command(*fast, "--tolerance", "0.02", "--json")["same"]
    assert command(*fast, "--against", "rooting", "--against-precision", "fast", "--json")["same"]


def test_compare_starts_a_stateful_model_afresh_each_time(command, backend):
    assert command("compare", stateful(), "-b", backend, "--json")["same"]


@pytest.mark.parametrize(
    ("got", "wanted", "error"),
    [
        ([1.0, np.nan, np.inf], [2.0, np.nan, np.inf], 0.5),
        ([np.nan], [1.0], np.inf),
        ([np.inf], [-np.inf], np.inf),
        ([1.0], [1.0, 1.0], np.inf),
        ([2**60 + 1], [2**60], 2**-60),
        (np.uint8([1]), np.uint8([2]), 0.5),
        ([True], [False], 1),
    ],
)
def test_differences(got, wanted, error):
    assert difference([np.array(got)], [np.array(wanted)]) == error


def test_profile_writes_a_trace_and_a_page(command, rooting):
    report = command("profile", chain(), "-b", "rooting,reference", "--runs=2", "--trace=t", "--html=p", "--json")
    assert [step["name"] for step in report["steps"] if step["kind"]] == ["first", "second", "third"]
    assert report["seconds"] == pytest.approx(sum(step["seconds"] for step in report["steps"]))
    events = sorted(json.loads(Path("t").read_text(), parse_constant=pytest.fail)["traceEvents"], key=lambda e: e["ts"])
    assert sum(event["cat"] == "execute" for event in events) == 2 * len(report["steps"])
    end = 0
    for event in events:  # A viewer drops the slices of a thread that overlap.
        assert (event["ph"], *map(type, map(event.get, ("name", "pid", "tid", "args")))) == ("X", str, int, int, dict)
        assert end <= event["ts"] < (end := event["ts"] + event["dur"])
    data = json.loads(re.search(r'application/json">(.*?)</script>', Path("p").read_text())[1])
    assert [node["sources"] for node in data["nodes"]] == [[], [0], [1], [2], [3]]
    assert [step["node"] for step in data["steps"]] == [1, None, 2, None, 3]


def test_bench_ranks_set_ups_and_the_peer(command):
    report = command("bench", chain(), "-b", "reference", "-p", "exact", "--seconds", "0.01", "--json")
    results = report["results"]
    assert {entry["name"] for entry in results} == {"reference", "onnxruntime"}
    assert report["fastest"] == min(results, key=lambda entry: entry["p50_seconds"])
    for entry in results:
        assert 0 < entry["p50_seconds"] <= entry["p90_seconds"] <= entry["p99_seconds"]
        assert 1e6 < entry["resident_bytes"] <= entry["peak_bytes"]
        assert entry["error"] < 1e-5


def test_bench_does_not_recommend_a_precision_that_changes_nothing(command):
    printed = command("bench", stateful(), "-b", "reference", "--seconds", "0.01")
    assert "backends=['reference'], precision='exact'" in printed
    assert "x the speed of LiteRT" in printed


@pytest.mark.parametrize("name", ["run", "explain", "compare", "profile"])
@pytest.mark.parametrize("extra", [[], ["--json"], ["-i", "wrong=1"]])
def test_names_from_a_model_stay_text(command, capsys, name, extra):
    model = chain([HOSTILE] * 3, x=HOSTILE, y=HOSTILE + "y")
    with pytest.raises(SystemExit):
        main([name, model, *extra])
        sys.exit()
    printed = "".join(capsys.readouterr())
    assert printed.replace("\n", "").isprintable()
    assert "\n</script>" not in printed
    assert "<b>[bold]$x" in printed or (name, extra[:1]) == ("explain", ["-i"])


def test_progress_is_shown_on_a_terminal_only(command, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    assert "Preparing" not in command("compare", chain())
    monkeypatch.setattr(sys, "stderr", Terminal())
    assert command("compare", chain(), "--json")["same"]
    assert "Running layer by layer:   0%" in sys.stderr.getvalue()


def test_a_closed_pipe_ends_the_command_quietly():
    command = [sys.executable, "-m", "ferrule", "backends", "reference"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_importing_ferrule_loads_nothing_heavy():
    code = "import ferrule, sys; assert not {'onnx', 'pluggy', 'ferrule.graph'} & set(sys.modules); ferrule.plugin"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(getattr(ferrule, name) and name in dir(ferrule) for name in ferrule.__all__)
    assert not hasattr(ferrule, "sesion")
