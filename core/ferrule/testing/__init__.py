"""The conformance kit: subclass `Conformance`, name a backend, and run pytest."""

from ferrule.testing import generators  # noqa: F401 (they register)
from ferrule.testing.case import Case
from ferrule.testing.compare import assert_all_match, assert_matches
from ferrule.testing.recipes import generator
from ferrule.testing.suite import Conformance

__all__ = ["Case", "Conformance", "assert_all_match", "assert_matches", "generator"]
