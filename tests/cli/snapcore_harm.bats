#!/usr/bin/env bats
# Whatever happens to snapcore or its disk, the target and earlier files are unharmed.
# KILLS=200 gives the long form of the random kills.

load ../lib/common
load ../lib/snapcore
load ../lib/cgroup

teardown() {
    common_teardown
    remove_cgroup
}

# on_tmpfs SIZE COMMAND...: runs it with a tmpfs on ./small, then lists what is there.
on_tmpfs() {
    mkdir -p small
    # shellcheck disable=SC2016 # The inner shell expands it.
    unshare --mount bash -c \
        'mount -t tmpfs -o "size=$0" none small; "$@"; status=$?; ls small; exit $status' "$@"
}

@test "a signal in the pause releases the target, and leaves the earlier core" {
    start_shape signals 4
    snapcore --stacks "$PID"
    rm "core.$PID.meta"
    cp "core.$PID" earlier
    local signal
    for signal in KILL TERM INT HUP; do
        start_stalled 0 "$PID"
        assert in_state t
        kill -s "$signal" "$TOOL"
        assert_answers
        rm stalled
    done
    assert_equal "$(echo core* partial*)" "core.$PID partial*"
    cmp earlier "core.$PID"
    refute grep -q lost "$OUT"
}

@test "kills at random moments lose no signal and leave no partial core" {
    start_shape signals 16
    check() {
        assert_answers
        [[ ! -e core.$PID ]] || assert_marked heap
    }
    kill_at_random "${KILLS:-16}" check
    kill_at_random "${KILLS:-8}" assert_answers --stacks
    refute grep -q lost "$OUT"
}

@test "a signal that arrives with the stop is delivered" {
    start_shape signals
    for _ in {1..20}; do
        snapcore "$PID"
    done
    assert_answers
    refute grep -q lost "$OUT"
}

@test "Ctrl-Z takes effect only after the pause" {
    start_shape plain 4
    start_stalled 0 "$PID"
    kill -TSTP "$TOOL"
    rm stalled
    PID=$TOOL wait_for in_state T
    assert_answers
    kill -CONT "$TOOL"
    wait_for test -e "core.$PID"
    assert_marked heap
}

@test "SIGSTOP in the pause does not leave the target held" {
    start_shape plain 4
    start_stalled 0 --max-pause 600000 "$PID"
    kill -STOP "$TOOL"
    rm stalled
    assert_answers
}

@test "a target that was stopped stays stopped" {
    start_shape plain
    kill -STOP "$PID"
    wait_for in_state T
    snapcore "$PID"
    wait_for in_state T
    start_stalled 0 "$PID"
    kill -KILL "$TOOL"
    wait_for in_state T
    assert_equal "$(ask tids)" "$(thread_ids)"
    kill -CONT "$PID"
    assert_answers
}

@test "a stalled disk holds the target only until --max-pause, and both tools say what is older" {
    start_shape plain 16
    # With a second worker, the one that has the stacks could be the one that stalls.
    LAUNCHER=(taskset -c "$(status_of Cpus_allowed_list | grep -o '^[0-9]*')")
    start_stalled 4 --max-pause 500 "$PID"
    assert_answers
    rm stalled
    wait "$TOOL"
    assert_regex "$(cat .messages)" "warning: .* MiB of memory is as copied before the pause"
    run -1 corestack "core.$PID"
    assert_output --regexp "before the pause"
    assert_output --partial "main"
}

@test "a thread in uninterruptible sleep does not hold the others, and both tools say so" {
    start_shape stuck
    wait_for grep -qs '^State:.D' "/proc/$PID"/task/*/status
    run -0 snapcore --max-pause 600000 "$PID"
    assert_line --regexp "warning: 1 of 3 threads have no registers.*uninterruptible"
    assert_answers
    assert_marked heap
    run -1 corestack --format json "core.$PID"
    assert_equal "$(jq -c '[.threads[].end] | sort' <<<"$output")" '["complete","complete","lost"]'
}

# A killed process keeps its memory until each of its threads has run again.
has_no_memory() {
    ! grep -qs ^VmSize "/proc/$PID"/task/*/status
}

@test "a target that dies in the pause does not hang the capture" {
    start_shape plain 16
    start_stalled 4 "$PID"
    kill -KILL "$PID"
    wait_for has_no_memory
    rm stalled
    wait "$TOOL"
    assert_regex "$(cat .messages)" "as copied before the pause"
}

@test "too little disk is found before the pause, with the size needed" {
    need_namespaces
    start_shape plain 16
    run -1 on_tmpfs 8m "$(native_build without without.c)" ptrace snapcore -o small/core "$PID"
    assert_output --regexp "^snapcore: cannot write small/core.$PID: it needs 16.[0-9] MiB of disk space, and 8.0 MiB is free; [^;]*stacks$"
}

