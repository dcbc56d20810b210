"""The kit's cases and comparisons, for tests that build their own graphs."""

import definitions
from ferrule import Session, testing
from ferrule.testing import assert_all_match, assert_matches
from ferrule.testing.case import ACTIVATIONS, CHANNELS, CLAMPS, DTYPES, FLOATS, LAYOUTS, QUANTISED

__all__ = [
    "ACTIVATIONS",
    "CHANNELS",
    "CLAMPS",
    "DTYPES",
    "FLOATS",
    "LAYOUTS",
    "QUANTISED",
    "Case",
    "assert_all_match",
    "assert_matches",
    "oracle",
]


def oracle(backend, graph):
    """What `backend` is compared with: the reference, which itself is compared with the layers' definitions."""
    if backend == "reference":
        return lambda feeds: definitions.run(graph, feeds)
    return Session(graph, backends=["reference"]).run


class Case(testing.Case):
    def check(self, backend, *outputs, threads=2, **limits):
        """Run on that backend alone, and compare with its oracle."""
        graph = self.graph(*outputs)
        session, expected = Session(graph, backends=[backend], threads=threads), oracle(backend, graph)
        for feeds in self.runs():
            assert_all_match(session.run(feeds), expected(feeds), **limits)
