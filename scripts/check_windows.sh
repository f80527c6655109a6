#!/usr/bin/env bash
# Install the wheel for a Windows Python under wine, and use it there. FOLDER takes 4 GB, and is reused.
#   scripts/check_windows.sh FOLDER [CORPUS]     commands, on CORPUS or else on synthetic speech
#   scripts/check_windows.sh FOLDER pytest ARGS  tests, against the installed wheel
# Needs micromamba, uv, and Debian's wine, wine64 and binutils-mingw-w64-x86-64.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:?usage: check_windows.sh FOLDER [CORPUS | pytest ARGS]}"
work=$(realpath "$1")
shift
# As for a user with a Chinese name, on a Windows whose code page has no Chinese.
home="$work/张三 的文件"
python=$home/python
export LC_ALL=C.UTF-8 WINEPREFIX=$work/wine WINEDEBUG=-all
# Wine's C runtime lacks NumPy's complex functions, so Microsoft's is used, from conda-forge.
export WINEDLLOVERRIDES="ucrtbase=n,b;winedbg.exe=d"
export KMP_AFFINITY=disabled # torch's OpenMP would ask for NUMA nodes, which wine 8 cannot list
export HF_HUB_DISABLE_SYMLINKS=1 # wine 8 says that it has made a link, and makes none
export HF_HOME="Z:$home/hub" EARLING_CACHE="Z:$home/缓存 一" TMPDIR="$home/临时 文件"
mkdir -p "$TMPDIR"
unset PYTHONPATH

if [ ! -e "$work/installed" ]; then
    micromamba create --quiet --yes --prefix "$work/python" --channel conda-forge \
        --platform win-64 python=3.11
    # Unlike pip, uv reads the dependencies' markers as Windows would.
    uv pip install --quiet --python-platform windows --python-version 3.11 --only-binary :all: \
        --target "$work/python/Lib/site-packages" --constraint "$root/constraints.txt" \
        --requirement "$root/pyproject.toml" pip hypothesis praatio pytest transformers
    mv --no-target-directory "$work/python" "$python"
    WINEDLLOVERRIDES="mscoree,mshtml=" wine winecfg -v win10 # sets wine up, without Mono or Gecko
    # Rust's libraries take random numbers from a DLL that wine 8 lacks. This one forwards the call.
    printf 'LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' \
        > "$work/random.def"
    x86_64-w64-mingw32-ld --shared --entry 0 "$work/random.def" -o "$python/bcryptprimitives.dll"
    touch "$work/installed"
fi

# Wine's pipes and files work as Windows' do, where those inherited from a shell may not.
win() { wine "$@" < /dev/null 2>&1 | cat; }
uv build --quiet --wheel --out-dir "$work/dist" "$root"
win "$python/python.exe" -m pip install --quiet --isolated --no-index --no-deps --force-reinstall \
    --no-warn-script-location "$work"/dist/*.whl
if [ "${1:-}" = pytest ]; then
    cd "$root"
    win "$python/python.exe" -B -m "$@" -p no:cacheprovider
    exit
fi

corpus=${1:+$(realpath "$1")}
cd "$(mktemp -d "$home/实验 XXXX")"
earling() {
    echo "== earling $*"
    win "$python/Scripts/earling.exe" "$@"
}
if [ -n "$corpus" ]; then
    cp --recursive --dereference "$corpus" "录音 一"
else
    win "$python/python.exe" -c \
        "import earling.synth; earling.synth.synthesise_corpus('录音 一', ['m1', 'm2', 'f1'], 4)"
fi
earling inspect "录音 一"
earling align "录音 一" --out "对齐 结果"
earling align "录音 一" --out "对齐 结果" --overwrite
earling annotate "录音 一" --out "声调 结果"
earling measure "录音 一" --out "测量 结果"
# cmd redirects to a file, for which Python would choose the legacy code page.
launcher='..\python\Scripts\earling.exe'
win cmd /c "$launcher" switch design \> "我的 设计.toml"
earling switch run "我的 设计.toml" --out "婴儿 结果"
earling run quick --corpus "录音 一" --out "研究 结果"
earling run quick --corpus "录音 一" --out "研究 结果" --overwrite
earling report "研究 结果"
echo "== on a console with code page 437"
script --quiet --return console.log < /dev/null > /dev/null \
    --command "wine cmd /c chcp 437 '&&' '$launcher' align '录音 一' --out '控制台 结果'"
for made in {声调,测量,婴儿,研究}" 结果/report.html" "控制台 结果/fit.csv"; do
    test -s "$made"
done
earling cache --clear
echo "Passed. The results are in $PWD"
