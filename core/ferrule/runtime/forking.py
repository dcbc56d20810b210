"""A forked child has none of its parent's other threads, so a lock that one of them held would never be released."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cached_property


def in_each_child(function: Callable[[], None]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=function)


def _unlock_cached_properties() -> None:
    """Before Python 3.12, each has one lock for all instances."""
    for name, module in list(sys.modules.items()):
        for kind in vars(module).values() if name.startswith("ferrule") and module else ():
            for member in vars(kind).values() if isinstance(kind, type) and kind.__module__ == name else ():
                if isinstance(member, cached_property):
                    vars(member)["lock"] = threading.RLock()


if sys.version_info < (3, 12):
    in_each_child(_unlock_cached_properties)
