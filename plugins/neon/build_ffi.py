"""Declares the extension module to cffi. `csrc/api.h` is its whole interface."""

import re
from pathlib import Path

from cffi import FFI

ffi = FFI()
for header in re.findall(r'#include "(.+)"', Path("csrc/api.h").read_text()):
    ffi.cdef(Path("csrc", header).read_text())
ffi.set_source(
    "ferrule_neon._native",
    '#include "api.h"',
    sources=["csrc/run.c", "csrc/cpu.c"],
    depends=[str(path) for path in Path("csrc").rglob("*.[ch]")],
    include_dirs=["csrc"],
    extra_compile_args=["-O2", "-pthread", "-fvisibility=hidden"],
    extra_link_args=["-pthread"],
    libraries=["m"],
)
