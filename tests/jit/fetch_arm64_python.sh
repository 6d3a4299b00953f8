#!/bin/sh
# Unpack Debian's arm64 Python, NumPy and pytest into a folder, and write FOLDER/python, which runs them under QEMU.
# Nothing is installed in the system.
set -e
mkdir -p "$1/apt/lists/partial" "$1/apt/archives/partial"
folder=$(realpath "$1")
root=$folder/root
sources=$(realpath "$(dirname "$0")/../../src")

apt() {
    apt-get -qq -y -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" \
        -o Dir::State="$folder/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$folder/apt" "$@"
}
apt update
apt install --download-only --no-install-recommends python3 python3-numpy python3-pytest libatomic1 libstdc++6
for package in "$folder"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
[ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
pip install --quiet --disable-pip-version-check --upgrade --target "$folder/packages" pcpp

libraries=$root/usr/lib/aarch64-linux-gnu
cat > "$folder/python" <<END
#!/bin/sh
exec qemu-aarch64 -L "$root" -0 "$folder/python" -E LD_LIBRARY_PATH="$libraries/blas:$libraries/lapack" \\
    -E PYTHONHOME="$root/usr" -E PYTHONPATH="$sources:$folder/packages" -E LOWTIDE_UNDER_QEMU=1 \\
    "$root/usr/bin/python3" "\$@"
END
chmod +x "$folder/python"
