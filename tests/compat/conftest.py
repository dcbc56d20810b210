import pytest

from ferrule.compat import settings


@pytest.fixture(autouse=True)
def default_settings(monkeypatch):
    for variable in ("FERRULE_BACKENDS", "FERRULE_DROPIN_THREADS", "FERRULE_DROPIN_PRECISION"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def sessions(monkeypatch):
    """The keywords of each Session that the drop-in classes make."""
    made, original = [], settings.Session
    monkeypatch.setattr(settings, "Session", lambda graph, **given: made.append(given) or original(graph, **given))
    return made
