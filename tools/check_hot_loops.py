"""Checks the NEON hot loops without an Arm CPU: none may spill, and each must near its peak in llvm-mca's model.

It needs aarch64-linux-gnu-gcc and llvm-mca-19. A loop's peak is the rate at which the CPU could issue its multiplies
alone. The model has no caches, so these are bounds on the code, not timings.
"""

import ast
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PLUGIN = Path(__file__).parent.parent / "plugins/neon"
# smmla takes two rows in one register, and joining them needs a turn of the same pipes.
LEAST_SHARES = {"neon": 0.9, "neon_dot": 0.9, "neon_i8mm": 0.75}
# The CPU that is checked, and a little one that is only reported. Neither N1 nor A55 has i8mm.
MODELS = {
    "neon": ("neoverse-n1", "cortex-a55"),
    "neon_dot": ("neoverse-n1", "cortex-a55"),
    "neon_i8mm": ("neoverse-n2", "cortex-a510"),
}
FLOAT_TILES = [f"tile_functions[0][{vectors}][TILE_ROWS({vectors})]" for vectors in (2, 3)]
INTEGER_TILES = [f"integer_tiles[0][{vectors}][INTEGER_ROWS({vectors})]" for vectors in (2, 3, 4)]
FUNCTIONS = {"neon": FLOAT_TILES + INTEGER_TILES, "neon_dot": INTEGER_TILES, "neon_i8mm": INTEGER_TILES}
MULTIPLY = re.compile(r"\s*(fmla|sdot|smlal2?|smmla)\s")
SPILL = re.compile(r"\s*(st|ld\w+\s+[qdsv{].*\bsp\b)")  # Any store, or a vector that is loaded from the stack.
ITERATIONS = 200


def build_settings() -> dict[str, list[str]]:
    """The flags that setup.py gives each set."""
    statements = [node for node in ast.parse((PLUGIN / "setup.py").read_text()).body if isinstance(node, ast.Assign)]
    names: dict = {}
    exec(compile(ast.Module([*statements], []), "setup.py", "exec"), names)
    return {name: names["COMMON_FLAGS"] + flags for name, flags in names["ARM_SETS"].items()}


def assembly(name: str, flags: list[str]) -> str:
    """Only the chosen functions survive -fwhole-program, which makes this quick."""
    source = f'#include "kernels.c"\n__attribute__((used)) void *const kept[] = {{{", ".join(FUNCTIONS[name])}}};\n'
    macros = ['-DSIMD_HEADER="simd/neon.h"', f'-DSET_NAME="{name}"', "-DKERNEL_SET=unused", f"-I{PLUGIN}/csrc"]
    command = ["aarch64-linux-gnu-gcc", *flags, *macros, "-fPIC", "-fwhole-program", "-S", "-xc", "-", "-o", "-"]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def straight_loops(lines: list[str]) -> Iterator[list[str]]:
    """The instructions from each label to a branch back to it, where no other branch lies between."""
    labels: dict[str, int] = {}
    for number, line in enumerate(lines):
        if label := re.fullmatch(r"(\.L\d+):", line):
            labels[label[1]] = number
        elif branch := re.fullmatch(r"\t(?:b|cb|tb).*\s(\.L\d+)", line):
            if branch[1] in labels:
                yield [text for text in lines[labels[branch[1]] : number] if re.match(r"\t[a-z]", text)]
            labels.clear()


def multiplies(loop: list[str]) -> list[str]:
    return [line for line in loop if MULTIPLY.match(line)]


def hot_loops(text: str) -> dict[str, list[str]]:
    """Each tile function's loop with the most multiplies."""
    functions = re.findall(r"^(\w+_\dx\d\w*)[.\w]*:\n(.*?)\t\.cfi_endproc", text, re.MULTILINE | re.DOTALL)
    loops = {name: list(straight_loops(body.splitlines())) for name, body in functions}
    best = {name: max(found, key=lambda loop: len(multiplies(loop)), default=[]) for name, found in loops.items()}
    return {name: loop for name, loop in best.items() if multiplies(loop)}


def modelled(loop: list[str], cpu: str, figure: str) -> float:
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}", "--all-views=false"]
    report = subprocess.check_output([*command, "--summary-view"], input="\n".join(loop), text=True)
    return float(report.partition(figure)[2].split()[0])


def share_of_peak(loop: list[str], cpu: str) -> float:
    return modelled(multiplies(loop), cpu, "Block RThroughput:") * ITERATIONS / modelled(loop, cpu, "Total Cycles:")


def check(name: str, flags: list[str]) -> list[tuple[str, bool]]:
    """A line for each loop, and whether it passes."""
    loops, results = hot_loops(assembly(name, flags)), []
    if len(loops) != len(FUNCTIONS[name]):
        results.append((f"{name}: found loops in {list(loops)}, instead of {len(FUNCTIONS[name])} functions", False))
    for function, loop in sorted(loops.items()):
        spills = sum(bool(SPILL.match(line)) for line in loop)
        shares = [share_of_peak(loop, cpu) for cpu in MODELS[name]]
        figures = "  ".join(f"{cpu:11} {share:4.0%}" for cpu, share in zip(MODELS[name], shares, strict=True))
        line = f"{name:10} {function:18} {len(multiplies(loop)):3} multiplies  {spills} spills  {figures}"
        results.append((line, not spills and shares[0] >= LEAST_SHARES[name]))
    return results


def main() -> int:
    settings = build_settings()
    with ThreadPoolExecutor() as pool:
        results = [result for found in pool.map(check, settings, settings.values()) for result in found]
    for line, passed in results:
        print(line if passed else f"{line}  FAILED")
    return not all(passed for _, passed in results)


if __name__ == "__main__":
    sys.exit(main())
