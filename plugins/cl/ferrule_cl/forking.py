"""A driver's threads and its connection to the device do not survive a fork, and calling it then hangs."""

import os

from ferrule.errors import BackendError


class Process:
    uses_driver = False
    is_orphaned = False

    def forked(self) -> None:
        self.is_orphaned = self.uses_driver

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
    os.register_at_fork(after_in_child=PROCESS.forked)
