#!/usr/bin/env bats
# --track-writes. KILLS=200 gives the long form of the random kills.

load ../lib/common
load ../lib/snapcore

# Captures $PID with writes tracked, or skips where this system cannot do that.
capture_tracked() {
    run -0 snapcore --track-writes "$PID"
    [[ $output != *@(Linux 6.7|x86-64|seccomp|shadow stack)* ]] || skip "${lines[0]}"
    refute_output --partial warning
}

start_borrowed() {
    grep -qw avx /proc/cpuinfo || skip "needs an x86-64 CPU with AVX"
    start "$(native_build borrowed borrowed.c)"
    wait_for in_state S
}

descriptors() {
    ls "/proc/$PID/fd"
}

assert_untracked() {
    refute grep -q '^VmFlags:.* uw' "/proc/$PID/smaps"
}

@test "the core is one instant, whether few pages change or all" {
    start_scribbler slowly 64
    for _ in 1 2 3; do
        capture_tracked
        assert_one_instant
    done
    kill "$PID"
    start_scribbler 32
    capture_tracked
    assert_one_instant
}

@test "the pause reads only what has changed" {
    use_jdk 17
    start_java Stall 4 64
    capture_tracked
    # Reading 16 MiB in the pause would use it up.
    run -0 preloaded stall STALL_AFTER_MIB=16 timeout 60 snapcore --track-writes "$PID"
    run -0 corestack --format folded "core.$PID"
    assert_output --partial Stall.rest
}

@test "the borrowed thread and the process are as they were" {
    start_borrowed
    local before
    before=$(descriptors)
    capture_tracked
    assert_answers
    assert_equal "$(tail -n 1 "$OUT")" "answer: intact"
    assert_equal "$(descriptors)" "$before"
    assert_untracked
}

@test "the borrowed thread restores itself if snapcore dies at any step" {
    start_borrowed
    capture_tracked
    local step
    for step in {1..9}; do
        wait_for in_state S
        run -137 preloaded die_tracing DIE_AFTER="$step" snapcore --track-writes "$PID"
        assert_answers
        assert_equal "$step $(tail -n 1 "$OUT")" "$step answer: intact"
    done
    wait_for in_state S
    run -0 preloaded die_tracing DIE_AFTER=10 snapcore --track-writes "$PID"
}

@test "kills at random moments leave a busy JVM answering" {
    use_jdk 17
    start_java Stall 20 16 allocate
    capture_tracked
    kill_at_random "${KILLS:-8}" true --track-writes
    assert_untracked
    run -0 thread_dump
    assert_output --partial '"worker-19"'
}

@test "with a seccomp filter, or on an old kernel, it says so and takes the usual core" {
    start "$(native_build without without.c)" userfaultfd "$(native_build scribbler scribbler.c)" 16
    run -0 preloaded die_tracing DIE_AFTER=1 snapcore --track-writes "$PID"
    assert_line --regexp "warning: writes were not tracked.*(seccomp filter|Linux 6.7|x86-64)"
    assert_one_instant
    run -0 without pagemap-scan snapcore --track-writes "$PID"
    assert_line --partial "needs Linux 6.7"
    assert_one_instant
}

@test "a stopped process is not made to run" {
    start_borrowed
    capture_tracked
    kill -STOP "$PID"
    wait_for in_state T
    run -0 preloaded die_tracing DIE_AFTER=1 snapcore --track-writes "$PID"
    assert_line --partial "it is stopped"
    wait_for in_state T
}

@test "a process that uses direct I/O is not tracked" {
    start_borrowed
    capture_tracked
    kill "$PID"
    start /usr/bin/python3 -c 'import os, signal
os.open("file", os.O_CREAT | os.O_DIRECT); print("ready", flush=True); signal.pause()' ||
        skip "no direct I/O on this file system"
    run -0 snapcore --track-writes "$PID"
    assert_line --partial "a device may write"
}

@test "a signal that arrives meanwhile still interrupts the borrowed thread's wait" {
    start_shape interruptible
    wait_for in_state S
    capture_tracked
    wait_for in_state S
    run -0 preloaded die_tracing RUN="kill -USR2 $PID" RUN_AFTER=4 snapcore --track-writes "$PID"
    wait_for has_answered 0
}

@test "a thread on a coroutine's stack is not borrowed" {
    start_borrowed
    capture_tracked
    start_shape coroutine
    wait_for in_state S
    run -0 preloaded die_tracing DIE_AFTER=1 snapcore --track-writes "$PID"
    assert_line --partial "none of its threads"
}

@test "a process that has a userfaultfd keeps the use of it" {
    start_borrowed
    capture_tracked
    start /usr/bin/python3 -c 'import ctypes, fcntl, signal
userfaultfd, uffdio_api = 323, 0xC018AA3F
fcntl.ioctl(ctypes.CDLL(None).syscall(userfaultfd, 1), uffdio_api, b"\xaa" + bytes(23))
print("ready", flush=True); signal.pause()'
    run -0 snapcore --track-writes "$PID"
    assert_line --partial "uses userfaultfd itself"
}
