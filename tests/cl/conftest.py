"""Fixtures that make the real device pass for another kind, and that watch what it is asked to do."""

import dataclasses
from functools import cache

import pytest

from ferrule_cl import discovery, programs, tensor_cores
from ferrule_cl.device import Device, Kernel

KINDS = {
    "desktop": {"is_gpu": True, "compute_units": 40, "local_bytes": 32768, "shares_host_memory": False},
    "small_mali": {"is_gpu": True, "compute_units": 2, "local_bytes": 0, "shares_host_memory": True, "group_size": 16},
}
real_device = discovery.default_device


@cache
def device_with(**traits):
    real = real_device()
    return Device(real.queue.device, dataclasses.replace(real.traits, **traits))


@pytest.fixture
def pretend(monkeypatch):
    """Makes new sessions use a device of that kind, with those traits changed."""

    def use(kind, **traits):
        device = device_with(**KINDS[kind] | traits)
        monkeypatch.setattr(discovery, "default_device", lambda: device)
        return device

    return use


@pytest.fixture
def launches(monkeypatch):
    """The (kernel name, work-group size, arguments) of each launch that is planned, outside self-tests."""
    seen, over_groups = [], Kernel.over_groups

    def watched(kernel, groups, group_size, arguments):
        seen.append((kernel.name, group_size, arguments))
        return over_groups(kernel, groups, group_size, arguments)

    def unwatched(*arguments, run=tensor_cores._run):
        result = run(*arguments)
        seen.pop()
        return result

    monkeypatch.setattr(Kernel, "over_groups", watched)
    monkeypatch.setattr(tensor_cores, "_run", unwatched)
    return seen


@pytest.fixture
def sources(monkeypatch):
    """The source of each program that is built, or loaded from the cache."""
    seen, build = [], programs.build
    monkeypatch.setattr(
        programs, "build", lambda context, source, *folder: seen.append(source) or build(context, source, *folder)
    )
    return seen
