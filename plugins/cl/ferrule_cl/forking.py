"""A driver does not survive a fork. In the child, waits hang, and freeing its objects may free the parent's."""

import ctypes
import os
from typing import TypeVar
from weakref import WeakValueDictionary

from ferrule.errors import BackendError

T = TypeVar("T")


class Process:
    uses_driver = False
    is_orphaned = False

    def __init__(self) -> None:
        self._owners: WeakValueDictionary[int, object] = WeakValueDictionary()
        self._held: list[object] = []

    def guarded(self, owner: T) -> T:
        """Marks the owner of some of the driver's objects, so that a forked child never frees it."""
        self._owners[id(owner)] = owner
        return owner

    def before_fork(self) -> None:
        self._held = [reference() for reference in self._owners.valuerefs()]

    def in_parent(self) -> None:
        self._held = []

    def in_child(self) -> None:
        self.is_orphaned = self.uses_driver
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._held))  # Outlasts even the interpreter's own exit.

    def enter_driver(self) -> None:
        """Call before anything that may wait for the driver."""
        if self.is_orphaned:
            raise BackendError(
                "OpenCL cannot be used after a fork from a process that has used it. Start workers with "
                "multiprocessing.get_context('spawn') or 'forkserver', fork before the first Session, "
                "or name other backends"
            )
        self.uses_driver = True


PROCESS = Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=PROCESS.before_fork, after_in_parent=PROCESS.in_parent, after_in_child=PROCESS.in_child)
