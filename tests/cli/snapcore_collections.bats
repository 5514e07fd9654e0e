#!/usr/bin/env bats
# A capture lets a full collection end first, unless it never will.
load ../lib/common
load ../lib/objects
load ../lib/snapcore

# shellcheck disable=SC2016 # This is jq's variable.
WHOLE='. as $report | [.threads[].name | select(startswith("request-handler-number-"))] |
    length == 4 and $report.warnings == []'

start_thrashing() {
    use_jdk "$1"
    start_java -Xmx24m -XX:-UseGCOverheadLimit "${@:2}" Thrashing
}

# slides OPTION...: a capture with these options is from inside a full collection.
slides() {
    snapcore "$@" "$PID" 2>messages
    corestack --format json "core.$PID" >report.json || true
    jq -e '.jvm.collecting and any(.warnings[]; test("collect"))' report.json >/dev/null
}

check_gap() {
    local i form
    start_thrashing "$@"
    wait_for slides --stacks --max-wait 0
    for ((i = 0; i < ${SAMPLES:-1}; i++)); do
        for form in --output=core --stacks; do
            snapcore $form --max-wait 100000 "$PID"
            corestack --format json "core.$PID" >report.json
            holds "$WHOLE"
        done
    done
}

@test "a JVM that does little but collect is captured between two collections" {
    check_gap 17 -XX:+UseSerialGC
    corestack --format json -p "$PID" >report.json
    holds "$WHOLE"
}

@test "so it is with each collector that slides objects" {
    [[ ${LONG:-} ]] || skip "needs LONG=1"
    local jvm
    for jvm in "8 -XX:+UseParallelGC" "11 -XX:+UseConcMarkSweepGC" "21 -XX:+UseG1GC" \
        "25 -XX:+UseParallelGC" "25 -XX:+UseSerialGC -XX:-UsePerfData"; do
        # shellcheck disable=SC2086 # A JDK and its options.
        check_gap $jvm
        stop_started
    done
}

gives_up() {
    slides --stacks --max-wait 1 && grep -q -- "raise snapcore's --max-wait" messages
}

stops_in_collection() {
    kill -CONT "$PID"
    kill -STOP "$PID"
    wait_for in_state T
    slides --stacks --max-wait 0
}

@test "the wait has a limit, and there is none for a collection that stands still" {
    ulimit -c 0
    start_thrashing 17 -XX:+UseSerialGC "-XX:OnError=mkfifo crashed && read line <crashed"
    wait_for gives_up
    wait_for stops_in_collection
    run -0 timeout 100 snapcore --stacks --max-wait 1000000 "$PID"
    refute_output --partial max-wait
    # A collector that has crashed never ends its collection.
    /usr/bin/python3 -c 'import ctypes, sys; ctypes.CDLL(None).tgkill(*map(int, sys.argv[1:]), 11)' \
        "$PID" "$(grep -lx 'VM Thread' "/proc/$PID"/task/*/comm | cut -d / -f 5)"
    kill -CONT "$PID"
    wait_for test -e crashed
    run -0 timeout 100 snapcore --stacks --max-wait 1000000 "$PID"
    refute_output --partial max-wait
    corestack --format json "core.$PID" >report.json || true
    holds .jvm.collecting
    echo >crashed
}

@test "-XX:OnOutOfMemoryError takes a full core from outside any collection" {
    ((0$(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) == 0)) || need_root
    start_thrashing 17 -XX:+UseG1GC "-XX:OnOutOfMemoryError=snapcore --max-wait 1000000 -o oom %p"
    kill -STOP "$PID"
    corestack --format json "oom.$PID" >report.json
    holds "$WHOLE"
}
