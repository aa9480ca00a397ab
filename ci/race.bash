# shellcheck shell=bash disable=SC2034
# What the benchmark scripts share: their inputs, and races between commands. Needs the packages
# hyperfine and time.

host=$(uname -m)
large=${LARGE:-/usr/lib/$host-linux-gnu/libLLVM.so.19.1}
symbol=${SYMBOL:-_ZN4llvm13LiveIntervals15computeRegMasksEv}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
entrants=()

describe_machine() {
    echo "$(nproc) cores: $(awk -F': ' '/^model name/ { print $2; exit }' /proc/cpuinfo)"
}

# add NAME COMMAND...: enters it for the next race. This first run counts its lines, measures its
# peak memory and warms the page cache. Exit code 1 is a verdict, and so an answer.
add() {
    local name=$1 lines
    shift
    lines=$({ command time -q -f %M -o "$work/memory" "$@" || (($? == 1)); } | wc -l)
    if ((lines == 0)); then
        echo "no output from: $*" >&2
        return 1
    fi
    echo "$lines $(<"$work/memory")" >"$work/$name"
    entrants+=(--command-name "$name" "${*@Q}")
}

# race ROUNDS RUNS: the tools take turns, so that a busy spell slows them all. Output goes to /dev/null.
race() {
    local round
    : >"$work/times"
    for ((round = 0; round < $1; round++)); do
        hyperfine --shell=none --style=none --ignore-failure --runs "$2" \
            --export-csv "$work/round" "${entrants[@]}" 2>/dev/null
        cat "$work/round" >>"$work/times"
    done
    entrants=()
}

# Prints NAME's lines, its peak KiB, and the elapsed and processor seconds of its median round.
figures() {
    local rounds
    rounds=$(awk -F, -v name="$1" '$1 == name { print $4, $5 + $6 }' "$work/times" | sort -g)
    echo "$(<"$work/$1") $(awk '{ all[NR] = $0 } END { print all[int((NR + 1) / 2)] }' <<<"$rounds")"
}
