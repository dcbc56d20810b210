"""FERRULE_TEST_BACKENDS lists the backends under test. One that is listed and missing is a failure, never a skip."""

import os

BACKENDS = os.environ.get("FERRULE_TEST_BACKENDS", "reference,neon,cl").split(",")
PLUGINS = ("cl", "neon")

# A plugin's own tests, and those that need both, are collected only where the plugins are under test.
collect_ignore = [name for name in PLUGINS if name not in BACKENDS]
collect_ignore += [] if set(PLUGINS) <= set(BACKENDS) else ["mixed"]


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        metafunc.parametrize("backend", BACKENDS)
