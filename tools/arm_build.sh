#!/bin/bash
# usage: arm_build.sh DIR WHEELS
# Cross-builds the Neon plugin from its sdist, and unpacks it with the core where DIR/python finds them.
set -euo pipefail
dir=$(realpath "$1")
headers=$dir/sysroot/usr/include
rm -rf "$dir/site" "$dir/wheels"

CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" _PYTHON_HOST_PLATFORM=linux-aarch64 \
    CPPFLAGS="-I'$(echo "$headers"/python3.*)' -idirafter '$headers'" \
    python -m pip wheel -q --no-build-isolation --no-deps --no-cache-dir -w "$dir/wheels" "$2"/ferrule_neon-*.tar.gz
for wheel in "$2"/ferrule-*.whl "$dir"/wheels/*.whl; do
    python -m zipfile -e "$wheel" "$dir/site"
done
