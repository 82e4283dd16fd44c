# shellcheck shell=bash
# What the storage benchmarks share: a scratch store, a broker on one core and load on another.
#
# BROKER_CPU and LOAD_CPU choose the cores, FLUSH_DISK_TYPE the flush mode, and STORE_PARENT the
# disk. BIN_DIR names built binaries; without it they are built. Every port is a free one.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

broker_cpu=${BROKER_CPU:-0}
load_cpu=${LOAD_CPU:-1}
flush=${FLUSH_DISK_TYPE:-SYNC_FLUSH}
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
bin=${BIN_DIR:-$root/target/release}

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# start_broker [SETTING...]: sets broker_pid, namesrv, metrics, and start_ms to the time until the
# ready line. The broker runs in broker_cgroup, if that is set.
# shellcheck disable=SC2120
start_broker() {
    local line began=${EPOCHREALTIME/./}
    (
        if [[ -n ${broker_cgroup-} ]]; then echo "$BASHPID" >"$broker_cgroup/cgroup.procs"; fi
        exec taskset -c "$broker_cpu" "$bin/ringmq" serve --storePathRootDir "$scratch/data" \
            --namesrvListenPort 0 --listenPort 0 --httpListenPort 0 --flushDiskType "$flush" "$@"
    ) >"$scratch/banner" 2>>"$scratch/log" &
    broker_pid=$!
    # A pipe gives the moment of the ready line without polling.
    exec 3<"$scratch/banner"
    while read -r -t 120 -u 3 line; do
        case $line in
            "RingMQ is ready") start_ms=$(((${EPOCHREALTIME/./} - began) / 1000)) ;;
            "name server"*) namesrv=${line##* } ;;
            metrics*)
                export metrics=${line##* }
                return
                ;;
        esac
    done
    die "the broker did not start"
}

kill_broker() {
    kill -KILL "$broker_pid"
    wait "$broker_pid" 2>/dev/null || true
}

# timed_start warm|cold: starts the broker, and adds the time to start_times.
timed_start() {
    if [[ $1 == cold ]]; then
        # Only clean pages can be dropped. Other programs' pages stay.
        sync --file-system "$scratch"
        find "$scratch/data" -type f -exec dd if={} iflag=nocache count=0 status=none \;
    fi
    start_broker
    start_times+=("$start_ms")
}

# Becomes ringmq-perf, so that a background job's id is the generator's. It prints JSON.
exec_load() {
    exec taskset -c "$load_cpu" "$bin/ringmq-perf" "$@" --namesrv "$namesrv" --json
}

# load REPORT ARGUMENT...: runs ringmq-perf to its end, and keeps the report under that name.
load() {
    exec_load "${@:2}" >"$scratch/$1.json" &
    await_load "$1" $!
}

# await_load REPORT PID: a run with refusals measures something else, so it ends the benchmark.
await_load() {
    wait "$2" || die "the $1 run failed"
    [[ $(figure "$1" '.refusals | length') == 0 ]] || die "refused: $(figure "$1" .refusals)"
}

# figure REPORT JQ_FILTER
figure() {
    jq -c "$2" "$scratch/$1.json"
}

rate_of() {
    figure "$1" '.messages_per_second | round'
}

ratio() {
    awk -v a="$1" -v b="$2" 'BEGIN { printf "%.2f", a / b }'
}

# fill TOPIC MIB: adds that much in 1 KiB bodies, over 8 queues.
fill() {
    load fill send --topic "$1" --count $(($2 * 1024)) --batch-size 32 --in-flight 8
}

# kill_under_load SECONDS ARGUMENT...: sends for that long, and kills the broker meanwhile.
kill_under_load() {
    exec_load send --duration 60s "${@:2}" >/dev/null 2>"$scratch/interrupted" &
    local load_pid=$!
    sleep "$1"
    kill -0 "$load_pid" 2>/dev/null || die "the load ended early: $(<"$scratch/interrupted")"
    kill_broker
    wait "$load_pid" || true
}

# Samples the broker until it ends. The kernel keeps no peak of either figure.
watch_broker() {
    (
        taskset -cp "$load_cpu" "$BASHPID" >/dev/null
        while kib=$(awk '/^RssAnon:/ { print $2 }' "/proc/$broker_pid/status" 2>/dev/null) &&
            [[ -n $kib ]]; do
            files=("/proc/$broker_pid/fd/"*)
            echo "$kib ${#files[@]}"
            sleep 0.2
        done
    ) >>"$scratch/samples" &
}

peak_anonymous_mib() {
    awk '$1 > peak { peak = $1 } END { printf "%.0f", peak / 1024 }' "$scratch/samples"
}

peak_open_files() {
    awk '$2 > peak { peak = $2 } END { print peak }' "$scratch/samples"
}

row() {
    printf '%-44s %s\n' "$1" "$2"
}

# A script whose servers must be stopped in a way of their own defines stop_servers.
clean_up() {
    local status=$? pid
    if declare -F stop_servers >/dev/null; then stop_servers; fi
    for pid in $(jobs -pr); do kill -KILL "$pid" || true; done 2>/dev/null
    wait 2>/dev/null
    if ((status != 0)); then tail -n 20 "$scratch/log" >&2; fi
    rm -rf "$scratch"
    if [[ -n ${broker_cgroup-} ]]; then rmdir "$broker_cgroup"; fi
}

command -v jq >/dev/null || die "jq is not installed"
taskset -c "$broker_cpu" true || die "set BROKER_CPU to a core of this machine"
taskset -c "$load_cpu" true || die "set LOAD_CPU to a core of this machine"
if [[ -z ${BIN_DIR-} ]]; then
    cargo build --release --manifest-path "$root/Cargo.toml" --target-dir "$root/target" \
        -p ringmq -p ringmq-perf
fi

# Not in /tmp, which may be memory, where a sync costs nothing and no read is cold.
scratch=$(mktemp -d "${STORE_PARENT:-$root/target}/${0##*/}.XXXXXX")
: >"$scratch/log"
mkfifo "$scratch/banner"
trap clean_up EXIT
trap 'exit 130' INT TERM
