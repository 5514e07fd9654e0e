#!/usr/bin/env bats
# A report claims what is so, and no more than was checked.
# shellcheck disable=SC2016 # These are jq's variables.
load ../lib/common
load ../lib/objects
load ../lib/report

# start_waits JDK SCENE...: see corpus/java/Waits.java.
start_waits() {
    use_jdk "$1"
    start_java Waits "$(native_build libwaits.so waits_jni.c -shared -fPIC)" "${@:2}"
}

# shows PATTERN: takes a pack, and succeeds if its report has such a line. The report is left in
# $output, report.json, report.jstack and report.html.
shows() {
    corestack --pack pack.tar.gz -p "$PID" >/dev/null 2>&1 || (($? == 1))
    first_screen pack.tar.gz
    grep -qE "$1" .report || return
    for format in json jstack html; do
        corestack --format $format pack.tar.gz >report.$format
    done
}

@test "waiters are told by their places, the most crowded first" {
    start_waits 17 places pool
    wait_for shows '^Found +no deadlock, 1 contended lock$'
    assert_output --regexp '
  20 waiting: "request-1", "request-2", "request-3" and 17 more
      at Waits.common\(Waits.java:[0-9]+\)
  1 waiting: "cron"
      at Waits.rare\('
    grep -q '20 waiting: ' report.html
    holds '.all_waits_checked'
}

@test "a lock that nobody holds is free" {
    for jdk in 8 17; do
        start_waits $jdk free
        wait_for shows '^CONTENTION: 1 thread waits for monitor java.lang.StringBuffer .*, now free$'
        assert_line --regexp '^CONTENTION: . threads? waits? for lock .*ReentrantLock.*, now free$'
        holds '.contention | map(.free) == [true, true]'
        refute grep -q 'owner unknown' .report report.html
        stop_started
    done
    assert_valid_json report.json
}

@test "a wait with no owner to follow does not stand under 'no deadlock'" {
    for jdk in 8 25; do
        start_waits $jdk ownerless pool
        wait_for shows '^Unchecked 4 waits with no owner to follow: '
        assert_line --regexp '^Found +no cycle in what was checked'
        refute grep -q 'no deadlock' .report report.html
        holds '(.all_waits_checked | not) and .contention == []'
        holds '[.threads[] | select(.unchecked_wait) | {(.name): .unchecked_wait}] | add == {
            acquirer: "Semaphore", getter: "CompletableFuture", stamper: "StampedLock",
            awaiter: "Condition"}'
        stop_started
    done
    assert_valid_json report.json
}

@test "a deadlock with a class that is claimed, but whose initializer has not begun" {
    for jdk in 8 11; do
        start_waits $jdk subclass
        wait_for shows '^DEADLOCK'
        assert_line --regexp '"shape" .* initialization of class Waits.Circle, held by "circle"'
        assert_line --regexp '"circle" .* initialization of class Waits.Shape, held by "shape"'
        grep -q '^Found one Java-level deadlock' report.jstack
        start_waits $jdk interface
        wait_for shows '^DEADLOCK'
        assert_line --regexp '"money" .* initialization of class Waits.Euro, held by "euro"'
        assert_line --regexp '"euro" .* initialization of class Waits.Money, held by "money"'
        stop_started
    done
}

@test "a virtual thread's wait with a timeout is no deadlock, in early updates too" {
    for jdk in 21.0.2 21; do
        use_jdk $jdk
        start_locks backoff
        wait_for shows '^Found .*2 contended locks'
        holds '.deadlocks == [] and (thread("backoff-1") | .java.state == "TIMED_WAITING" and
            .java.virtual and .wait.timed) and (thread("backoff-2").wait.timed | not)'
        start_locks virtual
        wait_for shows '^DEADLOCK'
        stop_started
    done
}

@test "a thread that ended without detaching is listed, and not mistaken for its stack's heir" {
    for jdk in 8 25; do
        start_waits $jdk attached
        wait_for shows '^Found .*1 thread that ended without detaching'
        assert_line --regexp '^"careless" \(tid [0-9]+\): ended without detaching'
        assert_line --partial 'it keeps the JVM alive'
        holds 'thread("careless") | .java.left_attached and .frames == [] and .end == "complete"'
        holds 'thread("heir").java == null and all(.threads[]; .host_tid // .tid == .tid)'
        grep -q 'careless' report.html
        heading() { sed -n 's/^\("careless" #[0-9]*\) .* \(tid=0x[0-9a-f]*\) .*/\1 \2/p'; }
        assert_equal "$(heading <report.jstack)" "$(thread_dump | heading)"
        stop_started
    done
    assert_valid_json report.json
}

