"""Ends the pool's threads when the last Session that uses them has gone."""

import weakref

from ferrule_neon._native import lib
from ferrule_neon.machine import Machine

_users: set[int] = set()


def keep_pool_for(machine: Machine) -> None:
    if machine.threads > 1 and id(machine) not in _users:
        _users.add(id(machine))
        weakref.finalize(machine, _leave, id(machine)).atexit = False


def _leave(user: int) -> None:
    _users.discard(user)
    if not _users:
        lib.ferrule_stop_workers()
