"""Chooses the device."""

import os
from functools import cache
from pathlib import Path

import pyopencl as cl

from ferrule.errors import BackendError
from ferrule_cl.device import Device, Traits
from ferrule_cl.forking import PROCESS
from ferrule_cl.workloads.movement import copy_kernel

_HOW_TO_GET_A_DRIVER = (
    "Install your GPU's OpenCL driver or, to run on the CPU, PoCL (on Debian and Ubuntu: apt install pocl-opencl-icd)."
)


def _installed() -> list[cl.Device]:
    """A loader with no driver, and a driver with no device, both raise errors."""
    PROCESS.enter_driver()
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return []
    devices = []
    for platform in platforms:
        try:
            devices += platform.get_devices()
        except cl.Error:
            continue
    return list(dict.fromkeys(devices))


def title(device: cl.Device) -> str:
    return f"{device.name.strip()} ({device.platform.name}, driver {device.driver_version})"


def _preference(device: cl.Device) -> tuple[bool, bool, int]:
    traits = Traits.of(device)
    return traits.is_gpu, not traits.shares_host_memory, traits.compute_units


def candidates(wanted: str = "") -> list[cl.Device]:
    """Discrete GPUs, then integrated ones, then CPUs. `wanted` picks by number, or by part of the name."""
    devices = sorted(_installed(), key=_preference, reverse=True)
    if not devices:
        raise BackendError(f"no OpenCL device was found. {_HOW_TO_GET_A_DRIVER}")
    setting = "device" if wanted else "FERRULE_CL_DEVICE"
    wanted = (wanted or os.environ.get(setting, "")).lower()
    numbered = {str(number): device for number, device in enumerate(devices)}
    chosen = [numbered[wanted]] if wanted in numbered else [d for d in devices if wanted in title(d).lower()]
    if not chosen:
        listing = "; ".join(f"{number}: {title(device)}" for number, device in numbered.items())
        raise BackendError(f"{setting}={wanted} matches no OpenCL device. There are: {listing}")
    return chosen


@cache
def default_device() -> Device:
    return _first_working("", None)


@cache
def device_for(wanted: str, cache_folder: Path | None) -> Device:
    """Sessions with the same options share a device, and so its programs and its tensors."""
    return _first_working(wanted, cache_folder)


def _first_working(wanted: str, cache_folder: Path | None) -> Device:
    """The first candidate that can build a kernel. Some drivers list devices that cannot."""
    failures = []
    for candidate in candidates(wanted):
        try:
            device = Device(candidate, Traits.of(candidate), cache_folder)
            copy_kernel(device)
        except (cl.Error, BackendError) as error:
            failures.append(f"{title(candidate)}: {error}")
        else:
            return device
    raise BackendError(f"no OpenCL device works ({'; '.join(failures)}). {_HOW_TO_GET_A_DRIVER}")
