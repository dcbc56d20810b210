"""Compiles the kernels once for each instruction set of the compiler's target."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# The compiler fuses no multiply and add by itself, so that quantised results are the same bits everywhere.
COMMON_FLAGS = [
    "-O3",
    "-g0",
    "-fno-wrapv",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fvisibility=hidden",
    "-Wall",
    "-Wno-psabi",
]
AVX2_FLAGS = ["-mavx2", "-mfma", "-mf16c"]
AVX512_FLAGS = [*AVX2_FLAGS, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
NEON_FLAGS = ["-fno-schedule-insns"]  # gcc's early scheduler makes the register tiles spill.
ARM_SETS = {
    "neon": NEON_FLAGS,
    "neon_dot": [*NEON_FLAGS, "-march=armv8.2-a+dotprod"],
    "neon_i8mm": [*NEON_FLAGS, "-march=armv8.2-a+dotprod+i8mm+bf16"],
}
X86_SETS = {"avx2": AVX2_FLAGS, "avx512": AVX512_FLAGS, "avx512_vnni": [*AVX512_FLAGS, "-mavx512vnni"]}
BY_TARGET = {"aarch64": ARM_SETS, "arm64": ARM_SETS, "x86_64": X86_SETS}


class BuildKernels(build_ext):
    def build_extension(self, extension: Extension) -> None:
        target = subprocess.check_output([*self.compiler.compiler_so, "-dumpmachine"], text=True).split("-")[0]
        sets = {**BY_TARGET.get(target, {}), "plain": []}
        with ThreadPoolExecutor() as pool:
            extension.extra_objects = list(pool.map(self.compile_kernels, sets, sets.values()))
        super().build_extension(extension)

    def compile_kernels(self, name: str, flags: list[str]) -> str:
        header = name.split("_")[0]
        [built] = self.compiler.compile(
            ["csrc/kernels.c"],
            output_dir=f"{self.build_temp}/{name}",
            macros=[
                ("SIMD_HEADER", f'"simd/{header}.h"'),
                ("SET_NAME", f'"{name}"'),
                ("KERNEL_SET", f"ferrule_{name}_kernels"),
                *([("ONLY_QUANTISED", None)] if name != header else []),
            ],
            include_dirs=["csrc"],
            extra_postargs=COMMON_FLAGS + flags,
        )
        return str(built)


setup(cffi_modules=["build_ffi.py:ffi"], cmdclass={"build_ext": BuildKernels})
