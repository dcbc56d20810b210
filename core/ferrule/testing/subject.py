"""The backend under test, and a case that is ready to be tried on it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

from ferrule.graph import Graph, Layer
from ferrule.plugin import SessionOptions
from ferrule.plugin.registry import plugin_named
from ferrule.runtime.backend import Backend
from ferrule.runtime.selection import open_backends
from ferrule.runtime.session import Session
from ferrule.testing.case import Arrays, Case
from ferrule.testing.compare import assert_all_match, during
from ferrule.testing.recipes import RECIPES, Recipe, offered_layers

Oracle: TypeAlias = Callable[[Arrays], Arrays]


class Subject:
    """A backend with its options. The reference runs whatever it refuses."""

    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        self.name, self._options = name, {name: options}
        self.backend = self.open(threads=2)[0]
        self.info = plugin_named(name).info

    def open(self, threads: int) -> list[Backend]:
        common = SessionOptions(threads, "exact")
        return open_backends([self.name, "reference"], Graph({}, {}, ()), common, self._options)

    def session(self, graph: Graph, threads: int) -> Session:
        return Session(graph, [self.name, "reference"], threads, options=self._options)

    def claims(self, layer: Layer) -> bool:
        return self.backend.refusal(layer) is None

    def recipes(self, seed: int) -> Iterator[Recipe]:
        """Those with at least one layer that the backend claims."""
        return (recipe for recipe in RECIPES if any(map(self.claims, offered_layers(recipe, seed))))


class Trial:
    """A case's graph, the inputs of its runs, and the right answers."""

    def __init__(self, subject: Subject, title: str, case: Case, graph: Graph, oracle: Oracle) -> None:
        self.subject, self.graph, self.threads = subject, graph, case.threads
        self.runs = case.runs()
        self.answers = list(map(oracle, self.runs))
        self._title, self._limits = title, case.limits

    def session(self) -> Session:
        return self.subject.session(self.graph, self.threads)

    def feeds(self, run: int) -> Arrays:
        """Copies, which a faulty backend may spoil."""
        return {name: array.copy() for name, array in self.runs[run].items()}

    def compare(self, run: int, got: Arrays) -> None:
        shapes = {name: list(array.shape) for name, array in self.runs[run].items()}
        with during(f"In run {run}, with inputs of the shapes {shapes}"):
            assert_all_match(got, self.answers[run], **self._limits)

    def described(self) -> AbstractContextManager[None]:
        return during(self)

    def __str__(self) -> str:
        lines = [f"  {describe(layer)}" for layer in self.graph.layers]
        return "\n".join([f"Backend {self.subject.name!r} fails {self._title}, whose layers are", *lines, "Fault"])


def describe(layer: Layer) -> str:
    return f"{layer.name!r}: {layer.descriptor} of {', '.join(str(tensor.info) for tensor in layer.inputs)}"
