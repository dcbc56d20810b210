"""Ferrule as a guest in someone else's process."""

import copy
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cases import Case
from core.test_tflite_models import ONE, accumulator
from core.tflite_models import serialised
from ferrule import BackendError, InputError, Session, TensorInfo, layers, resources
from ferrule.graph import dims
from ferrule.runtime.binding import Binding
from robustness.caps import capped
from robustness.models import X, counting_loop


def network(backend, threads=2, size=24):
    case = Case()
    y = case.data([1, 8, size, size])
    for kernel in (3, 1, 3):
        y = case.convolve(y, 20, (kernel, kernel), activation=layers.Activation("tanh"))
    return Session(case.graph(y), [backend], threads), case.feeds()


def counter(backend, **options):
    """A stateful Session, and a function that gives 6, 7, 8 and so on."""
    session = Session(serialised(*accumulator()), [backend], **options)
    return session, lambda: next(iter(session.run(dict.fromkeys(session.inputs, ONE)).values())).item()


def test_threads_get_identical_results_of_their_own(backend):
    session, feeds = network(backend)
    runs = [{"x0": feeds["x0"] * np.float32(number)} for number in range(4)]
    for given in runs:
        given["x0"].flags.writeable = False
    before, wanted = [given["x0"].copy() for given in runs], [session.run(given)["y0"].copy() for given in runs]
    with ThreadPoolExecutor(4) as pool:
        results = [outputs["y0"] for outputs in pool.map(session.run, runs * 10)]
    np.testing.assert_array_equal(results, wanted * 10)
    np.testing.assert_array_equal([given["x0"] for given in runs], before)


def test_threads_get_only_their_own_failures(host_backend):
    case = Case()
    y = case.add(layers.Gather(0), case.constant(np.arange(9.0)), case.data([5000], "int64"))
    session = Session(case.graph(y), [host_backend])

    def picked(index):
        try:
            return session.run({"x0": np.full(5000, index)})["y0"].mean()
        except BackendError as error:
            return f"index {index} is" in str(error)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(picked, [3, 20, 5, 30] * 100)) == [3, True, 5, True] * 100


def test_runs_of_a_stateful_model_take_turns():
    _, step = counter("reference", debug=lambda *_: threading.Event().wait(0.001))
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: step(), range(20))) == list(range(6, 26))


def test_a_fork_during_another_threads_turn():
    parent, inside, finish = os.getpid(), threading.Event(), threading.Event()

    def pause(*_):
        inside.set()
        finish.wait(None if os.getpid() == parent else 0)

    _, step = counter("reference", debug=pause)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(step)
        inside.wait()
        try:
            assert capped(step) == 6
        finally:
            finish.set()


def test_a_fork_while_another_thread_makes_a_size():
    dims._registering.acquire()
    threading.Timer(0.1, dims._registering.release).start()
    assert capped(lambda: str(dims.fresh("n") + 1)) == "n + 1"


def test_a_fork_while_another_thread_fills_a_cached_property():
    inside, finish, slow = threading.Event(), threading.Event(), TensorInfo([1])

    def sizes():
        inside.set()
        finish.wait()
        yield 1

    vars(slow)["shape"] = sizes()
    threading.Thread(target=lambda: slow.size).start()
    inside.wait()
    try:
        assert capped(lambda: TensorInfo([2, 3]).size) == 6
    finally:
        finish.set()


def test_background_runs_in_a_forked_child(host_backend):
    session, feeds = network(host_backend)
    wanted = session.run_async(feeds).result()["y0"]
    np.testing.assert_array_equal(capped(lambda: session.run_async(feeds).result(30)["y0"]), wanted)


@pytest.mark.parametrize(
    ("membership", "files", "cores", "nbytes"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, None),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": "5000"}, 2, 5000),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "800000 100000", "a/b/memory.max": "70"}, 3, 70),
        ("0::/elsewhere", {"cpu.max": "10000 100000"}, 1, None),
        ("2:cpu,cpuacct:/a", {"cpu/a/cpu.cfs_quota_us": "400", "cpu/a/cpu.cfs_period_us": "100"}, 4, None),
        ("2:cpu:/\n1:memory:/", {"cpu/cpu.cfs_quota_us": "-1", "memory/memory.limit_in_bytes": "9"}, 64, 9),
        ("0::/", {"cpu.max": "9000000 100000"}, 64, None),
    ],
)
def test_a_containers_share(tmp_path, monkeypatch, membership, files, cores, nbytes):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(resources, "_MEMBERSHIPS", tmp_path / "membership")
    monkeypatch.setattr(resources, "_GROUPS", tmp_path)
    monkeypatch.setattr(resources, "_cpu_quota", resources._cpu_quota.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(64)))
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert (resources.usable_cores(), resources.memory_bytes.__wrapped__()) == (cores, nbytes or machine)


