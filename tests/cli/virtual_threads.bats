#!/usr/bin/env bats
# Virtual threads equal the JVM's own list, and their locks have the right owners.
# shellcheck disable=SC2016 # These are jq's variables.
load ../lib/common
load ../lib/objects

# check JDK [OPTION...]
check() {
    use_jdk "$1"
    start_java -Xbatch -XX:+UnlockExperimentalVMOptions "${@:2}" Virtuals "${EXTRA_VIRTUALS:-300}"
    capture
    equals_dump
    "$ROOT/tests/lib/strict_dump.py" report.jstack
    "$JDK/bin/jcmd" -J-XX:TieredStopAtLevel=1 "$PID" Thread.dump_to_file -format=json "$PWD/dump.json"
    "$ORACLE" report.json dump.json
    holds "[.threads[] | select(.java.virtual)] | length == ${EXTRA_VIRTUALS:-300} + 13 and
        all(.tid == null and .frames[-1].function == \"jdk.internal.vm.Continuation.enter\")"
    holds '[thread("parked-ü線", "sleeping", "blocked", "waiting", "pinned").java.state] ==
        ["WAITING", "TIMED_WAITING", "BLOCKED", "WAITING", "WAITING"]'
    holds 'thread("pinned").java as $virtual | thread("task").java.carrier == null and
        any(.threads[]; .tid == $virtual.carrier and .java.mounted == $virtual.id)'
    holds '[thread("owner", "compiled", "blocked", "waiting") |
        [.frames[].locks[]? | select(.class == "Virtuals$Ledger").action]] ==
        [["locked"], ["locked"], ["waiting-to-lock"], ["waiting-on", "locked"]]'
    waits_for blocked monitor owner
    waits_for platform-blocked monitor owner
    waits_for locking synchronizer owner
    holds '.deadlocks == [] and .warnings == []'
}

@test "JDK 21: G1" {
    check 21 -XX:+UseG1GC
}

@test "JDK 21: ZGC with one generation, lightweight locks" {
    check 21 -XX:+UseZGC -XX:LockingMode=2
}

@test "JDK 25: G1, where a thread that holds or wants a monitor leaves its carrier" {
    check 25 -XX:+UseG1GC '-XX:CompileCommand=dontinline,java.lang.VirtualThread::*park'
    holds 'all(thread("owner", "blocked", "waiting"); .java.carrier == null)'
    holds 'any(thread("compiled").frames[]; .function == "Virtuals.hot" and .mode == "c2")'
}

@test "JDK 25: ZGC, compact headers" {
    check 25 -XX:+UseZGC -XX:+UseCompactObjectHeaders
}

@test "JDK 25: Parallel, wide oops, interpreter only" {
    check 25 -XX:+UseParallelGC -XX:-UseCompressedOops -Xint
}

@test "a JVM that does not track all virtual threads gives those of executors, and a warning" {
    use_jdk 21
    start_java -Djdk.trackAllThreads=false Virtuals
    corestack --no-watch --format json -p "$PID" >report.json
    holds 'thread("task") and thread("pinned") and all(.threads[]; .name != "sleeping")'
    holds 'any(.warnings[]; contains("jdk.trackAllThreads=true"))'
}

@test "threads that mount without rest are all listed, and whole unless they are being frozen or thawed" {
    local jdk named='def named($name): [.frames[] | select(.function // "" | endswith($name))] | length;'
    for jdk in 21 25; do
        use_jdk $jdk
        start_java -Djdk.virtualThreadScheduler.parallelism=4 Mounting
        sample "${SAMPLES:-20}"
        stop_started
        # Only a collection may hide some, and then the report says so.
        holds 'map(select(any(.warnings[]; test("virtual threads")) | not)) | length > 0 and
            all([.threads[] | select(.java.virtual).name] | unique | length == 32)'
        holds "$named"'all(.[].threads[] | select(.java.virtual);
            if .end == "complete" then named(".churn") == 1 and named(".enter") == 1 and named(".yield0") <= 1
            else .java.carrier and .end_reason == "its frames were being frozen or thawed" end)'
        holds 'all(.[].threads[] | select(.java.virtual | not); .end == "complete")'
        holds "$named"'all(.[].threads[] | select(.java.virtual | not); named(".step") == 0)'
    done
}

@test "JDK 25: at each instruction of leaving its carrier, a thread is whole or says that it is not" {
    use_jdk 25
    start_java -Xbatch -XX:TieredStopAtLevel=1 Alternating
    local tid
    tid=$(corestack --no-watch --format json --thread ForkJoinPool-1-worker-1 -p "$PID" | jq '.threads[0].tid')
    timeout 120 "$BUILD/tests/tools/stepper" "$PID" "$tid" 1 1 9000 1 |
        jq -c 'def runs($name): any(.frames[]; .function // "" | endswith($name));
            (.threads[0] | runs(".enterSpecial")) as $entered | .threads[] | select(.tid or .java.carrier) |
            {virtual: .java.virtual, whole: (.end == "complete"), churns: runs(".churn"),
                waits: runs(".wait0"), $entered, lock: [.frames[].locks[]?.action][0]}' |
        sort -u | jq -s . >report.json
    holds 'map(select(.virtual | not)) | length > 0 and all(.whole and (.churns or .waits | not))'
    holds 'map(select(.virtual and .whole)) | length > 0 and all(.churns)'
    # Frozen, and still mounted: it has let go of the monitor.
    holds 'map(select(.virtual and (.entered | not)).lock) | unique == ["waiting-on"]'
}

@test "JDK 21: a virtual thread that acts as its carrier keeps its frames and its deadlock" {
    use_jdk 21
    start_java --add-opens=java.base/java.lang=ALL-UNNAMED Scheduling
    deadlocked() {
        corestack --no-watch --format json -p "$PID" >report.json
        holds '.deadlocks | length == 1' 2>/dev/null
    }
    wait_for deadlocked
    waits_for waker synchronizer main
    waits_for main synchronizer waker
    holds 'all(.threads[]; .end == "complete") and
        [.threads[] | select(any(.frames[]; .function == "Scheduling.wake")).name] == ["waker"]'
}

@test "past the limit on virtual threads, the report has that many and says that there are more" {
    [[ -n ${LONG:-} ]] || skip "it needs some GB of memory and disk; set LONG=1"
    use_jdk 21
    start_java -Xmx3g -Xms3g -Xmn2g -XX:+UseParallelGC Crowd 4200000
    snapcore "$PID"
    stop_started
    corestack "core.$PID" >report.txt 2>&1 || (($? == 1))
    run cat report.txt
    assert_output --partial 'virtual threads could not be read in full'
    assert_output --regexp 'and 419430[45] virtual'
}
