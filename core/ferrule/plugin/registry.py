"""Finds plugins through the `ferrule` entry point group, and loads each by itself when it is first needed."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import get_args

import pluggy

from ferrule.errors import BackendError, suggestion
from ferrule.plugin.hookspecs import API_VERSION, BACKEND_HOOKS, BackendHooks, BackendInfo, Capability

BACKENDS_VARIABLE = "FERRULE_BACKENDS"
_HOOK_NAMES = [name for name in vars(BackendHooks) if name.startswith("ferrule_")]


@dataclass(frozen=True)
class Plugin:
    """A plugin's description and hooks. Each has its own pluggy manager, so a call reaches no other plugin."""

    info: BackendInfo
    hooks: pluggy.HookRelay
    is_backend: bool = True  # Others only add operators or formats.


_registered: dict[str, Plugin] = {}


def _manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("ferrule")
    manager.add_hookspecs(BackendHooks)
    return manager


def _examine(namespace: object, name: str | None) -> Plugin:
    """The plugin that a module or object makes. A fault is raised with its cause and cure."""
    manager = _manager()
    manager.register(namespace)
    implemented = [hook for hook, caller in vars(manager.hook).items() if caller.get_hookimpls()]
    for hook in implemented:
        if hook not in _HOOK_NAMES:
            raise BackendError(f"it implements the unknown hook {hook!r}.{suggestion(hook, _HOOK_NAMES)}")
    for hook in _HOOK_NAMES:
        if hook not in implemented and hasattr(namespace, hook):
            raise BackendError(f"its {hook} is not marked as a hook. Put @ferrule.plugin.hookimpl above it.")
    if implemented and set(implemented) <= {"ferrule_operators", "ferrule_read_model"}:
        if name is None:
            raise BackendError("it has no backend to be named after. Pass a name.")
        return Plugin(BackendInfo(name), manager.hook, is_backend=False)
    for hook in BACKEND_HOOKS:
        if hook not in implemented:
            raise BackendError(f"it does not implement {hook}. Every backend needs {', '.join(BACKEND_HOOKS)}.")
    return Plugin(_checked(manager.hook.ferrule_describe_backend(), name), manager.hook)


def _checked(info: object, name: str | None) -> BackendInfo:
    if not isinstance(info, BackendInfo):
        raise BackendError(f"its ferrule_describe_backend returned {info!r}. Return a BackendInfo.")
    if info.api_version != API_VERSION:
        older = "Ferrule" if info.api_version > API_VERSION else "the plugin"
        raise BackendError(f"it is for plugin API {info.api_version}, and Ferrule has {API_VERSION}. Upgrade {older}.")
    known = get_args(Capability)
    for capability in set(info.capabilities) - set(known):
        raise BackendError(f"it declares the unknown capability {capability!r}.{suggestion(capability, known)}")
    if name not in (None, info.name):
        raise BackendError(f"it calls itself {info.name!r}, but is registered as {name!r}. Use one name for both.")
    return info


def _unavailable(name: str, why: str) -> Plugin:
    return Plugin(BackendInfo(name, available=False, detail=why), _manager().hook)


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


@cache
def _entry_points() -> dict[str, list[EntryPoint]]:
    """Of several with one name, Ferrule's own counts, or else the first in the order of their packages' names."""
    found = defaultdict(list)
    for point in sorted(
        entry_points(group="ferrule"), key=lambda point: (_package(point) != "ferrule", _package(point))
    ):
        found[point.name].append(point)
    return dict(sorted(found.items()))


@cache
def _load(name: str, load: Callable[[], object], package: str) -> Plugin:
    try:
        return _examine(load(), name)
    except BackendError as error:
        return _unavailable(name, str(error))
    except (Exception, SystemExit) as error:  # A broken plugin must not take the others with it.
        cause = f"{type(error).__name__}: {error}"
        return _unavailable(name, f"it failed to load: {cause}. Repair or reinstall the package {package!r}.")


def _names() -> list[str]:
    return [*_entry_points(), *_registered]


def _plugin(name: str) -> Plugin:
    if name in _registered:
        return _registered[name]
    point = _entry_points()[name][0]
    return _load(name, point.load, _package(point))


def register(plugin: object, name: str | None = None) -> BackendInfo:
    """Add a module or object with hooks to this process, without packaging it. A backend gives its own name."""
    try:
        examined = _examine(plugin, name)
    except (BackendError, pluggy.PluginValidationError) as error:
        raise BackendError(f"The plugin cannot be registered: {error}") from None
    if examined.info.name in _names():
        raise BackendError(f"There is already a plugin named {examined.info.name!r}. Rename or unregister it.")
    _registered[examined.info.name] = examined
    return examined.info


def unregister(name: str) -> None:
    """Remove a plugin that `register` added. Sessions that use it go on working."""
    if _registered.pop(name, None) is None:
        raise BackendError(f"No plugin named {name!r} was registered.{suggestion(name, _registered)}")


def all_plugins() -> list[Plugin]:
    """Every plugin, working or not, highest priority first."""
    return sorted(
        map(_plugin, _names()), key=lambda plugin: (plugin.info.priority is None, -(plugin.info.priority or 0))
    )


def plugin_named(name: str) -> Plugin:
    """A backend's plugin, working or not. No other is loaded to find it."""
    if name not in _names() or not _plugin(name).is_backend:
        hint = suggestion(name, set(_names()) - {name}) or " Install the package that provides it."
        raise BackendError(f"There is no backend named {name!r}; installed backends: {', '.join(_names())}.{hint}")
    return _plugin(name)


def names_from_environment() -> list[str]:
    """The backends that stand in for the default choice, if the environment names any."""
    return os.environ.get(BACKENDS_VARIABLE, "").replace(",", " ").split()


def backends() -> list[BackendInfo]:
    """Describe every backend: its `name`, whether it is `available`, and the `detail`: its device, or what is wrong."""
    described = [plugin.info for plugin in all_plugins() if plugin.is_backend]
    for name, (first, *others) in _entry_points().items():
        for point in others:
            why = f"the package {_package(point)!r} repeats the name of {_package(first)!r}. Uninstall one of them."
            described.append(_unavailable(name, why).info)
    return described
