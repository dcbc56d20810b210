"""Runs in the background."""

import os
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


class AwaitableFuture(Future[T]):
    """A `concurrent.futures.Future` that asyncio can also await."""

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio  # Slow to import, and loaded already by whoever awaits.

        return asyncio.wrap_future(self).__await__()


@cache
def _executor(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, so it gets its own."""
    return ThreadPoolExecutor(thread_name_prefix="ferrule")


def submit(function: Callable[[], T]) -> AwaitableFuture[T]:
    future: AwaitableFuture[T] = AwaitableFuture()

    def call() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

    _executor(os.getpid()).submit(call)
    return future
