"""What the Neon plugin's pool and run loop promise."""

import ctypes
import os
import platform
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from ferrule import BackendError, GraphBuilder, Session, UnsupportedError, layers, resources
from ferrule_neon import steps
from robustness.caps import capped
from robustness.test_guest import network


def single(descriptor, *shapes, dtype=np.float32, threads=2):
    builder = GraphBuilder()
    inputs = [builder.input(name, shape, dtype) for name, shape in zip("ab", shapes, strict=False)]
    return Session(builder.build({"y": builder.add(descriptor, *inputs)}), ["neon"], threads)


def workers():
    return set(os.listdir("/proc/self/task")) - {str(threading.get_native_id())}


def test_sessions_share_one_pool():
    def count():
        sessions = [network("neon", threads=3) for _ in range(4)]
        for session, feeds in sessions:
            session.run(feeds)
        sessions.pop()[0].close()
        return len(workers())

    assert capped(count) == 2


@pytest.mark.parametrize(("affinity", "quota"), [(3, 8), (8, 3.5)])
def test_the_default_number_of_threads(monkeypatch, affinity, quota):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(affinity)))
    monkeypatch.setattr(resources, "_cpu_quota", lambda: quota)

    def count():
        session, feeds = network("neon", threads=None)
        session.run(feeds)
        return len(workers())

    assert capped(count) == 2


def test_idle_threads_stop_spinning():
    def nanoseconds_after_a_run():
        session, feeds = network("neon")
        spent = []
        for _ in range(5):
            session.run(feeds)
            before = time.process_time_ns() - time.thread_time_ns()
            time.sleep(0.05)
            spent.append(time.process_time_ns() - time.thread_time_ns() - before)
        [worker] = workers()
        return sorted(spent)[2], Path(f"/proc/self/task/{worker}/stat").read_text().split()[2]

    spent, state = capped(nanoseconds_after_a_run)
    assert state == "S"
    assert spent < 1_000_000


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("descriptor", "shapes"),
    [
        (layers.BatchMatMul(), [[12_000, 12_000], [12_000, 12_000]]),
        (layers.Convolution2d(layout="NHWC"), [[1, 600, 600, 16], [16, 150, 150, 16]]),
        (layers.Pooling2d("max", (400, 400), layout="NHWC"), [[1, 1000, 1000, 16]]),
    ],
    ids=["product", "convolution", "pooling"],
)
def test_ctrl_c_ends_one_long_layer(descriptor, shapes, threads):
    def interrupted():
        session = single(descriptor, *shapes, threads=threads)
        feeds = {name: np.zeros(info.shape, np.float32) for name, info in session.inputs.items()}
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            session.run(feeds)

    capped(interrupted, seconds=3, megabytes=4000)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_call_that_is_cut_into_parts_gives_the_same_bits_and_faults(monkeypatch, threads):
    session, feeds = network("neon", threads, size=60)
    wanted = session.run(feeds)["y0"]
    monkeypatch.setattr(steps, "_LONGEST_PART", 100)
    np.testing.assert_array_equal(network("neon", threads, size=60)[0].run(feeds)["y0"], wanted)
    indices = np.arange(1, 100_001, dtype=np.int32)
    with pytest.raises(BackendError, match=r"Gather.*index 100000 is out of bounds"):
        single(layers.Gather(0), [100_000], [100_000], dtype=np.int32).run({"a": indices, "b": indices})


def test_kernels_round_to_nearest_whatever_the_callers_mode_and_leave_that_alone():
    library, upward = ctypes.CDLL("libm.so.6"), 0x800 if platform.machine() == "x86_64" else 0x400000
    feeds = {"a": np.ones(1 << 20, np.float32), "b": np.full(1 << 20, 1e-10, np.float32)}

    def sums():
        session = single(layers.Addition(), [1 << 20], [1 << 20])
        library.fesetround(upward)
        return session.run(feeds)["y"].max(), (feeds["a"] + feeds["b"]).max()

    ours, callers = capped(sums)
    assert ours == 1 < callers


def test_a_tensor_of_more_elements_than_int32_counts_is_refused():
    with pytest.raises(UnsupportedError, match="at most 2,147,483,647 elements"):
        single(layers.Activation("neg"), [2, 2**30], dtype=np.int8)
    with pytest.raises(BackendError, match="at most 2,147,483,647 elements"):
        single(layers.Reduce("max", (0,)), ["n"], dtype=np.int8).run({"a": np.zeros(2**31, np.int8)})


def test_a_stride_beyond_the_kernels_is_refused():
    with pytest.raises(UnsupportedError, match="strides of at most"):
        single(layers.Pooling2d("max", (1, 1), strides=(2**62, 1)), [1, 1, 2, 2])
