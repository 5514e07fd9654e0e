# Shared by the tests of native frames and their names.
# shellcheck disable=SC2154 # common.bash sets the variables.

need() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

need_x86() {
    [[ $(uname -m) == x86_64 ]] || skip "the programs have x86 assembly"
}

# build_chains NAME COMPILER [FLAG...]: leaves that build of chains.c as app/chains.
build_chains() {
    need_x86
    need "$2"
    local built
    built=$(CORPUS_CC=$2 native_build "chains-$1" chains.c "${@:3}")
    mkdir -p app
    cp --remove-destination "$built" app/chains
}

all_asleep() {
    ! grep -qv '^[0-9]* ([^)]*) S' /proc/"$PID"/task/*/stat
}

# start_resting COMMAND...
start_resting() {
    ulimit -Sc "$(ulimit -Hc)"
    start "$@"
    wait_for all_asleep
}

# report FILTER [OPTION...] CORE
report() {
    corestack --format json "${@:2}" | jq -r "$1"
}

# chains [OPTION...] CORE: how each stack ends, and its physical frames in chains.c.
chains() {
    report '.threads[] | [.end, (.frames[] | select(.inlined | not) | .function // empty |
        select(test("^(c_|main$)")))] | join(" ")' "$@" | sort
}

# addresses [OPTION...] CORE: each thread's id and the pcs of its physical frames.
addresses() {
    report '.threads[] | [.tid, (.frames[] | select(.inlined | not) | .pc)] | join(" ")' "$@" | sort
}

# gdb_addresses PROGRAM CORE: the same from gdb.
gdb_addresses() {
    gdb -nx -batch -iex 'set debuginfod enabled off' -iex 'set debug-file-directory /nonexistent' \
        -ex 'set backtrace past-main' -x "$ROOT/tests/lib/gdb_frames.py" "$@" 2>/dev/null |
        sed -n 's/^frames //p' | sort
}
