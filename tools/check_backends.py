"""Fails unless the backends in FERRULE_TEST_BACKENDS work, and no other plugin or its library is installed."""

import os
from importlib.util import find_spec

import ferrule

LIBRARIES = {"cl": "pyopencl", "neon": "cffi"}

wanted = {"reference", *os.environ["FERRULE_TEST_BACKENDS"].split(",")}
installed = {backend.name: backend for backend in ferrule.backends()}
for backend in installed.values():
    print(f"{backend.name}: {backend.detail}")

problems = [f"{name} is not installed" for name in wanted - installed.keys()]
problems += [f"{name} is installed, but is not under test" for name in installed.keys() - wanted]
problems += [f"{name} is not available" for name, backend in installed.items() if not backend.available]
problems += [f"{module} is installed" for name, module in LIBRARIES.items() if name not in wanted and find_spec(module)]
if problems:
    raise SystemExit("; ".join(problems))
