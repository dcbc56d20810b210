"""Sessions in which a test decides where each layer may go."""

from unittest.mock import patch

from ferrule import Session
from ferrule.runtime.backend import Backend


def session_where(allows, model, backends):
    """Each backend also refuses the layers for which `allows(its name, layer)` is false."""
    refusal = Backend.refusal

    def narrowed(backend, layer):
        return refusal(backend, layer) if allows(backend.name, layer) else "not this time"

    with patch.object(Backend, "refusal", narrowed):
        return Session(model, backends, threads=2)


def scattered(case, graph, backends):
    """Each layer goes to a backend picked at random or, if that refuses it, to the reference, which comes last."""
    picked = {}

    def allows(name, layer):
        return name in (picked.setdefault(layer, case.pick(*backends)), "reference")

    session = session_where(allows, graph, backends)
    assert len({placement.backend for placement in session.placement}) > 1
    return session
