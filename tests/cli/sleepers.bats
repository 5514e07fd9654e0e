#!/usr/bin/env bats
# Threads in system calls that a stop would disturb, and the kernel stacks of sleeping threads.

load ../lib/common
load ../lib/snapcore

CAPTURES=${CAPTURES:-8}
CALLS=(write write tty_write writev send sendmsg sendfile splice alloca recv_all timed_recv epoll
    timed_epoll sigwait)

all_sleep() {
    ! grep -q running "/proc/$PID"/task/*/syscall
}

start_sleepers() {
    start "$(native_build sleepers sleepers.c)" "$@"
}

start_still() {
    start "$(native_build "sleepers${1:-}${2:-}" sleepers.c "$@")" still
    wait_for all_sleep
}

# finish COUNT: lets the calls end, and expects that many whole results.
finish() {
    touch go
    wait_for grep -q '^done' "$OUT"
    assert_equal "$(grep -c '^whole' "$OUT")" "$1"
}

assert_unharmed() {
    assert_equal "$(grep '^harmed' "$OUT")" ""
}

need_breakpoints() {
    need_root
    [[ -d /sys/bus/event_source/devices/breakpoint ]] || skip "there are no hardware breakpoints"
}

# assert_whole_stacks ARGUMENT...: of corestack.
assert_whole_stacks() {
    local call
    run -0 corestack -f folded "$@"
    refute_output --partial '[lost]'
    for call in "${CALLS[@]}"; do
        assert_line --regexp "^libc[^;]*;libc[^;]*;[^;]*run_sleeper;([^;]*under_alloca;)?[^;]*in_$call;"
    done
}

word_at() {
    gdb -batch -c "core.$PID" -ex "x/gd $(place "$1")" 2>/dev/null | awk 'END { print $NF }'
}

@test "no kind of capture disturbs a blocked transfer or wait" {
    need_breakpoints
    start_still
    snapcore "$PID"
    snapcore -z "$PID"
    snapcore --stacks "$PID"
    snapcore --track-writes "$PID"
    corestack -p "$PID" >/dev/null
    assert_unharmed
    finish ${#CALLS[@]}
}

@test "without breakpoints, only a timed wait sees EINTR" {
    start_still
    run -0 without breakpoints snapcore "$PID"
    refute_output --partial warning
    assert_whole_stacks "core.$PID"
    finish $((${#CALLS[@]} - 1))
    assert_equal "$(grep '^harmed' "$OUT")" "harmed timed_epoll: -1"
}

@test "a thread that is left asleep has a whole stack, however its callers were compiled" {
    local flags
    for flags in -O2 -O0 '-fno-omit-frame-pointer -fstack-clash-protection'; do
        # shellcheck disable=SC2086 # They are separate flags.
        start_still $flags
        snapcore "$PID"
        assert_whole_stacks "core.$PID"
        snapcore --stacks -o small "$PID"
        assert_whole_stacks "small.$PID"
        corestack --pack pack.tar.gz "core.$PID" >/dev/null
        assert_whole_stacks pack.tar.gz
    done
}

@test "gdb and eu-stack unwind a thread that was left asleep" {
    start_still -O0
    snapcore "$PID"
    run -0 gdb -batch "/proc/$PID/exe" "core.$PID" -ex 'thread apply all bt'
    assert_equal "$(grep -c ' in run_sleeper ' <<<"$output")" ${#CALLS[@]}
    refute_output --partial 'Backtrace stopped'
    run eu-stack --core "core.$PID"
    assert_equal "$(grep -c ' run_sleeper$' <<<"$output")" ${#CALLS[@]}
}

@test "a JVM's blocked writes come out whole, and are shown with their Java frames" {
    local jdk input
    for jdk in ${SLEEPER_JDKS:-debian}; do
        use_jdk "$jdk"
        rm -f go core.*
        start_java SlowPeer
        wait_for writers_sleep
        snapcore "$PID"
        snapcore --stacks -o small "$PID"
        corestack --pack pack.tar.gz -p "$PID" >/dev/null
        for input in "core.$PID" "small.$PID" pack.tar.gz; do
            run -0 corestack -f folded -t 'to-*' "$input"
            refute_output --partial '[lost]'
            assert_line --regexp 'thread_native_entry|java_start'
            assert_line --regexp 'SlowPeer.writeOnce;.*SocketChannelImpl.write;.*Java_sun_nio_ch_'
            assert_line --regexp 'SlowPeer.writeOnce;.*SinkChannelImpl.write;.*Java_sun_nio_ch_'
        done
        finish_java
    done
}

# Their count is the third argument.
writers_sleep() {
    (($(cut -d ' ' -f 4 "/proc/$PID"/task/*/syscall | grep -cx 0x2000000) == 2))
}

