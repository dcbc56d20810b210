"""Finds backends through the `ferrule` entry point group, and loads each by itself when it is first needed."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points

import pluggy

from ferrule.errors import BackendError, suggestion
from ferrule.plugin.hookspecs import API_VERSION, REQUIRED_HOOKS, BackendHooks, BackendInfo


@dataclass(frozen=True)
class Plugin:
    """One backend's description and hooks. Each has its own pluggy manager, so a call reaches no other backend."""

    info: BackendInfo
    hooks: pluggy.HookRelay


@cache
def _entry_points() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="ferrule")}


def _register(name: str, manager: pluggy.PluginManager) -> BackendInfo:
    manager.register(_entry_points()[name].load(), name)
    manager.check_pending()
    for hook in REQUIRED_HOOKS:
        if not getattr(manager.hook, hook).get_hookimpls():
            raise BackendError(f"it does not implement {hook}")
    info: BackendInfo = manager.hook.ferrule_describe_backend()
    if info.api_version != API_VERSION:
        raise BackendError(f"it is written for plugin API {info.api_version}, and this Ferrule has {API_VERSION}")
    if info.name != name:
        raise BackendError(f"it calls itself {info.name!r}, but its entry point is {name!r}")
    return info


@cache
def _load(name: str) -> Plugin:
    manager = pluggy.PluginManager("ferrule")
    manager.add_hookspecs(BackendHooks)
    try:
        info = _register(name, manager)
    except Exception as error:  # A broken plugin must not take the others with it.
        info = BackendInfo(name, available=False, detail=f"the plugin failed to load: {type(error).__name__}: {error}")
    return Plugin(info, manager.hook)


def installed_plugins() -> list[Plugin]:
    """Every installed plugin, working or not, highest priority first."""
    plugins = map(_load, sorted(_entry_points()))
    return sorted(plugins, key=lambda plugin: (plugin.info.priority is None, -(plugin.info.priority or 0)))


def plugin_named(name: str) -> Plugin:
    """A working plugin. No other is loaded to find it."""
    installed = sorted(_entry_points())
    if name not in installed:
        hint = suggestion(name, installed) or " Install the package that provides it."
        raise BackendError(f"There is no backend named {name!r}; installed backends: {', '.join(installed)}.{hint}")
    plugin = _load(name)
    if not plugin.info.available:
        raise BackendError(f"Backend {name!r} is not available: {plugin.info.detail}")
    return plugin


def backends() -> list[BackendInfo]:
    """Describe every installed backend: its `name`, whether it is `available`, and the `detail`."""
    return [plugin.info for plugin in installed_plugins()]
