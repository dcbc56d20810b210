import pytest

from conftest import BACKENDS

collect_ignore_glob = [] if {"reference", "neon"} <= set(BACKENDS) else ["test_*.py"]


@pytest.fixture(params=[name for name in BACKENDS if name != "cl"])
def host_backend(request):
    """The backends under test that work in a forked process."""
    return request.param


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "robustness":
            item.add_marker(pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"))
