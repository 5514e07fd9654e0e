#!/usr/bin/env bats
# snapcore --stacks and corestack -p, on processes of awkward shapes.
load ../lib/common
load ../lib/snapcore
load ../lib/snapshot

@test "a process whose main thread has exited" {
    start_shape leaderless
    snapcore --stacks "$PID"
    assert_equal "$(findings "core.$PID" | jq -c '[.threads[].end]')" '["complete"]'
}

@test "threads that are newer than the rehearsal have their stacks" {
    start_shape churn
    for _ in $(seq 20); do
        corestack --format json -p "$PID" || (($? == 1))
    done >reports.json
    assert_equal "$(jq -sc '[.[].warnings[]]' reports.json)" "[]"
    assert_equal "$(jq -sc '[.[].threads[].end] | unique' reports.json)" '["complete"]'
}

@test "a thread that does not stop is named, and costs no other stack" {
    start_shape stuck
    run -0 snapcore --stacks --max-pause 400 "$PID"
    assert_output --partial "1 of 3 threads have no registers"
    assert_equal "$(findings "core.$PID" | jq -c '[.threads[].end] | sort')" \
        '["complete","complete","lost"]'
}

@test "a 32-bit process" {
    local program
    program=$(native_build odd_stacks32 odd_stacks.c -m32 -fno-optimize-sibling-calls) ||
        skip "no 32-bit compiler"
    start "$program"
    snapcore -a -o full "$PID"
    snapcore -a --stacks -o small "$PID"
    findings "full.$PID" >full.json
    same_findings full.json "small.$PID"
    assert_regex "$(functions_of signalled <found.json)" 'on_signal.* signalled .*complete$'
    assert_equal "$(planted "small.$PID")" DuMp
}

@test "a guard that is no mapping ends a thread's stack" {
    start_shape marker_guarded || skip "this kernel has no guard markers"
    snapcore -a --stacks "$PID"
    refute grep -q '<neighbour>' "core.$PID"
    assert_regex "$(corestack --format folded "core.$PID")" interruptible
}

@test "a stack that seems a terabyte long is cut, and costs no other stack" {
    start_shape long_stack 1024
    run -0 timeout 60 snapcore --stacks "$PID"
    assert [ "$(disk_mib "core.$PID")" -lt 8 ]
    assert_regex "$(corestack --format folded "core.$PID")" 'main.*pause'
}

@test "an environment that seems a terabyte long is not read whole" {
    start_shape endless_environment 1024 || skip "this kernel lacks PR_SET_MM_MAP"
    run -0 timeout 60 snapcore --stacks "$PID"
    assert [ "$(status_of VmPTE)" -lt 1024 ]
}

@test "a thread that the kernel runs for io_uring is not a lost stack" {
    start_shape io_thread || skip "this kernel has no io_uring"
    snapcore --stacks "$PID"
    assert_equal "$(findings "core.$PID" | jq -c '[.threads[].end]')" '["complete","complete"]'
}
