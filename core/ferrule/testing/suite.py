"""The kit's checks, as a class of tests that pytest collects."""

from collections.abc import Callable, Mapping
from functools import cache
from operator import attrgetter
from typing import Any, ClassVar

from ferrule.graph import Graph
from ferrule.runtime.schedule import Memory
from ferrule.runtime.session import Session
from ferrule.testing import checks, memory_checks
from ferrule.testing.case import Case
from ferrule.testing.compare import during, require
from ferrule.testing.recipes import RECIPES, Recipe, warn_of_kinds_without_cases
from ferrule.testing.subject import Oracle, Subject, Trial


class Conformance:
    """Subclass this under a name that starts with Test, and set `backend`. Only what it claims becomes a test."""

    backend: ClassVar[str]
    options: ClassVar[Mapping[str, Any]] = {}
    seed: ClassVar[int] = 0

    def oracle(self, case: Case, graph: Graph) -> Oracle:
        """The function that gives the right answers."""
        return Session(graph, ["reference"]).run

    def test_claims(self) -> None:
        """A backend that refuses everything would pass all other tests."""
        require(self.recipes(), f"Backend {self.backend!r} claims no layer in any of the kit's {len(RECIPES)} cases")

    def test_layers(self, recipe: Recipe) -> None:
        trial = self._trial(recipe)
        with trial.described():
            checks.workloads(trial)
            checks.results(trial)

    def test_running(self, sample: Recipe, check: Callable[[Trial], None]) -> None:
        trial = self._trial(sample)
        with trial.described():
            check(trial)

    def test_memory(self, memory_check: Callable[[Memory, Case], None]) -> None:
        with during(f"Backend {self.backend!r} fails {memory_check.__name__} with seed {self.seed}"):
            memory_check(self.subject().backend.memory, Case(self.seed))

    @classmethod
    @cache
    def subject(cls) -> Subject:
        return Subject(cls.backend, cls.options)

    @classmethod
    @cache
    def recipes(cls) -> list[Recipe]:
        """The cases in which the backend claims a layer."""
        warn_of_kinds_without_cases(cls.seed)
        return list(cls.subject().recipes(cls.seed))

    @classmethod
    def arguments(cls) -> dict[str, list[Any]]:
        """The values that each argument of the tests takes. A sample is the first case of its generator."""
        samples: dict[object, Recipe] = {}
        for recipe in cls.recipes():
            samples.setdefault(recipe.generator, recipe)
        return {
            "recipe": cls.recipes(),
            "sample": list(samples.values()),
            "check": [*checks.SAMPLED, *cls._declared(checks.BY_CAPABILITY)],
            "memory_check": [*memory_checks.ALWAYS, *cls._declared(memory_checks.BY_CAPABILITY)],
        }

    def pytest_generate_tests(self, metafunc: Any) -> None:
        for name, values in self.arguments().items():
            if name in metafunc.fixturenames:
                metafunc.parametrize(name, values, ids=attrgetter("__name__") if "check" in name else str)

    @classmethod
    def _declared(cls, by_capability: Mapping[str, Any]) -> list[Any]:
        return [check for name, check in by_capability.items() if name in cls.subject().info.capabilities]

    def _trial(self, recipe: Recipe) -> Trial:
        case, graph = recipe.build(self.seed)
        return Trial(
            self.subject(), f"the case '{recipe}' with seed {self.seed}", case, graph, self.oracle(case, graph)
        )