@test "resident zeros do not count against the disk" {
    need_namespaces
    start_shape zeros 64
    run -0 on_tmpfs 8m snapcore -o small/core "$PID"
    assert_line "core.$PID"
}

@test "a file size limit is found before the pause, and an earlier core survives" {
    start_shape plain 16
    snapcore --stacks "$PID"
    rm "core.$PID.meta"
    cp "core.$PID" earlier
    run -1 prlimit --fsize=4000000 "$(native_build without without.c)" ptrace snapcore "$PID"
    assert_output --regexp "needs a length of [0-9.]+ MiB.*ulimit -f$"
    assert_equal "$(echo core*)" "core.$PID"
    cmp earlier "core.$PID"
}

@test "a full standard output is an error" {
    start_shape plain
    run -1 bash -c "snapcore --stdout $PID >/dev/full"
    assert_output --partial "cannot write standard output: No space left"
}

@test "output is 0600 under any umask, and follows no symlink" {
    start_shape plain
    echo precious >victim
    local mask
    for mask in 000 777; do
        ln -sf victim "core.$PID"
        ln -sf absent "core.$PID.meta"
        (umask "$mask" && snapcore "$PID")
        assert_equal "$(stat -c '%a %F' core.* | uniq)" "600 regular file"
    done
    assert_equal "$(cat victim)" precious
    assert [ ! -e absent ]
}

@test "a file system without nameless files gets the same result" {
    start_shape plain 16
    run -1 without tmpfile prlimit --fsize=4000000 snapcore "$PID"
    assert_no_files
    without tmpfile snapcore -z "$PID"
    assert_equal "$(echo core* partial*)" "core.$PID.meta core.$PID.zst partial*"
}

@test "in the target's memory cgroup, a core larger than the headroom kills nobody" {
    ! grep -q libasan "$BUILD/snapcore" || skip "the sanitizer's own memory is not bounded"
    make_cgroup memory
    set_cgroup memory.limit_in_bytes memory.max 160M
    start "${JOIN[@]}" "$CGROUP" "$(native_build scribbler scribbler.c)" 112
    [[ $(stat -f -c %T .) != tmpfs ]] || skip "the test folder is on tmpfs"
    "${JOIN[@]}" "$CGROUP" snapcore --max-pause 600000 "$PID"
    assert_one_instant

    run -1 on_tmpfs 1g "${JOIN[@]}" "$CGROUP" snapcore -o small/core "$PID"
    assert_output --regexp "on tmpfs, which counts as memory.*stacks$"
    assert in_state R
}

@test "the headroom must also hold the digests of the holes between scattered pages" {
    ! grep -q libasan "$BUILD/snapcore" || skip "the sanitizer's own memory is not bounded"
    make_cgroup memory
    start_shape scattered 16384
    set_cgroup memory.limit_in_bytes memory.max 32M
    run -1 "${JOIN[@]}" "$CGROUP" snapcore "$PID"
    assert_output --partial "too little memory"
}

@test "a stack that is larger than the headroom is cut, and costs no other stack" {
    ! grep -q libasan "$BUILD/snapcore" || skip "the sanitizer's own memory is not bounded"
    make_cgroup memory
    start_shape long_stack 1
    set_cgroup memory.limit_in_bytes memory.max 64M
    run -0 "${JOIN[@]}" "$CGROUP" snapcore --stacks "$PID"
    assert_output --partial "for lack of room"
    run -1 corestack --format folded "core.$PID"
    assert_output --regexp '_start.*main.*pause'
    assert_output --partial interruptible
}

@test "with too little headroom for its own work, it refuses" {
    make_cgroup memory
    use_jdk 17
    start_java Stall 1 0
    ! grep -q libasan "$BUILD/snapcore" || skip "the sanitizer's own memory is not bounded"
    set_cgroup memory.limit_in_bytes memory.max 18M
    run -1 "${JOIN[@]}" "$CGROUP" snapcore "$PID"
    assert_output --regexp "too little memory.*needs [0-9.]+ MiB"
    assert_no_files
}

@test "the workers are sized to the CPU quota" {
    (($(nproc) > 1)) || skip "needs two CPUs"
    make_cgroup cpu
    set_cgroup cpu.cfs_quota_us cpu.max 100000
    start_shape plain 16
    start_stalled 0 "$PID"
    assert [ "$(PID=$TOOL status_of Threads)" -gt 2 ]
    kill -KILL "$TOOL"
    assert_answers
    rm stalled

    # shellcheck disable=SC2034 # start_stalled reads it.
    LAUNCHER=("${JOIN[@]}" "$CGROUP")
    start_stalled 0 "$PID"
    assert_equal "$(PID=$TOOL status_of Threads)" 2 # One worker, and the tracer.
    kill "$TOOL"
}