finish_java() {
    touch go
    wait_for grep -q '^done' "$OUT"
    assert_equal "$(grep -c '^whole' "$OUT")" 2
}

@test "a writer whose peer keeps reading is not cut short, and the core is one instant" {
    need_breakpoints
    local kind round
    for kind in pipe tcp; do
        start_sleepers moving "$kind" 262144 500
        for ((round = 0; round < CAPTURES; round++)); do
            run -0 snapcore "$PID"
            refute_output --partial warning
        done
        assert [ $(($(word_at first) - $(word_at last) >> 1)) = 0 ]
        assert_unharmed
        stop_started
    done
}

@test "without breakpoints such a writer is not cut short either, and a core that it ran in says so" {
    start_sleepers moving pipe 131072 100
    wait_for captured_with_warning
    run corestack "core.$PID"
    assert_output --partial 'may have run during the capture'
    assert_unharmed
}

@test "without breakpoints, a writer whose call ends in the pause is caught, and the core is one instant" {
    local round
    # On a busy machine the peer can miss the pause.
    for ((round = 0; round < 10; round++)); do
        start_sleepers late
        wait_for all_sleep
        run -0 without breakpoints snapcore "$PID"
        refute_output --partial warning
        assert_unharmed
        assert [ $(($(word_at first) - $(word_at last) >> 1)) = 0 ]
        ! corestack -f folded "core.$PID" | grep -q after_late_write || return 0
        stop_started
    done
    fail "the write never ended in the pause"
}

captured_with_warning() {
    without breakpoints snapcore "$PID" 2>&1 | grep -q 'may have run during the pause'
}

@test "threads that enter epoll_wait as they are stopped see no EINTR" {
    local round
    start_sleepers polling
    for ((round = 0; round < CAPTURES; round++)); do
        snapcore --stacks "$PID"
        without breakpoints snapcore --stacks "$PID"
    done
    assert_unharmed
}

@test "killing snapcore disturbs no sleeper" {
    need_breakpoints
    start_still
    kill_at_random "${KILLS:-12}" true --stacks
    touch go
    wait_for grep -q "^done" "$OUT"
    # A socket with a timeout has its call restarted by snapcore, which may die just before.
    assert_equal "$(grep "^harmed" "$OUT" | grep -v timed_recv)" ""
}

@test "a kernel stack is shown only over the sleep that it was read in" {
    need_root
    local round
    use_jdk debian
    start_java Napping
    for ((round = 0; round < 2 * CAPTURES; round++)); do
        corestack -f folded -p "$PID" >>stacks || true
    done
    run -1 grep 'Napping.compute.*_\[k\]' stacks
    run -0 grep -q 'waitForReferencePendingList.*futex.*_\[k\]' stacks
}

@test "kernel stacks do not split a group, and one that its members do not share is not shown" {
    need_root
    start_still
    run -0 corestack -t write -p "$PID"
    assert_equal "$(grep -c '^    sleepers.in_write' <<<"$output")" 1
    refute_output --partial '[kernel]'
    run -0 corestack --full -t write -p "$PID"
    assert_equal "$(grep -c '\[kernel\]' <<<"$output")" 2
}

@test "the sleepers of a 32-bit process are unharmed, and have whole stacks" {
    need_breakpoints
    local program
    program=$(native_build sleepers32 sleepers.c -m32 -O0) || skip "cannot build for i386"
    start "$program" still
    wait_for all_sleep
    snapcore "$PID"
    assert_whole_stacks "core.$PID"
    assert_whole_stacks -p "$PID"
    finish ${#CALLS[@]}
}
