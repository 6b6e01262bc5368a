# shellcheck shell=bash
# Runs libFuzzer on one target. What it learns is kept in build/fuzz/, and the seeds are only read.

# fuzz_one TARGET SECONDS; with 0 seconds, it only replays the seeds.
fuzz_one() {
    local target=$1 seconds=$2 work=build/fuzz/$1
    local options=(-max_total_time="$seconds" -max_len=16384 -len_control=50 -dict=tests/fuzz/words.dict "$work/corpus")
    [ "$seconds" != 0 ] || options=(-runs=0)
    mkdir -p "$work/corpus"
    if ! GRAPNEL_FUZZ_TARGET=$target build/fuzz/tests/fuzz/fuzzer -timeout=10 -artifact_prefix="$work/" \
        "${options[@]}" "tests/fuzz/corpus/$target" >"$work/log" 2>&1 </dev/null; then
        grep -v '^#[0-9]' "$work/log" | tail -n 60 >&2
        echo "$target: FAILED; once it is mended, keep the input in tests/fuzz/corpus/$target" >&2
        return 1
    fi
    awk -v target="$target" '$2 == "DONE" { print target ": " substr($1, 2) " inputs, " $4 " edges" }' "$work/log"
}

# fuzz_all SECONDS [TARGET...]
fuzz_all() {
    local seconds=$1
    shift
    [ $# -gt 0 ] || set -- tests/fuzz/corpus/*
    export -f fuzz_one
    # shellcheck disable=SC2016
    basename -a "$@" | xargs -P"$(nproc)" -I{} bash -c 'fuzz_one "$0" "$1"' {} "$seconds"
}
