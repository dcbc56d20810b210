"""Checks the Neon plugin's C: its pool under ThreadSanitizer, and its kernels under AddressSanitizer and UBSan.

The kernels are built for one instruction set. Arguments are for Python, and by default run the conformance kit.
"""

import os
import platform
import runpy
import shutil
import subprocess
import sys
import sysconfig
from contextlib import chdir
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parent.parent
PLUGIN, BUILD = ROOT / "plugins/neon", ROOT / ".cache/sanitized"
CC = ["gcc", "-O1", "-g1", "-pthread", f"-I{PLUGIN}/csrc"]
SANITIZERS = ["-fsanitize=address,undefined"]
# Calls in place of inline checks, and no checks that the others imply, make the build several times quicker.
CHEAPER = ["--param=asan-instrumentation-with-call-threshold=0", "-fno-sanitize=null,pointer-overflow,object-size"]
KIT = ["-m", "pytest", "-q", "--capture=sys", "-p", "robustness.red_zones", "tests/backends/test_conformance.py"]


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


def run_at_fixed_addresses(*command, **options):
    """gcc 12's sanitizers cannot lay out their memory under the wide randomisation of newer kernels."""
    run("setarch", "-R", *command, **options)


def check_pool():
    run(*CC, "-fsanitize=thread", ROOT / "tools/pool_races.c", PLUGIN / "csrc/run.c", "-o", BUILD / "pool_races")
    run_at_fixed_addresses(BUILD / "pool_races")


def build_plugin():
    """Gives the name of the instruction set. The others become aliases of it."""
    with chdir(PLUGIN), mock.patch("setuptools.setup"):
        setup = runpy.run_path("setup.py")
        runpy.run_path("build_ffi.py")["ffi"].emit_c_code(str(BUILD / "glue.c"))
    sets = {**setup["BY_TARGET"].get(platform.machine(), {}), "plain": []}
    name = os.environ.get("FERRULE_NEON_ISA") or next(iter(sets))
    macros = [f'-DSIMD_HEADER="simd/{name.split("_")[0]}.h"', f'-DSET_NAME="{name}"', "-DKERNEL_SET=sanitized"]
    flags = [*setup["COMMON_FLAGS"], "-w", *sets[name], *macros, *CC[1:], *SANITIZERS, *CHEAPER, "-fPIC"]
    run(CC[0], *flags, "-c", PLUGIN / "csrc/kernels.c", "-o", BUILD / "kernels.o")
    package = shutil.copytree(PLUGIN / "ferrule_neon", BUILD / "ferrule_neon", ignore=shutil.ignore_patterns("*.so"))
    sources = [BUILD / "glue.c", BUILD / "kernels.o", PLUGIN / "csrc/run.c", PLUGIN / "csrc/cpu.c"]
    aliases = [f"-Wl,--defsym=ferrule_{other}_kernels=sanitized" for other in sets]
    headers, target = f"-I{sysconfig.get_path('include')}", package / "_native.abi3.so"
    run(*CC, *SANITIZERS, "-shared", "-fPIC", headers, *sources, *aliases, "-lm", "-o", target)
    return name


def check_kernels(name, arguments):
    """C++ is preloaded too, since the sanitizer looks for its exceptions only when it starts."""
    libraries = [
        subprocess.check_output([CC[0], f"-print-file-name={library}"], text=True).strip()
        for library in ("libasan.so", "libstdc++.so.6")
    ]
    variables = {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0:quarantine_size_mb=16",
        "UBSAN_OPTIONS": os.environ.get("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1"),
        "PYTHONPATH": os.pathsep.join([str(BUILD), str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")]),
        "FERRULE_TEST_BACKENDS": "neon",
        "FERRULE_NEON_ISA": name,
    }
    options = {"env": os.environ | variables, "cwd": ROOT}
    is_ours = f"import ferrule_neon._native as n; assert n.__file__.startswith({str(BUILD)!r}), n.__file__"
    run_at_fixed_addresses(sys.executable, "-c", is_ours, **options)
    run_at_fixed_addresses(sys.executable, *arguments, **options)


if __name__ == "__main__":
    shutil.rmtree(BUILD, ignore_errors=True)
    BUILD.mkdir(parents=True)
    check_pool()
    check_kernels(build_plugin(), sys.argv[1:] or KIT)
