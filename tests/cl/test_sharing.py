"""Tensors that reach the device with no copy, and the plugin's options."""

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

from ferrule import BackendError, GraphBuilder, InputError, Session, layers
from ferrule.plugin import SHARED_HOST_MEMORY
from ferrule_cl.discovery import default_device

VALUES = np.arange(1 << 16, dtype=np.float32).reshape(4, -1) % 100


def squaring(**options):
    builder = GraphBuilder()
    x = builder.input("x", ["n", VALUES.shape[1]])
    return Session(builder.build({"y": builder.add(layers.Multiplication(), x, x)}), ["cl"], options={"cl": options})


def transfers(session, x):
    return [event.kernel for event in session.profile({"x": x}, runs=1).events if event.workload is None]


def test_pyopencl_arrays_replace_a_bound_steps_tensors(launches, sources):
    session = squaring()
    queue = session.memory("cl").queue
    session.run({"x": VALUES})
    launches.clear()
    sources.clear()
    for shift in (0, 1):
        x, y = (
            cl.array.to_device(queue, np.vstack([VALUES, VALUES + shift]))[4:],
            cl.array.empty(queue, VALUES.shape, "f"),
        )
        assert session.run({"x": x}, outputs={"y": y})["y"] is y
        np.testing.assert_array_equal(y.get(), (VALUES + shift) ** 2)
    np.testing.assert_array_equal(session.run({"x": VALUES + 2})["y"], (VALUES + 2) ** 2)
    np.testing.assert_array_equal(y.get(), (VALUES + 1) ** 2)
    assert launches == sources == []
    assert transfers(session, x)[0] == "direct"


def test_a_bare_buffer_and_an_exported_handle_share_their_memory():
    session = squaring()
    memory, array = session.memory("cl"), cl.array.to_device(session.memory("cl").queue, VALUES)
    assert memory.adopt(array.data).shape == (VALUES.nbytes,)
    kept = session.run({"x": memory.handle(array.data, 0, VALUES.shape, VALUES.dtype)}, keep=["y"])["y"]
    kept.export()[0].set(VALUES[0])
    np.testing.assert_array_equal(kept.numpy(), [VALUES[0], *VALUES[1:] ** 2])


def test_an_array_of_another_context_or_with_gaps_is_refused():
    session = squaring()
    foreign = cl.CommandQueue(cl.Context([default_device().queue.device]))
    with pytest.raises(InputError, match=r"'x' cannot be used: .* another OpenCL context"):
        session.run({"x": cl.array.to_device(foreign, VALUES)})
    with pytest.raises(InputError, match="must be contiguous"):
        session.run({"x": cl.array.to_device(default_device().queue, VALUES)[::2]})
    with pytest.raises(InputError, match="must start at a multiple of 16 bytes"):
        session.memory("cl").adopt(cl.array.to_device(default_device().queue, VALUES[0])[1:])


@pytest.mark.parametrize(("kind", "large"), [("small_mali", "import"), ("desktop", "copy")])
def test_large_aligned_arrays_are_imported_where_memory_is_shared(pretend, kind, large):
    pretend(kind)
    session, raw = squaring(), SHARED_HOST_MEMORY.allocate(VALUES.nbytes + 4)
    for x, way in ((raw[:-4], large), (raw[4:], "copy")):
        x = x.view(np.float32).reshape(VALUES.shape)
        x[...] = VALUES
        assert transfers(session, x) == [way, large]
        np.testing.assert_array_equal(session.run({"x": x})["y"], VALUES**2)
    assert transfers(session, VALUES[:1]) == ["copy", "copy"]


def test_pinned_arrays_are_not_staged(pretend, monkeypatch):
    pretend("desktop")
    monkeypatch.delattr("ferrule_cl.transfers.copy_bytes")
    session = squaring()
    x, y = (session.memory("cl").pinned(VALUES.shape) for _ in range(2))
    x[...] = VALUES
    session.run({"x": x[1:]}, outputs={"y": y[1:]})
    np.testing.assert_array_equal(y[1:], VALUES[1:] ** 2)


def test_the_options_choose_the_device_and_the_cache(tmp_path):
    session = squaring(device=default_device().name[:6], cache_folder=tmp_path, tensor_cores=False)
    kept = squaring().run({"x": VALUES}, keep=["y"])["y"]
    np.testing.assert_array_equal(session.run({"x": kept})["y"], (VALUES**2) ** 2)
    assert list(tmp_path.iterdir())
    with pytest.raises(BackendError, match="device=abacus matches no OpenCL device"):
        squaring(device="abacus")
