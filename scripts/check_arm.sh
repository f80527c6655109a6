#!/usr/bin/env bash
# Runs Earling on an emulated ARM processor, and compares its results with this machine's.
#   scripts/check_arm.sh SPEECH [WORK]
# SPEECH is a folder with about ten seconds of Mandarin and its transcripts. WORK keeps the downloads
# and the compiled kernels for another run. It needs Debian with qemu-user, and Earling's own Python
# on the PATH. An emulator says nothing of speed.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd) speech=$(realpath "$1")
scratch=$(mktemp -d) && trap 'rm -rf "$scratch"' EXIT
work=$(realpath --canonicalize-missing "${2:-$scratch}")
command -v qemu-aarch64 >/dev/null || { echo "Install Debian's qemu-user first." && exit 1; }

unpack_python() {
    # apt gets lists of its own, so the machine's packages stay as they are.
    mkdir -p "$work"/apt/{lists,archives}/partial && touch "$work/apt/status"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State="$work/apt" -o Dir::State::status="$work/apt/status" -o Dir::Cache="$work/apt")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends python3 libstdc++6 libgomp1
    for package in "$work"/apt/archives/*.deb; do dpkg -x "$package" "$work/system"; done
    # From Debian 13 on, /lib is a link that none of these packages makes.
    [ -e "$work/system/lib" ] || ln -s usr/lib "$work/system/lib"
}

install_wheels() {
    local python glibc wanted platforms
    python=$(readlink "$work/system/usr/bin/python3") glibc=$(getconf GNU_LIBC_VERSION)
    # Parselmouth has no wheel for Linux on ARM, and the commands below do not import it.
    mapfile -t wanted < <(python -c '
import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")
' <"$root/pyproject.toml" | grep -v parselmouth)
    mapfile -t platforms < <(seq -f --platform=manylinux_2_%g_aarch64 17 "${glibc##*.}")
    # Later releases of torch bring gigabytes of CUDA.
    sed 's/^torch==.*/torch==2.9.1/' "$root/constraints.txt" >"$work/constraints.txt"
    python -m pip install --quiet --upgrade --target "$work/packages" --only-binary :all: \
        --python-version "${python#python}" "${platforms[@]}" --platform manylinux2014_aarch64 \
        --constraint "$work/constraints.txt" "${wanted[@]}" pytest hypothesis
    python -m pip install --quiet --upgrade --target "$work/packages" --no-deps "$root" # its metadata
}

emulate() { # the processor's name in qemu, and its part number
    # LLVM reads this file, which would otherwise describe the real processor.
    mkdir -p "$work/system/proc"
    printf 'processor\t: 0\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU part\t: %s\n' "$2" \
        >"$work/system/proc/cpuinfo"
    # It is sys.executable too, so that the processes that Earling starts are emulated as well.
    cat >"$work/python" <<END
#!/bin/sh
export PYTHONHOME="$work/system/usr" PYTHONPATH="$root/src:$work/packages"
export NUMBA_CACHE_DIR="$work/numba" EARLING_CACHE="$scratch/arm/cache" HF_HUB_OFFLINE=1
exec qemu-aarch64 -cpu $1 -L "$work/system" -0 "\$0" "$work/system/usr/bin/python3" "\$@"
END
    chmod +x "$work/python"
}

expect_route() {
    "$work/python" -c "
from earling.encoders.arithmetic import choose_route
route = choose_route()
print(repr(route))
assert (route.precision, route.kernels) == ('$1', $2)"
}

run_commands() { # a Python, a folder for the results, and options of encode
    "$1" -m earling encode "$speech" --layer 12 --out "$2/features" "${@:3}"
    "$1" -m earling align "$speech" --out "$2/aligned"
    "$1" -m earling annotate "$speech" --out "$2/annotated"
}

if [ ! -e "$work/installed" ]; then
    unpack_python
    install_wheels
    touch "$work/installed"
fi
EARLING_CACHE=$scratch/here/cache run_commands python "$scratch/here" --precision float32

emulate cortex-a72 0xd08 # which lacks the dot product
expect_route float32 False
emulate neoverse-n1 0xd0c
expect_route int8 True
"$work/python" -m pytest -q -p no:cacheprovider "$root/tests/encoders/test_kernels.py"
run_commands "$work/python" "$scratch/arm"
python "$root/scripts/check_arm_results.py" "$scratch/here" "$scratch/arm"
