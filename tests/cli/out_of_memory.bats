#!/usr/bin/env bats
# Wherever memory runs out, there is the usual result or a message, and the status tells which.
load ../lib/common

setup() {
    common_setup
    ! grep -q libasan "$BUILD/corestack" || skip "the sanitizer's own memory is not bounded"
}

# within KIB COMMAND...: with that much address space.
within() (
    ulimit -v "$1"
    exec "${@:2}"
)

# least_for PROGRAM: the KiB in which it starts, with some to spare for its stack.
least_for() {
    local limit=4096
    until within $limit "$1" --version &>/dev/null; do ((limit += 1024)); done
    echo $((limit + 1024))
}

# whole_or_refused ARGUMENT...: under ever higher limits, until corestack has enough.
whole_or_refused() {
    corestack "$@" >expected
    local limit refusals=0 status
    for ((limit = $(least_for corestack); ; limit += ${STEP_KIB:-1500}, refusals++)); do
        status=0
        within $limit corestack "$@" >actual 2>messages || status=$?
        # DWARF is read by another process. Without memory for that, only the lines are missing.
        ! grep -q 'DWARF is past the limit on memory' actual || continue
        ((status)) || break
        assert_equal "$limit $status $(tail -n 1 messages | cut -d ';' -f 1)" \
            "$limit 2 corestack: out of memory"
    done
    diff expected actual
    ((refusals > 0))
}

@test "a pack, through libarchive, json-c and libelf" {
    whole_or_refused --format json "$ROOT/corpus/captures/v1/shop.tar.gz"
}

@test "a compressed core and its sidecar" {
    whole_or_refused "$ROOT/corpus/captures/v1/shop.core.zst"
}

@test "source lines, through libdw" {
    start "$(native_build nap-lines nap.c -g -gz)"
    snapcore "$PID"
    whole_or_refused --lines --explain "core.$PID"
}

@test "snapcore leaves no file, and the process running" {
    use_jdk 17
    start_java Stall 4 1
    local limit refusals=0
    for ((limit = $(least_for snapcore); ; limit += 2048, refusals++)); do
        run within $limit snapcore --stacks "$PID"
        ((status)) || break
        assert_failure 1
        assert_output --partial "snapcore: out of memory; "
        assert_equal "$(echo core*)" 'core*'
    done
    ((refusals > 0))
    corestack "core.$PID" >/dev/null
    thread_dump >/dev/null
}
