#!/bin/bash
# usage: arm_python.sh DIR
# Makes DIR/python: the distribution's arm64 Python under qemu, with what the kernel tests import.
# apt keeps its state in DIR, so this needs no root and leaves the machine's own packages alone.
set -euo pipefail
dir=$(realpath -m "$1")
root=$dir/sysroot
apt=$dir/apt
rm -rf "$dir"
mkdir -p "$root" "$apt"/{lists/partial,archives/partial,sources.list.d}
touch "$apt/status"

# Ubuntu keeps its Arm packages in an archive of their own.
shopt -s nullglob
for list in /etc/apt/sources.lis[t] /etc/apt/sources.list.d/*.{list,sources}; do
    sed -E 's#//[a-z0-9.-]*(archive|security)\.(ubuntu[^/]*)/ubuntu#//ports.\2/ubuntu-ports#' "$list" \
        > "$apt/sources.list.d/${list##*/}"
done
options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$apt/sources.list.d"
    -o Dir::State="$apt" -o Dir::State::status="$apt/status" -o Dir::Cache="$apt")
apt-get "${options[@]}" update
apt-get "${options[@]}" install --download-only --no-install-recommends python3 libpython3-dev libstdc++6 > /dev/null

# Packages may ship /lib or /usr/lib, and absolute links would point at this machine's files.
mkdir -p "$root/usr/lib"
ln -s usr/lib "$root/lib"
for package in "$apt"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
done
find "$root" -type l -lname '/*' | while read -r link; do ln -sfnr "$root$(readlink "$link")" "$link"; done
rm -r "$apt"

version=$(readlink "$root/usr/bin/python3")
python -m pip install -q --no-warn-conflicts --target "$root/usr/lib/python3/dist-packages" --only-binary=:all: \
    --python-version "${version#python}" --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 \
    cffi cloudpickle numpy pluggy pytest tabulate

cat > "$dir/python" << SCRIPT
#!/bin/sh
exec qemu-aarch64 -L "$root" -0 "$dir/python" -E PYTHONHOME="$root/usr" -E PYTHONPATH="$dir/site" \\
    "$root/usr/bin/python3" "\$@"
SCRIPT
chmod +x "$dir/python"
