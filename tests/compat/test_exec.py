"""`ferrule exec`."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from core.tflite_models import Subgraph, op, serialised
from onnx_models import model, node

FERRULE = [sys.executable, "-m", "ferrule", "exec"]


def execute(*arguments, **keywords):
    return subprocess.run([*FERRULE, *arguments], capture_output=True, text=True, timeout=120, **keywords)


def printed(*arguments, **keywords):
    done = execute(*arguments, **keywords)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_program_and_its_children_run_on_ferrule(tmp_path):
    x = np.zeros(2, np.float32)
    (tmp_path / "model.onnx").write_bytes(model([node("Neg", ["x"], ["y"])], {"x": x}).SerializeToString())
    (tmp_path / "model.tflite").write_bytes(serialised(Subgraph([op("ABS", [x])])))
    output = printed("--", sys.executable, Path(__file__).with_name("application.py"), "--children", cwd=tmp_path)
    assert json.loads(output) == [[["ferrule", "ferrule"], [[-1, 2], [1, 2]]]] * 4


def test_versions_and_the_tools_of_the_real_packages():
    printed(
        sys.executable,
        "-c",
        """if True:
        import importlib.metadata, ai_edge_litert.schema_py_generated, onnxruntime.datasets, tflite_runtime
        for module in (onnxruntime, ai_edge_litert, tflite_runtime):
            found = importlib.metadata.distribution(module.__name__)
            assert found.version == module.__version__ and "Ferrule" in found.metadata["Summary"]
        """,
    )


def test_nothing_is_shadowed_outside_exec():
    code = """if True:
        import importlib.util, ferrule.compat.litert, ferrule.compat.onnxruntime
        for name in ("onnxruntime", "ai_edge_litert", "tflite_runtime"):
            spec = importlib.util.find_spec(name)
            assert spec is None or "stand_ins" not in spec.origin
        """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_arguments_input_and_settings_reach_the_program():
    script = 'cat; printf "%s|" "$@" $FERRULE_BACKENDS $FERRULE_DROPIN_THREADS $FERRULE_DROPIN_PRECISION "$PYTHONPATH"'
    options = "--backends", "reference", "--threads", "3", "--precision", "fast"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([*sys.path, "mine"])}
    output = printed(*options, "--", "sh", "-c", script, "sh", "--", "--threads", "a b", input="in|", env=environment)
    *seen, path, _ = output.split("|")
    assert seen == ["in", "--", "--threads", "a b", "reference", "3", "fast"]
    assert path.split(os.pathsep)[1:] == [*sys.path, "mine"]


@pytest.mark.parametrize(
    ("script", "status"), [("exit 7", 7), ("kill -TERM $$", -signal.SIGTERM), ("kill -PIPE $$", -signal.SIGPIPE)]
)
def test_the_status_is_the_programs(script, status):
    assert execute("--", "sh", "-c", script).returncode == status


def test_signals_reach_the_program():
    code = "import signal, time; signal.signal(signal.SIGTERM, lambda *_: exit(42)); print(flush=True); time.sleep(60)"
    with subprocess.Popen([*FERRULE, "--", sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == 42


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--", "no-such-program"], 127, "cannot run 'no-such-program'"),
        (["--", __file__], 126, "Try: ferrule exec -- python"),
        (["--"], None, "Name the program"),
        (["--backends", "referense", "--", "echo"], None, "Did you mean 'reference'"),
        (["--threads", "0", "--", "echo"], None, "must be positive"),
    ],
)
def test_mistakes(arguments, status, message):
    done = execute(*arguments)
    assert message in done.stderr
    assert not done.stdout
    assert done.returncode == status if status else done.returncode > 0
