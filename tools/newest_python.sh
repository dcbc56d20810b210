#!/bin/bash
# Prints the path of the newest released Python on PATH or under pyenv.
report='import sys; v = sys.version_info; v.releaselevel == "final" and print("%d.%d.%d" % v[:3], sys.executable)'
for python in $(compgen -c python3 | grep -E '^python3(\.[0-9]+)?$' | sort -u) \
    "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.*/bin/python3; do
    "$python" -c "$report" 2> /dev/null
done | sort -V | tail -n 1 | cut -d ' ' -f 2-
