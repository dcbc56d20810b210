"""Runs in the background."""

import os
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")
_executors: WeakValueDictionary[int, ThreadPoolExecutor] = WeakValueDictionary()  # A forked process needs its own.


class AwaitableFuture(Future[T]):
    """A `concurrent.futures.Future` that asyncio can also await."""

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio  # Slow to import, and loaded already by whoever awaits.

        return asyncio.wrap_future(self).__await__()


class Background:
    """A share in the process's threads for background runs. They end once nobody has one."""

    _executor: ThreadPoolExecutor

    def submit(self, function: Callable[[], T]) -> AwaitableFuture[T]:
        future: AwaitableFuture[T] = AwaitableFuture()

        def call() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function())
                except BaseException as error:
                    future.set_exception(error)

        pid = os.getpid()
        self._executor = _executors.get(pid) or _executors.setdefault(pid, ThreadPoolExecutor(None, "ferrule"))
        self._executor.submit(call)
        return future


submit = Background().submit  # For callers that are never closed.
