#!/usr/bin/env bash
# Runs every command that encodes on this machine's GPU.
#   scripts/check_gpu.sh CORPUS [WAV2VEC2 [WHISPER]]
# CORPUS is a small Mandarin corpus with transcripts, such as an hour of AISHELL-1.
set -euo pipefail
corpus=$(realpath "$1") model=${2:-facebook/wav2vec2-base-960h} whisper=${3:-openai/whisper-small}
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cd "$work"
export EARLING_CACHE=$work/cache
device=$(python -c 'from earling.encoders.arithmetic import gpu; print(gpu() or "")')
: "${device:?torch finds no GPU}"

earling() {
    local started=$SECONDS
    python -m earling "$@" --device "$device" >log 2>&1 || { cat log; exit 1; }
    if grep "check failed" log; then exit 1; fi
    grep -E '^ *(tone|phone) ' log || true
    echo "passed in $((SECONDS - started)) s: $1 $2"
}

study() {
    printf 'conditions = ["all"]\n%b\n[encoder]\nmodel = "%s"\n[finetuning]\nupdates = 200\n' "$2" "$model" >"$1"
}

study heads.toml 'probes = ["memorisation", "categorical", "layers", "continua"]\n[compare]
robust = ["wrong=50%"]\nself-trained = ["keep=1"]\nexemplar = ["all"]\npitch = ["all"]'
study tuned.toml 'learner = "finetuned"'
earling run heads.toml --corpus "$corpus" --out heads
earling run tuned.toml --corpus "$corpus" --out tuned
earling run tuned.toml --corpus "$corpus" --out jobs --cluster local
earling encode "$corpus" --model "$model" --layer 5 --out features
earling train "$corpus" --model "$whisper" --out tagger
earling evaluate tuned "$corpus" --out scores
earling annotate "$corpus" --tagger tagger --out annotated
earling audit "$corpus" --model "$model" --out audit
earling abx "$corpus" --model "$model" --minutes 5 --layer 5 --out abx
mkdir sounds
find -L "$corpus" \( -name '*.wav' -o -name '*.flac' \) | sort | sed -n 1,8p | xargs -I{} cp {} sounds
earling listen tagger sounds --out responses
torchrun --nproc-per-node 1 -m earling run tuned.toml --corpus "$corpus" --out shared >log 2>&1
cmp {tuned,shared}/finetuning.csv && cmp {tuned,jobs}/finetuning.csv
echo "The same weights came from a plain run, a cluster's job and torchrun."
