#!/usr/bin/env bash
# Run the tests with the oldest or the newest versions that pyproject.toml admits.
#   scripts/check_versions.sh FOLDER oldest|newest [pytest's arguments]
# Needs micromamba and uv. FOLDER takes 3 GB for each, and is reused.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
floor() { sed --quiet "s/.*$1>=\([0-9.]*\)\".*/\1/p" "$root/pyproject.toml"; }
case ${2:-} in
    oldest) python=$(floor 'requires-python = "') torch==$(floor torch) resolution=lowest-direct ;;
    # OpenCC has no wheel for a later Python yet.
    newest) python=${NEWEST_PYTHON:-3.14} torch= resolution=highest ;;
    *) echo "usage: check_versions.sh FOLDER oldest|newest [pytest's arguments]" >&2 && exit 2 ;;
esac
mkdir -p "$1"
env=$(realpath "$1")/$2
shift 2
cd "$root"

# PyPI's torch for Linux brings 5 GB of CUDA libraries, so it comes from conda-forge.
[ -d "$env" ] || micromamba create --quiet --yes --prefix "$env" --channel conda-forge \
    "python=$python" "pytorch-cpu$torch"
uv pip compile --quiet --python "$env" --resolution "$resolution" --only-binary :all: \
    --no-annotate --no-header pyproject.toml |
    grep --invert-match --extended-regexp '^(torch=|triton=|nvidia-|cuda-)' > "$env/versions.txt"
# The tests' own tools are as new as those versions allow.
uv pip install --quiet --python "$env" --only-binary :all: --requirement "$env/versions.txt" \
    hypothesis playwright praatio pytest "transformers>=5"
uv pip install --quiet --python "$env" --no-deps --editable .
"$env/bin/python" -c 'import sys, torch; print("Python", sys.version.split()[0], "torch", torch.__version__)'
xargs < "$env/versions.txt"
PATH=$env/bin:$PATH exec python -m pytest "$@"
