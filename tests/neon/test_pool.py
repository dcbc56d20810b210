"""The thread pool and the run loop."""

import os
import signal

import numpy as np
import pytest

from cases import Case
from ferrule import Session, layers
from ferrule_neon import steps


def network(threads):
    case = Case()
    y = case.data([1, 8, 24, 24])
    for kernel in (3, 1, 5):
        y = case.convolve(y, 20, (kernel, kernel), activation=layers.Activation("tanh"))
    return Session(case.graph(y), backends=["neon"], threads=threads), case.feeds()


@pytest.mark.parametrize("threads", [2, 5, 300])
def test_any_number_of_threads_gives_the_same_bits(threads):
    single, feeds = network(1)
    session, _ = network(threads)
    for _ in range(3):
        np.testing.assert_array_equal(session.run(feeds)["y0"], single.run(feeds)["y0"])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_run():
    session, feeds = network(3)
    wanted = session.run(feeds)["y0"]
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(0 if np.array_equal(session.run(feeds)["y0"], wanted) else 1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0


def test_a_subgraph_is_one_call_that_resumes_where_it_left_off(monkeypatch):
    session, feeds = network(2)
    wanted, native, starts = session.run(feeds)["y0"], steps.lib, []

    class OneAtATime:
        @staticmethod
        def ferrule_run(calls, first, count, *rest):
            starts.append((first, count))
            return native.ferrule_run(calls, first, first + 1, *rest)

    monkeypatch.setattr(steps, "lib", OneAtATime)
    np.testing.assert_array_equal(session.run(feeds)["y0"], wanted)
    assert len(starts) >= 4
    assert starts == [(first, len(starts)) for first in range(len(starts))]