def test_ctrl_c_ends_a_loop(host_backend):
    def interrupted():
        session = Session(counting_loop(None)[0].SerializeToString(), [host_backend])
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            session.run(X)

    capped(interrupted, seconds=1)


def test_after_ctrl_c_at_any_line_the_input_is_let_go_and_the_next_run_is_right(backend):
    session, feeds = network(backend, size=8)
    wanted, lines_left = session.run(feeds)["y0"], 0

    def interrupt(frame, event, argument):
        nonlocal lines_left
        lines_left -= event == "line"
        if lines_left < 0:
            raise KeyboardInterrupt
        return interrupt if f"ferrule{os.sep}runtime" in frame.f_code.co_filename else None

    for lines in range(10_000):
        lines_left = lines
        lent = weakref.ref(other := -feeds["x0"])
        sys.settrace(interrupt)
        try:
            session.run({"x0": other})
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(None)
        del other
        if lent() is not None:
            gc.collect()
        assert lent() is None
        np.testing.assert_array_equal(session.run(feeds)["y0"], wanted)
    assert lines > 30


def test_close_gives_back_memory_without_the_garbage_collector(host_backend):
    network(host_backend)
    gc.disable()
    tracemalloc.start()
    try:
        session, feeds = network(host_backend, size=200)
        with session as entered:
            entered.run(feeds)
            del feeds
            held = tracemalloc.get_traced_memory()[0]
        assert tracemalloc.get_traced_memory()[0] < held / 10
    finally:
        tracemalloc.stop()
        gc.enable()


def test_close_lets_go_of_every_binding_and_memory(backend):
    def alive():
        gc.collect()
        return sum(type(thing) is Binding for thing in gc.get_objects())

    before, (session, feeds) = alive(), network(backend)
    session.run(feeds)
    assert alive() > before
    session.close()
    assert alive() == before


def test_close_ends_the_threads(host_backend):
    def threads_left():
        with network(host_backend, threads=3)[0] as session:
            session.run_async({"x0": np.ones((1, 8, 24, 24), np.float32)}).result()
            during = len(os.listdir("/proc/self/task"))
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join(20)
        while len(os.listdir("/proc/self/task")) > 1:  # A thread is listed for a moment after it is joined.
            os.sched_yield()
        return during

    assert capped(threads_left) == (4 if host_backend == "neon" else 2)


def test_a_closed_session_says_so_and_its_copies_and_started_runs_go_on():
    session, feeds = network("reference")
    wanted, twin = session.run(feeds)["y0"], copy.copy(session)
    futures = [session.run_async(feeds) for _ in range(20)]
    session.close()
    session.close()
    np.testing.assert_array_equal([twin.run(feeds)["y0"], *(f.result()["y0"] for f in futures)], [wanted] * 21)
    for use in (session.run, session.profile, lambda _: pickle.dumps(session), lambda _: session.memory("reference")):
        with pytest.raises(InputError, match="This Session is closed"):
            use(feeds)


def test_the_process_is_left_as_it_was(backend):
    code = f"""
import ctypes, itertools, os, signal, sys
import numpy as np

def state():
    variables = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    tiny = np.float32([1e-40]) * np.float32([0.75])
    modes = tiny.tobytes(), ctypes.CDLL("libm.so.6").fegetround(), np.geterr(), sys.getrecursionlimit()
    signals = signal.getsignal(signal.SIGINT), signal.pthread_sigmask(signal.SIG_BLOCK, [])
    own = [text for text in itertools.takewhile(bool, variables) if not text.startswith(b"HWLOC_")]  # PoCL sets one.
    return own, dict(os.environ), modes, signals, os.sched_getaffinity(0)

before = state()
import ferrule
builder = ferrule.GraphBuilder()
y = builder.add(ferrule.layers.Activation("tanh"), builder.input("x", [1 << 18]))
ferrule.Session(builder.build(dict(y=y)), [{backend!r}], 2).run(dict(x=np.ones(1 << 18, np.float32)))
assert state() == before, (set(state()[0]) ^ set(before[0]), state()[2:], before[2:])
"""
    subprocess.run([sys.executable, "-c", code], check=True)