@test "a mutex of the JVM is a finding when its owner sleeps in the program's code" {
    start_waits 17 exit
    wait_for shows '^DEADLOCK'
    assert_line --regexp ' pthread mutex <.*> of the JVM, held by "VM Thread"$'
    assert_line --regexp '"VM Thread" .* waits for pthread_join of '
    assert_line --partial 'at libwaits.so`join_worker'
    refute_line --partial 'no deadlock'
    holds '.contention[0].runtime'
}

@test "a mutex of libc is a finding only when its owner sleeps in the program's code" {
    start_waits 17 loading
    queues() {
        corestack --format json -p "$PID" >report.json || (($? == 1))
        holds 'any(.threads[].frames[].locks[]?; .class == "pthread_mutex_t")' 2>/dev/null
    }
    for _ in 1 2 3; do
        wait_for queues
        holds 'all(.contention[]; .kind != "pthread-mutex")'
    done
    stop_started
    start_waits 17 callback
    wait_for shows '^CONTENTION: .* pthread mutex <.*> of libc, held by "lister-."'
    assert_line --partial 'at libwaits.so`rest_in_callback'
}

@test "generational ZGC: a lock on a constant that has moved is still named" {
    for jdk in 21 25; do
        use_jdk $jdk
        start_java -XX:+UseZGC -XX:+ZGenerational -Xbatch -XX:TieredStopAtLevel=1 Constants
        shows '^Found'
        holds 'thread("holder").frames[] | select(.function == "Constants.hold") |
            .mode == "c1" and (.locks | map(.class)) == ["Constants$Guard"]'
        stop_started
    done
}

# What Healthy.java rules out. Prints each finding that is untrue of it. An approximate frame may
# lack the inlined method that would confirm a finding.
UNTRUE='
    def runs($method): .end != "complete" or
        any(.frames[]; .function == "Healthy." + $method or .approximate);
    def method: {"Healthy$Ledger": "useMonitor",
        "java.util.concurrent.locks.ReentrantLock$FairSync": "useLocks",
        "java.util.concurrent.locks.ReentrantReadWriteLock$NonfairSync": "useTable"}[.class // ""];
    . as $report
    | (.deadlock_threads[] | {deadlock: .}),
      (.findings[] | select(.kind == "starvation" or .kind == "exit")),
      (.contention[] | select(.kind | IN("monitor", "synchronizer") | not) | {contention: .}),
      (.contention[] | select(.owner_ended) | {contention: .}),
      (.threads[] | select(.wait and (.name // "" | startswith("allocator"))) | {allocator: .wait}),
      (.contention[] | select(.held_for_reading and (method != "useTable" or
          ($report | any(.threads[]; runs("useTable") and (.wait | not)) or
              .warnings != [] | not))) | {readers: .}),
      (.contention[] | select(.owner and method) | . as $lock | $report.threads[]
          | select(.java.id == $lock.owner.java_id and (runs($lock | method) | not))
          | {owner: .name, $lock}),
      (.threads[] | select(.wait and .java.mounted == null and (.wait | method) and (runs(.wait | method) | not))
          | {waiter: .name}),
      (.threads[] | select(.java.left_attached or (.end_reason // "" | test("no native thread")))
          | {ended: .name}),
      (.jvm.safepoint_holders[] as $tid | .threads[] | select(.tid == $tid and .java == null)
          | {holder: .name})'

# HEALTHY_CAPTURES=100 is the long form. KEEP_REPORTS names a folder for what was captured.
@test "healthy, busy JVMs have no finding that is untrue" {
    local run words captures=()
    for run in 8 '11 -XX:+UseG1GC' '17 -XX:+UseG1GC' '21 -XX:+UseParallelGC' 21.0.2 '25 -XX:+UseG1GC'; do
        read -ra words <<<"$run"
        use_jdk "${words[0]}"
        start_java "${words[@]:1}" Healthy ${LONG:+futures}
        captures=()
        for _ in $(seq "${HEALTHY_CAPTURES:-6}"); do captures+=(-p "$PID"); done
        corestack --format json "${captures[@]}" >"${words[0]}.jsonl" || (($? == 1))
        stop_started
    done
    [[ -z ${KEEP_REPORTS:-} ]] || cp ./*.jsonl "$KEEP_REPORTS"
    run -0 jq -c "$UNTRUE" ./*.jsonl
    assert_output ''
    assert_equal "$(jq -sc '[length, (map(.contention[] | select(.owner).kind) | unique)]' ./*.jsonl)" \
        "[$((6 * ${HEALTHY_CAPTURES:-6})),[\"monitor\",\"synchronizer\"]]"
}
