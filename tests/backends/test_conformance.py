"""The conformance kit, on each backend under test."""

from cases import oracle
from conftest import BACKENDS
from ferrule.testing import Conformance
from ferrule.testing.recipes import RECIPES, offered_layers

# Generators of layers and types that a plugin may leave to the reference. It must take all layers of the others.
OPTIONAL_MODULES = ("element_types", "indexing", "rarer")


class Ours(Conformance):
    def may_refuse(self, recipe):
        return recipe.generator.__module__.endswith(OPTIONAL_MODULES)

    def test_it_claims_what_it_must(self):
        required = [recipe for recipe in RECIPES if not self.may_refuse(recipe)]
        claims = self.subject().claims
        assert [str(recipe) for recipe in required if not all(map(claims, offered_layers(recipe, self.seed)))] == []


class TestReference(Ours):
    __test__ = "reference" in BACKENDS
    backend = "reference"

    def may_refuse(self, recipe):
        return False

    def oracle(self, case, graph):
        if any(getattr(layer.descriptor, "mode", None) == "l2" for layer in graph.layers):
            case.allow(steps=1)  # The definition takes an exact root, and the backends a fixed-point one.
        return oracle("reference", graph)


class TestNeon(Ours):
    __test__ = "neon" in BACKENDS
    backend = "neon"

    def may_refuse(self, recipe):
        refused = "typed_image_layers", "non_max_suppression"
        return recipe.generator.__name__ in refused and recipe.arguments["dtype"] == "float64"


class TestCl(Ours):
    __test__ = "cl" in BACKENDS
    backend = "cl"
