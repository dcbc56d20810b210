"""The choice of device, and what the backend says about itself."""

import subprocess
import sys
from types import SimpleNamespace

import pyopencl as cl
import pytest

from ferrule.errors import BackendError
from ferrule_cl import backend, discovery


def fake(name, kind, units, unified):
    return SimpleNamespace(
        name=name,
        type=kind,
        platform=SimpleNamespace(name="Some platform"),
        driver_version="7",
        max_compute_units=units,
        host_unified_memory=unified,
        max_work_group_size=128,
        max_work_item_sizes=[32, 32, 32],
        local_mem_size=32768,
        local_mem_type=cl.device_local_mem_type.GLOBAL,
        max_mem_alloc_size=1 << 27,
    )


@pytest.fixture
def three_devices(monkeypatch):
    cpu, gpu = cl.device_type.CPU, cl.device_type.GPU
    devices = [fake("Cores", cpu, 64, True), fake("Integrated", gpu, 96, True), fake("Card", gpu, 20, False)]
    monkeypatch.setattr(discovery, "_installed", lambda: devices)
    monkeypatch.delenv("FERRULE_CL_DEVICE", raising=False)


def names():
    return [device.name for device in discovery.candidates()]


def test_discrete_gpus_come_first_and_cpus_last(three_devices):
    assert names() == ["Card", "Integrated", "Cores"]


@pytest.mark.parametrize(("wanted", "name"), [("1", "Integrated"), ("CORES", "Cores"), ("car", "Card")])
def test_a_device_can_be_picked(three_devices, monkeypatch, wanted, name):
    monkeypatch.setenv("FERRULE_CL_DEVICE", wanted)
    assert names() == [name]


def test_an_unknown_device_lists_those_that_exist(three_devices, monkeypatch):
    monkeypatch.setenv("FERRULE_CL_DEVICE", "mali")
    with pytest.raises(BackendError, match=r"mali matches no OpenCL device.*0: Card.*2: Cores"):
        names()


@pytest.mark.parametrize("broken", [{"Card"}, {"Card", "Integrated", "Cores"}])
def test_a_device_that_cannot_build_is_passed_over(three_devices, monkeypatch, broken):
    def copy_kernel(device):
        if device.name in broken:
            raise BackendError("unknown target")

    monkeypatch.setattr(discovery, "Device", lambda device, *_: device)
    monkeypatch.setattr(discovery, "copy_kernel", copy_kernel)
    if "Integrated" in broken:
        with pytest.raises(BackendError, match=r"Card .*unknown target.*Install"):
            discovery.default_device.__wrapped__()
    else:
        assert discovery.default_device.__wrapped__().name == "Integrated"


def test_traits_follow_the_reported_limits():
    traits = discovery.Traits.of(fake("Mali", cl.device_type.GPU, 2, True))
    assert (traits.is_gpu, traits.group_size, traits.local_bytes, traits.allocation_bytes) == (True, 32, 0, 1 << 27)


@pytest.mark.parametrize(("is_gpu", "priority"), [(True, 100), (False, None)])
def test_only_a_gpu_volunteers(pretend, is_gpu, priority):
    device = pretend("desktop", is_gpu=is_gpu)
    info = backend.ferrule_describe_backend()
    assert (info.available, info.priority) == (True, priority)
    assert info.minimum_work > 0
    assert device.name in info.detail


def test_no_driver_says_how_to_get_one(tmp_path, monkeypatch):
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    program = "from ferrule_cl import backend; print(backend.ferrule_describe_backend())"
    info = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "available=False, detail=" in info
    assert "no OpenCL device was found" in info
    assert "apt install pocl-opencl-icd" in info
