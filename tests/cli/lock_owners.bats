#!/usr/bin/env bats
# Owners of locks in processes that are not at rest, and of pthread mutexes.
# shellcheck disable=SC2016 # These are jq's variables.
load ../lib/common
load ../lib/objects

# never_deadlocks JDK [OPTION...]
never_deadlocks() {
    use_jdk "$1"
    start_java -XX:+UnlockExperimentalVMOptions "${@:2}" Contending
    sample "${SAMPLES:-30}"
    stop_started
    holds 'all(.[]; .deadlocks == [] and .locks_checked.monitor and .locks_checked.synchronizer)'
    # No two threads are said to hold one monitor, apart from those that wait() has released.
    # A collection hides the headers that tell.
    holds 'all(.[] | select(.jvm.collecting | not); [.threads[] | [.frames[].locks[]?] | (map(select(.action == "locked").address) |
        unique) - map(select(.action != "locked").address) | .[]] | length == (unique | length))'
    holds '[.[].threads[].wait | select(.owner).kind] | contains(["monitor"])'
}

@test "busy locks are no deadlock: JDK 8, biased" {
    never_deadlocks 8 -XX:BiasedLockingStartupDelay=0
}

@test "busy locks are no deadlock: JDK 21, pinned virtual threads" {
    never_deadlocks 21 -XX:LockingMode=2
}

@test "busy locks are no deadlock: JDK 25, virtual threads that unmount" {
    never_deadlocks 25
}

@test "busy locks are no deadlock: JDK 25, monitors in a table" {
    never_deadlocks 25 -XX:+UseCompactObjectHeaders
}

@test "a running thread keeps its lightweight lock on a new object" {
    use_jdk 25
    start_java -Xint Spinning
    spins() {
        corestack --no-watch --format json -p "$PID" >report.json
        holds 'first(thread("main").frames[] | select(.kind == "java")).function ==
            "Spinning.main"' 2>/dev/null
    }
    wait_for spins
    holds '[thread("main").frames[].locks[]? | [.action, .class]] == [["locked", "Spinning"]]'
}

@test "every kind of pthread mutex has its owner, and no other futex passes for one" {
    start "$(native_build futexes futexes.c)"
    for mode in "" --stacks; do
        snapcore $mode "$PID"
        corestack --format json "core.$PID" >report.json
        holds '[.threads[] | select(.name | startswith("mutex-"))] | length == 8 and
            all(.wait.kind == "pthread-mutex" and .wait.owner.tid == $pid and
                .wait.timed == (.name == "mutex-timed"))' --argjson pid "$PID"
        holds '[.threads[] | select(.wait)] | length == 8'
        holds 'thread("mutex-plain").frames[] | select(.locks) |
            .function == "sleep_on" and .locks[0].class == "pthread_mutex_t"'
    done
}
