import pytest

from core import fake_plugins
from ferrule.plugin import registry


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Installs the named plugins of fake_plugins.py as pip would, and gives the list of what they are asked to do."""

    def install(*names):
        folder = tmp_path / "fakes-1.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: fakes\nVersion: 1\n")
        points = [f"{name} = {fake_plugins.__name__}:{name}" for name in names]
        (folder / "entry_points.txt").write_text("\n".join(["[ferrule]", *points]))
        monkeypatch.syspath_prepend(tmp_path)
        registry._entry_points.cache_clear()
        fake_plugins.events.clear()
        return fake_plugins.events

    yield install
    registry._entry_points.cache_clear()
