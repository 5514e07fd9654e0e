#!/usr/bin/env bats
# Virtual threads in numbers: equal stacks are shared, and the pause skips the threads that rest.
# shellcheck disable=SC2016 # These are names of Java classes.
load ../lib/common
load ../lib/objects
load ../lib/snapcore

virtual_threads() {
    corestack --format jstack "$1" | sed -n '/^".* virtual *\(\[.*\)\?$/,/^$/p'
}

# The threads move just before the pause.
capture_moving() {
    run preloaded die_tracing RUN="touch go; until grep -q moved $OUT; do sleep 0.02; done" \
        SEIZED="$PID" ON_SEIZE="echo >>pauses" snapcore --stacks -o small "$PID"
    assert_success
    refute_output --partial warning
}

# assert_as_in_full_core COUNT: so many threads wait, each for its own ticket.
assert_as_in_full_core() {
    snapcore "$PID"
    virtual_threads "core.$PID" >full.txt
    virtual_threads "small.$PID" | cmp - full.txt
    assert_equal "$(grep 'parking to wait for .*Ticket' full.txt | sort -u | wc -l)" "$1"
}

# changes_after_rehearsal JDK [OPTION...]
changes_after_rehearsal() {
    use_jdk "$1"
    start_java "${@:2}" Multitude 1000 2
    capture_moving
    corestack --format json "small.$PID" >report.json
    holds '.warnings == [] and (.deadlocks | length) == 2'
    holds '[.threads[] | select(.java.virtual)] | length == 1000 - 50 + 100 + 4 and
        all(.end == "complete") and (map(.java.id) | . == sort) and
        (map([.frames[] | select(.function == "Multitude$Later.rest")] | length) | add) ==
            50 * 61 + 100 * 21'
    holds '[.threads[].frames[].locks[]? | select(.class == "Multitude$Ticket").address] |
        unique | length == 900'
}

@test "what changes between the rehearsal and the pause is in the core" {
    changes_after_rehearsal 25 -XX:+UseG1GC -Xmn128m
    assert_as_in_full_core 900
}

@test "also with so many threads that their pages are packed" {
    use_jdk 25
    start_java -XX:+UseG1GC -Xmx1g -Xmn512m Multitude 50000 10
    capture_moving
    assert_equal "$(wc -l <pauses)" 1
    assert_as_in_full_core 49900
}

@test "a pause is given up and repeated if a collection has moved them all" {
    use_jdk 25
    touch collect
    start_java -XX:+UseSerialGC -Xmx1g -Xmn512m Multitude 40000 2
    capture_moving
    assert_equal "$(wc -l <pauses)" 2
    assert_as_in_full_core 39900
}

@test "what a collection moves in that time is in the core too" {
    touch collect
    changes_after_rehearsal 21 -XX:+UseSerialGC
}

@test "the same with the other collectors" {
    [[ -n ${LONG:-} ]] || skip "it starts eight JVMs; set LONG=1"
    local options
    for options in "21 -XX:+UseZGC" "25 -XX:+UseZGC" "25 -XX:+UseShenandoahGC" "25 -XX:+UseParallelGC -Xint"; do
        for _ in still collected; do
            # shellcheck disable=SC2086 # These are several words.
            changes_after_rehearsal $options
            stop_started
            rm go
            touch collect
        done
        rm collect
    done
}

@test "equal stacks do not count towards the limit on frames" {
    [[ -n ${LONG:-} ]] || skip "it needs a GB of memory and disk; set LONG=1"
    use_jdk 25
    start_java -Xmx3g Multitude 30000 300
    snapcore "$PID"
    run -0 corestack "core.$PID"
    assert_line "Stacks    all whole"
    assert_line "Found     1 deadlock"
}

@test "past the limit on frames, a warning says so, and a deadlock is still found" {
    [[ -n ${LONG:-} ]] || skip "it needs some GB of memory and disk; set LONG=1"
    use_jdk 25
    start_java -Xmx3g Multitude 30000 300 locked
    snapcore "$PID"
    run -1 corestack "core.$PID"
    assert_output --regexp "the limit on frames cut [0-9]+ stacks short"
    assert_line "Found     1 deadlock"
}
