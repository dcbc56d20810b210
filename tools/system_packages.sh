#!/bin/bash
# usage: system_packages.sh compiler|opencl|git|arm|llvm|browser
# Installs the Debian or Ubuntu packages of that group that the machine lacks.
set -euo pipefail

missing=()
need() { # PACKAGE COMMAND...: the package is missing if the command fails.
    "${@:2}" &> /dev/null || missing+=("$1")
}
compiles() { echo "#include <$2>" | $1 -E -; }

python=${PYTHON:-python3}
case $1 in
compiler)
    need gcc command -v "${CC:-cc}"
    need libc6-dev compiles "${CC:-cc}" stdio.h
    need python3-venv "$python" -c 'import ensurepip'
    need python3-dev "$python" -c 'import sysconfig; open(sysconfig.get_path("include") + "/Python.h")'
    ;;
opencl)
    need pocl-opencl-icd test -e /etc/OpenCL/vendors/pocl.icd
    ;;
git)
    need git command -v git
    ;;
browser)
    need chromium command -v chromium
    need chromium-driver command -v chromedriver
    ;;
llvm)
    need llvm-19 command -v llvm-mca-19
    ;;
arm)
    need qemu-user command -v qemu-aarch64
    need gcc-aarch64-linux-gnu command -v aarch64-linux-gnu-gcc
    need libc6-dev-arm64-cross compiles aarch64-linux-gnu-gcc stdio.h
    ;;
esac

((${#missing[@]})) || exit 0
echo "Installing ${missing[*]}"
as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get -qq update
"${as_root[@]}" apt-get -qq install --no-install-recommends "${missing[@]}" > /dev/null
