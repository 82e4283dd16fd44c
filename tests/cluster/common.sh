# shellcheck shell=bash
# What `run` and `failover` share: their options, the build, and the way into the namespaces.
set -euo pipefail

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
readonly here
program=
# A script's numeric options, with their defaults.
declare -A numbers

die() {
    echo "${0##*/}: $*" >&2
    exit 2
}

parse_options() {
    while (($#)); do
        if [[ $1 == --program && -n ${2-} ]]; then
            program=$(realpath -m "$2")
        elif [[ $1 == --?* && -n ${numbers[${1#--}]-} && ${2-} =~ ^[0-9]{1,10}$ ]]; then
            numbers[${1#--}]=$2
        else
            die "cannot use '$1 ${2-}'; see the top of $0"
        fi
        shift 2
    done
}

# launch CLASS ARGUMENT...: runs that class, with the program and a new folder before its arguments.
launch() {
    local as_root=() reason folder
    if [[ -z $program ]]; then
        (cd "$here/../.." && cargo build --release)
        program=$(cd "$here/../.." && realpath "${CARGO_TARGET_DIR:-target}")/release/ringmq
    fi
    [[ -f $program && -x $program ]] || die "$program is not a program"
    mvn --batch-mode --quiet --file "$here/pom.xml" checkstyle:check test dependency:build-classpath

    ((EUID == 0)) || as_root=(sudo)
    if ! reason=$("${as_root[@]}" "$here/isolate" true 2>&1); then
        [[ $EUID != 0 || ${CI-} != true ]] || die "cannot make network namespaces: $reason"
        echo "SKIPPED tests/cluster/${0##*/}: cannot make network namespaces: $reason" >&2
        exit
    fi

    folder=$(mktemp -d "$here/target/${0##*/}.XXXXXX")
    # The client keeps its logs under user.home. The other flags leave the CPU to the nodes.
    exec "${as_root[@]}" "$here/isolate" --owned "$folder" "$(command -v java)" \
        -Xmx2g -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
        -Duser.home="$folder" -Drocketmq.log.level=ERROR \
        -cp "$here/target/classes:$(<"$here/target/classpath")" \
        "ringmq.cluster.$1" "$program" "$folder" "${@:2}"
}
