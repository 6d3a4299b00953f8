#!/bin/sh
# Install conda-forge's Python for Windows in a folder, with NumPy and pytest, and make a prefix for Wine there.
# FOLDER/python runs that Python on this checkout, and FOLDER/with runs any command with the prefix.
# Wine 8 lacks calls that Python 3.12 makes. Microsoft's own C library comes with Python, and is used in place of Wine's.
set -e
mkdir -p "$1"
folder=$(realpath "$1")
sources=$(realpath "$(dirname "$0")/../../src")
packages=$folder/root/Lib/site-packages

cat > "$folder/with" <<END
#!/bin/sh
export WINEPREFIX="$folder/prefix" WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;winedbg.exe,mscoree,mshtml=d'
# Whatever starts Wine's services lends them its streams, and whoever reads those would wait for them to end.
wineserver --persistent=60 2>/dev/null && wine cmd /c exit </dev/null >/dev/null 2>&1
exec "\$@"
END
chmod +x "$folder/with"
mkdir -p "$folder/prefix"
"$folder/with" winecfg -v win10 </dev/null >/dev/null 2>&1 &
micromamba create --quiet --yes --platform win-64 --prefix "$folder/root" --channel conda-forge python=3.11 --no-deps \
    bzip2 libffi liblzma libzlib openssl ucrt vc14_runtime >/dev/null
pip install --quiet --disable-pip-version-check --no-compile --target "$packages" --platform win_amd64 \
    --python-version 3.11 --only-binary :all: colorama numpy pcpp pytest
echo "Z:$sources" > "$packages/lowtide.pth"
wait $!

cat > "$folder/python" <<END
#!/bin/bash
set -o pipefail
"$folder/with" wine "$folder/root/python.exe" "\$@" < <(:) 2>&1 | cat  # Wine can give Python only pipes
END
chmod +x "$folder/python"
