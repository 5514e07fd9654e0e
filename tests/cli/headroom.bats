#!/usr/bin/env bats
# Whatever takes the memory, a snapshot fits in what its cgroup has left, or refuses before the pause.
load ../lib/common
load ../lib/snapcore
load ../lib/cgroup

setup() {
    common_setup
    ! grep -q libasan "$BUILD/snapcore" || skip "the sanitizer's own memory is not bounded"
    make_cgroup memory
}

teardown() {
    common_teardown
    remove_cgroup
}

# with_headroom MIB COMMAND...: runs it alone in the cgroup. The file "paused" tells of a pause.
with_headroom() {
    rm -f paused core.*
    set_cgroup memory.limit_in_bytes memory.max "$1M"
    run preloaded die_tracing RUN="touch paused" "${JOIN[@]}" "$CGROUP" "${@:2}" "$PID"
}

assert_refused() {
    assert_output --regexp "too little memory.*needs [0-9.]+ MiB or more"
    refute test -e paused
    assert_no_files
}

# fits_or_refuses FRAME COUNT MIB...: it refuses the first headroom, and fits in the last. Each core
# has FRAME that many times.
fits_or_refuses() {
    local mib results=""
    for mib in "${@:3}"; do
        with_headroom "$mib" snapcore --stacks
        results+=$status
        if ((status == 1)); then
            assert_refused
        else
            assert_success
            refute_output --partial warning
            assert_equal "$(corestack --format folded "core.$PID" |
                awk -v frame="$1" '{ sum += gsub(frame, "") * $NF } END { print sum }')" "$2"
        fi
    done
    [[ $results == +(1)+(0) ]] || fail "the statuses were $results"
}

@test "virtual threads with many inlined frames" {
    use_jdk 25
    start_java -Xmx512m Filters 10000 20
    fits_or_refuses Filters.route 200000 40 100 112 136
    with_headroom 136 corestack -p
    assert_success
    # With their values, no two stacks are equal.
    with_headroom 136 corestack --values -p
    assert_failure 2
    assert_refused
}

@test "a deep stack" {
    use_jdk 17
    start_java Deep 300000
    fits_or_refuses Deep.descend 300000 40 80 120 240
}

@test "many threads" {
    use_jdk 17
    start_java Stall 600 0
    fits_or_refuses Stall.rest $((600 * 41)) 40 56 72 100
}

@test "many classes" {
    use_jdk 17
    start_java Loaders 3000
    fits_or_refuses 'Link.run' 3000 44 60 76 120
}
