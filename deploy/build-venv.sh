#!/usr/bin/env bash
# Install this checkout in a new virtual environment, for the container's image and a host alike.
#
#   build-venv.sh FOLDER
#   build-venv.sh --id     print a name that changes whenever the result would
set -euo pipefail

target=${1:?Usage: build-venv.sh FOLDER}
checkout=$(cd "$(dirname "$0")/.." && pwd)

sources() {
    tar --create --directory "$checkout" --exclude __pycache__ --exclude console/vendor \
        --sort name --mtime @0 --owner 0 --group 0 --numeric-owner --mode a=rX,u+w \
        app web LICENSE README.md constraints.txt hatch_build.py mls-wheels.txt pyproject.toml
}

if [[ $target == --id ]]; then
    { sources && python3 --version; } | sha256sum | cut -c -12
    exit
fi

# Building writes beside the sources, and root should leave nothing in someone's checkout.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
sources | tar --extract --directory "$copy"

python3 -m venv "$target"
install=("$target/bin/python" -m pip install --quiet --no-cache-dir)
"${install[@]}" --require-hashes --requirement "$copy/mls-wheels.txt"
KNOOT_PURE_PYTHON=1 "${install[@]}" --constraint "$copy/constraints.txt" "${copy}[postgres]"
