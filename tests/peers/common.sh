# shellcheck shell=bash
# What the launchers share. Each runs its servers in the foreground, on loopback only.

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck disable=SC2034 # the launchers use it
readonly here build=$here/target loopback=127.0.0.1 start_timeout_seconds=120

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

dir=
namesrv_port=9876
broker_port=10911
heap=512m
jvm_flags=()
extra_settings=()
server_pids=()

# The launcher defines install_release.
# shellcheck disable=SC2034 # the launchers use them
parse_options() {
    if [[ $* == --install ]]; then
        install_release
        exit
    fi
    while (($#)); do
        [[ $1 == --?* && $# -ge 2 ]] || die "expected --OPTION VALUE at '$1'; see the top of $0"
        case $1 in
            --storePathRootDir) dir=$(realpath -m "$2") ;;
            --namesrvListenPort) namesrv_port=$2 ;;
            --listenPort) broker_port=$2 ;;
            --heap) heap=$2 ;;
            --jvm) jvm_flags+=("$2") ;;
            *) extra_settings+=("${1#--}=$2") ;;
        esac
        shift 2
    done
    [[ -n $dir ]] || die "--storePathRootDir DIR is required"
    mkdir -p "$dir/tmp"
}

# pom_version POM: the release that a POM of this folder names.
pom_version() {
    sed -n 's|.*<[a-z]*\.version>\(.*\)</.*|\1|p' "$here/$1"
}

# resolve_classpath POM: prints the class path of a POM of this folder, which it fetches once.
resolve_classpath() {
    local list=$build/$1.classpath
    mkdir -p "$build"
    (
        flock 9
        [[ $list -nt $here/$1 ]] && exit
        # Maven leaves a list that has not changed as old as it was.
        mvn --batch-mode --quiet --file "$here/$1" dependency:build-classpath \
            -Dmdep.outputFile="$list" >&2 && touch "$list"
    ) 9>"$build/lock" || die "Maven could not fetch what $1 names"
    cat "$list"
}

# start_server NAME PATTERN COMMAND...: waits for PATTERN in its output, and sets server_pid.
start_server() {
    local name=$1 pattern=$2 deadline=$((SECONDS + start_timeout_seconds))
    shift 2
    trap stop_servers EXIT
    trap 'exit 0' TERM INT
    : >"$dir/$name.out"
    # The parent-death signal stops the server even when this script is killed outright.
    setpriv --pdeathsig TERM "$@" >>"$dir/$name.out" 2>&1 &
    server_pid=$!
    server_pids=("$server_pid" "${server_pids[@]}")
    until grep -q "$pattern" "$dir/$name.out"; do
        if [[ ! -d /proc/$server_pid ]] || ((SECONDS > deadline)); then
            tail -n 20 "$dir/$name.out" >&2
            die "the $name did not start; its logs are in $dir"
        fi
        sleep 0.05
    done
}

# The last to start goes first, so that a broker can unregister.
# shellcheck disable=SC2317 # reached through the EXIT trap
stop_servers() {
    trap '' TERM INT
    local pid
    for pid in "${server_pids[@]}"; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" || true
    done
}

# announce_and_wait TEXT: the pid that follows it is that of the last server started.
announce_and_wait() {
    echo "$1 pid=$server_pid"
    wait -n || true
    die "a server stopped by itself; its logs are in $dir"
}
