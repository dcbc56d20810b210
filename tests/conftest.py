"""FERRULE_TEST_BACKENDS lists the backends under test. One that is listed and missing is a failure, never a skip."""

import os
import zlib

BACKENDS = os.environ.get("FERRULE_TEST_BACKENDS", "reference,neon,cl").split(",")
PLUGINS = ("cl", "neon")

# A plugin's own tests, and those that need both, are collected only where the plugins are under test.
collect_ignore = [name for name in PLUGINS if name not in BACKENDS]
collect_ignore += [] if set(PLUGINS) <= set(BACKENDS) else ["mixed"]


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        metafunc.parametrize("backend", BACKENDS)


def pytest_addoption(parser):
    parser.addoption(
        "--share", default="1/1", help="run one of N even shares of the tests, and all quantised kernels' own"
    )


def pytest_collection_modifyitems(config, items):
    share, shares = map(int, config.getoption("share").split("/"))
    items[:] = [
        i for i in items if zlib.crc32(i.nodeid.encode()) % shares == share - 1 or i.path.name == "test_quantised.py"
    ]
