"""Runs a function in a process of its own, under caps on memory and time."""

import multiprocessing
import resource
import signal
from pathlib import Path

_FORK = multiprocessing.get_context("fork")


def memory_in_use():
    """This process's address space and resident memory, in bytes."""
    return [int(pages) * resource.getpagesize() for pages in Path("/proc/self/statm").read_text().split()[:2]]


def cap_memory(nbytes):
    """The process may take this much more than it has."""
    resource.setrlimit(resource.RLIMIT_AS, (memory_in_use()[0] + nbytes, resource.RLIM_INFINITY))


def capped(function, *arguments, seconds=5, megabytes=300):
    """What the function returns or raises. The seconds are the processor's, so a busy machine changes nothing."""

    def call():
        cap_memory(megabytes << 20)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(int(60 + 10 * seconds))
        try:
            theirs.send((function(*arguments), None))
        except Exception as error:
            theirs.send((None, error))

    ours, theirs = _FORK.Pipe(duplex=False)
    child = _FORK.Process(target=call)
    child.start()
    theirs.close()
    try:
        result, error = ours.recv()
    except EOFError:
        child.join()
        raise AssertionError(f"The process crashed or ran out of time, with status {child.exitcode}") from None
    child.join()
    if error:
        raise error
    return result
