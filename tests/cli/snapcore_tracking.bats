#!/usr/bin/env bats
# --track-writes. KILLS=200 gives the long form of the random kills.

load ../lib/common
load ../lib/snapcore

# With these options the heap ends at 4 GiB, and the JVM never uses it from this address on.
HEAP_OPTIONS=(-XX:+UseSerialGC -Xms8m -Xmx256m -Xshare:off)
SPARE_HEAP=0xf8000000
UNSUPPORTED='@(Linux 6.7|x86-64|seccomp|shadow stack)'

skip_if_unsupported() {
    [[ $output != *$UNSUPPORTED* ]] || skip "writes cannot be tracked here: ${lines[0]}"
}

# Captures $PID with writes tracked, or skips where this system cannot do that.
capture_tracked() {
    run -0 snapcore --track-writes "$PID"
    skip_if_unsupported
    refute_output --partial warning
}

# Only has $PID make its userfaultfd, as snapcore does with a JVM.
BORROWER=$BUILD/tests/tools/borrower

borrow() {
    run "$BORROWER" "$PID"
    skip_if_unsupported
    assert_success
}

# start_hosted NAME [ARGUMENT...]: runs corpus/native/NAME.c in a thread of a JVM.
start_hosted() {
    use_jdk 17
    start_java "${HEAP_OPTIONS[@]}" Host "$(native_build host_jni.so host_jni.c -shared -fPIC)" \
        "$(native_build "$1.so" "$1.c" -shared -fPIC)" "${@:2}"
}

# start_held NAME: a tracked capture to NAME.$PID, which waits before its pause until the file NAME
# is removed. Sets TOOL.
start_held() {
    preloaded hold HOLD="$1" snapcore --track-writes -o "$1" "$PID" 2>"$1.messages" 3>&- &
    TOOL=$!
    track "$TOOL"
    wait_for test -e "$1" -o -e "$1.$PID"
    assert test -e "$1"
}

# order COMMAND: has remapper.c do that.
order() {
    touch "$1"
    wait_for grep -q "^$1:" "$OUT"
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
    SCRIBBLE_AT=$SPARE_HEAP start_hosted scribbler slowly 64
    for _ in 1 2 3; do
        capture_tracked
        assert_one_instant
    done
    kill "$PID"
    SCRIBBLE_AT=$SPARE_HEAP start_hosted scribbler 32
    capture_tracked
    assert_one_instant
}

@test "of the heap, the pause reads only what has changed" {
    use_jdk 17
    start_java -Xms256m -Xmx256m Stall 4 160
    local heap
    heap=$(grep '^f[0-9a-f]\{7\}-' "/proc/$PID/maps")
    capture_tracked
    # It is released in steps, each of which splits its mapping for a moment.
    assert_equal "$(grep '^f[0-9a-f]\{7\}-' "/proc/$PID/maps")" "$heap"
    # Reading the heap in the pause would use this up.
    run -0 preloaded stall STALL_AFTER_MIB=80 timeout 60 snapcore --track-writes "$PID"
    run -0 corestack --format folded "core.$PID"
    assert_output --partial Stall.rest
}

@test "native code in a JVM can use mremap while writes are tracked, and afterwards" {
    start_hosted remapper "$SPARE_HEAP"
    capture_tracked
    start_held held
    assert grep -q '^VmFlags:.* uw' "/proc/$PID/smaps"
    order move
    rm held
    wait "$TOOL"
    order move-again
    assert_equal "$(grep ^move "$OUT")" $'move: done\nmove-again: done'
    assert_untracked
}

@test "of two captures at once only the first tracks, and both have the heap's new contents" {
    start_hosted remapper "$SPARE_HEAP"
    capture_tracked
    start_held first
    local first=$TOOL name
    order recommit
    start_held second
    rm first
    wait "$first"
    rm second
    wait "$TOOL"
    refute grep warning first.messages
    assert grep -q 'not tracked.*another capture is tracking' second.messages
    for name in first second; do
        mv "$name.$PID" "core.$PID"
        assert_equal "$(ask text "$SPARE_HEAP")" new
    done
    capture_tracked
}

@test "a process with no Java heap, or with ZGC's, is left alone and gets the usual core" {
    start_borrowed
    borrow
    start_scribbler 16
    run -0 preloaded die_tracing DIE_AFTER=1 snapcore --track-writes "$PID"
    assert_line --partial "it has no Java heap"
    assert_one_instant
    kill "$PID"
    use_jdk 25
    start_java -XX:+UseZGC -Xmx32m Stall 1 0
    run -0 preloaded die_tracing DIE_AFTER=1 snapcore --track-writes "$PID"
    assert_line --partial "(ZGC)"
}

@test "the borrowed thread and the process are as they were" {
    start_borrowed
    local before
    before=$(descriptors)
    borrow
    assert_answers
    assert_equal "$(tail -n 1 "$OUT")" "answer: intact"
    assert_equal "$(descriptors)" "$before"
}

@test "the borrowed thread restores itself if snapcore dies at any step" {
    start_borrowed
    borrow
    local step
    for step in {1..9}; do
        wait_for in_state S
        run -137 preloaded die_tracing DIE_AFTER="$step" "$BORROWER" "$PID"
        assert_answers
        assert_equal "$step $(tail -n 1 "$OUT")" "$step answer: intact"
    done
    wait_for in_state S
    run -0 preloaded die_tracing DIE_AFTER=10 "$BORROWER" "$PID"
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
    use_jdk 17
    start "$(native_build without without.c)" userfaultfd "$JDK/bin/java" -Xmx32m \
        -cp "$(java_classes Stall)" Stall 1 0
    run -0 preloaded die_tracing DIE_AFTER=1 snapcore --track-writes "$PID"
    assert_line --regexp "warning: writes were not tracked.*(seccomp filter|Linux 6.7|x86-64)"
    run -0 corestack --format folded "core.$PID"
    assert_output --partial Stall.rest
    start_scribbler 16
    run -0 without pagemap-scan snapcore --track-writes "$PID"
    assert_line --partial "needs Linux 6.7"
    assert_one_instant
}

@test "a stopped process is not made to run" {
    use_jdk 17
    start_java Stall 1 0
    capture_tracked
    kill -STOP "$PID"
    wait_for in_state T
    run -0 preloaded die_tracing DIE_AFTER=1 snapcore --track-writes "$PID"
    assert_line --partial "it is stopped"
    wait_for in_state T
}

@test "a process that uses direct I/O is not tracked" {
    start_borrowed
    borrow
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
    borrow
    wait_for in_state S
    run -0 preloaded die_tracing RUN="kill -USR2 $PID" RUN_AFTER=4 "$BORROWER" "$PID"
    wait_for has_answered 0
}

@test "a thread on a coroutine's stack is not borrowed" {
    start_borrowed
    borrow
    start_shape coroutine
    wait_for in_state S
    run -1 preloaded die_tracing DIE_AFTER=1 "$BORROWER" "$PID"
    assert_line --partial "none of its threads"
}

@test "a process that has a userfaultfd keeps the use of it" {
    start_borrowed
    borrow
    start /usr/bin/python3 -c 'import ctypes, fcntl, signal
userfaultfd, uffdio_api = 323, 0xC018AA3F
fcntl.ioctl(ctypes.CDLL(None).syscall(userfaultfd, 1), uffdio_api, b"\xaa" + bytes(23))
print("ready", flush=True); signal.pause()'
    run -0 snapcore --track-writes "$PID"
    assert_line --partial "uses userfaultfd itself"
}
