#!/bin/bash
# usage: install_wheels.sh BACKEND,...
# Installs the built core and the plugins of those backends into the Python on PATH, in place of earlier builds.
set -euo pipefail
cd "$(dirname "$0")/../.cache/wheels"

wheels=(ferrule-*.whl)
for backend in ${1//,/ }; do
    [[ $backend == reference ]] || wheels+=(ferrule_"$backend"-*.whl)
done
python -m pip uninstall -qqy ferrule ferrule-cl ferrule-neon
python -m pip install -q "${wheels[@]}"
