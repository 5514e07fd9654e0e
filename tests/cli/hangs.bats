#!/usr/bin/env bats
# Hangs that are no cycle of plain locks: see corpus/java/Hangs.java. LONG=1 takes every JDK, and
# also full cores and packs.
# shellcheck disable=SC2016 # These are jq's variables.
load ../lib/common
load ../lib/objects
load ../lib/report

# jdks USUAL OTHER...
jdks() {
    if [[ ${LONG:-} ]]; then echo "$@"; else echo "$1"; fi
}

# start_hangs JDK [-OPTION...] SCENE...
start_hangs() {
    local options=() jar path
    use_jdk "$1"
    for (( ; $# > 1; )); do
        [[ $2 == -* ]] || break
        options+=("$2")
        shift
    done
    path=$(java_classes Hangs)
    for jar in HikariCP slf4j-api commons-{dbcp2,pool2,logging} h2 jetty9-util \
        tomcat10-{jdbc,juli,util,util-scan,catalina,coyote,api,servlet-api}; do
        path+=:/usr/share/java/$jar.jar
    done
    start "$JDK/bin/java" -Xmx64m -XX:TieredStopAtLevel=1 "${options[@]}" -cp "$path" Hangs \
        "$(native_build libwaits.so waits_jni.c -shared -fPIC)" "${@:2}"
}

# Each finding as its kind, its text without addresses and ids, and its threads.
FINDINGS='.findings[] | "\(.kind): \(.text | gsub(" <0x[0-9a-f]+>| \\((tid|virtual)[^)]*\\)"; "")
    | gsub("qtp[0-9]+"; "qtp") | gsub("Pool-[0-9]+"; "Pool")): \(.threads | map(.name // "") | sort
    | if length > 6 then length else join(" ") end | tostring
    | gsub("qtp[0-9-]+"; "qtp") | gsub("Pool-[0-9]+-worker-[0-9]+"; "Pool"))"'

# findings_of KINDS SOURCE...: the findings of the kinds that match. Leaves report.json.
findings_of() {
    corestack --format json "${@:2}" >report.json || (($? == 1))
    jq -r "$FINDINGS" report.json | grep -E "^($1):" | LC_ALL=C sort || true
}

finds_now() {
    findings_of "$1" -p "$PID" >found
    cmp -s found expected || ((SECONDS > $2))
}

# finds KINDS <EXPECTED: the process comes to have just these, and so does each kind of capture.
# Leaves the text report in $output.
finds() {
    local captures=(small."$PID") capture
    LC_ALL=C sort >expected
    wait_for finds_now "$1" $((SECONDS + ${PATIENCE:-60}))
    diff expected found
    snapcore --stacks -o small "$PID" 2>/dev/null
    if [[ ${LONG:-} || ${PACK:-} ]]; then
        corestack --pack pack.tar.gz -p "$PID" >/dev/null
        captures+=(pack.tar.gz)
    fi
    if [[ ${LONG:-} ]]; then
        snapcore -o full "$PID" 2>/dev/null
        captures+=(full."$PID")
    fi
    for capture in "${captures[@]}"; do
        findings_of "$1" "$capture" | diff expected -
    done
    rm -f full.*
    run corestack --full small."$PID"
}

@test "cycles through joins, futures, readers, conditions and hooks are deadlocks, unless timed" {
    for jdk in $(jdks 17 8 11 21 25 newest); do
        start_hangs "$jdk" join future upgrade readers behind signalled unsignalled nested pthread \
            timed hook
        PACK=1 finds deadlock <<'END'
deadlock: 2 threads wait for each other: join-child join-parent
deadlock: 2 threads wait for each other: future-1 future-getter
deadlock: 1 thread waits for itself: upgrade
deadlock: 2 threads wait for each other: readers-second readers-writer
deadlock: 3 threads wait for each other: behind-holder behind-reader behind-writer
deadlock: 2 threads wait for each other: signalled-consumer signalled-producer
deadlock: 2 threads wait for each other: unsignalled-consumer unsignalled-producer
deadlock: 2 threads wait for each other: nested-notifier nested-waiter
deadlock: 2 threads wait for each other: pthread-child pthread-parent
deadlock: 2 threads wait for each other: hook hook-exiter
END
        assert_line --regexp '"join-parent" .* waits for Thread.join of "join-child"$'
        assert_line --regexp '"future-getter" .* waits for FutureTask <.*>, run by "future-1"$'
        assert_line --regexp '"upgrade" .*, which it holds itself for reading$'
        assert_line --regexp '"readers-writer" .*, held for reading by "readers-second" and 1 more$'
        assert_line --regexp '"behind-reader" .*, to read behind the writer "behind-writer"$'
        assert_line --regexp '"signalled-consumer" .* waits for lock .*, held by "signalled-producer"$'
        assert_line --regexp '"unsignalled-consumer" .* Condition <.*>, whose lock is held by "unsig'
        assert_line --regexp '"pthread-parent" .* waits for pthread_join of "pthread-child"$'
        corestack --format jstack pack.tar.gz >report.jstack
        grep -qx 'Found 10 deadlocks.' report.jstack
        corestack --format html pack.tar.gz | grep -q 'waits for Thread.join of '
        stop_started
    done
    assert_valid_json report.json
}

@test "many threads behind one object are contention, and idle workers are not" {
    for jdk in $(jdks 25 8 11 17 21); do
        start_hangs "$jdk" slowReader ownerless idle
        finds '.*' <<'END'
contention: 5 threads wait for lock java.util.concurrent.locks.ReentrantReadWriteLock$NonfairSync, held for reading by "slowReader": slowReader slowReader-1 slowReader-2 slowReader-3 slowReader-4 slowReader-writer
contention: 4 threads wait for Semaphore: semaphore-1 semaphore-2 semaphore-3 semaphore-4
contention: 4 threads wait for CountDownLatch: latch-1 latch-2 latch-3 latch-4
contention: 4 threads wait for a CompletableFuture: promise-1 promise-2 promise-3 promise-4
contention: 4 threads wait for a CompletableFuture: other-promise-1 other-promise-2 other-promise-3 other-promise-4
contention: 4 threads wait for StampedLock, held for reading: stamped-1 stamped-2 stamped-3 stamped-4
contention: 4 threads wait for Condition: home-made-1 home-made-2 home-made-3 home-made-4
END
        assert_line --partial 'at Hangs.borrow(Hangs.java:'
        holds '.pools[thread("idle-1").pool] == {name: "idle-", size: 4, limit: 4, queued: 0,
            class: "java.util.concurrent.ThreadPoolExecutor"}'
        holds '.pools[thread("idle-busy-1").pool].queued == 2'
        stop_started
    done
    assert_valid_json report.json
}

@test "exhausted connection pools, and the starved pools of Jetty and Tomcat" {
    for jdk in $(jdks 21 11 17 25); do
        start_hangs "$jdk" connections servers
        finds '.*' <<'END'
contention: 4 threads wait for an exhausted HikariCP connection pool: hikari-1 hikari-2 hikari-3 hikari-4
contention: 4 threads wait for an exhausted DBCP2 connection pool: dbcp-1 dbcp-2 dbcp-3 dbcp-4
contention: 1 thread waits for an exhausted DBCP2 connection pool: alone-for-ever
contention: 4 threads wait for an exhausted Tomcat JDBC connection pool: tomcat-1 tomcat-2 tomcat-3 tomcat-4
starvation: all 3 workers of pool "qtp-*" wait for tasks in its own queue (3 queued): qtp qtp qtp
starvation: all 3 workers of pool "tomcat-exec-*" wait for tasks in its own queue (3 queued): tomcat-exec-1 tomcat-exec-2 tomcat-exec-3
END
        assert_line --regexp '^      at Hangs.lambda.exhaust'
        stop_started
    done
    assert_valid_json report.json
}

@test "a pool whose workers all wait for queued tasks is starved" {
    for jdk in $(jdks 8 11 17 21 25); do
        start_hangs "$jdk" starved
        finds '.*' <<'END'
starvation: all 3 workers of pool "tasks-*" wait for tasks in its own queue (4 queued): tasks-1 tasks-2 tasks-3 tasks-client
starvation: all 3 workers of pool "stages-*" wait for tasks in its own queue (3 queued): stages-1 stages-2 stages-3
starvation: all 2 workers of pool "forks-*" wait for tasks in its own queue (2 queued): forks-1 forks-2
starvation: all 2 workers of pool "ForkJoinPool-worker-*" wait for tasks in its own queue (2 queued): ForkJoinPool ForkJoinPool
starvation: the only worker of pool "left-*" is stuck, and threads wait for tasks in its queue (1 queued): left-1 right-1
starvation: the only worker of pool "right-*" is stuck, and threads wait for tasks in its queue (1 queued): left-1 right-1
END
        start_hangs "$jdk" backlog
        finds '.*' <<'END'
starvation: all 2 workers of pool "backlog-*" wait for tasks that no thread runs, perhaps deep in its own queue (100002 queued): backlog-1 backlog-2
END
        stop_started
    done
}

@test "virtual threads: a deadlock through a join, and every carrier pinned" {
    for jdk in $(jdks 25 21 21.0.2); do
        use_jdk "$jdk"
        start_java Pinning
        finds '.*' <<'END'
deadlock: 2 threads wait for each other: child parent
starvation: every carrier (2) is pinned, and 51 virtual threads queue to run: 53
contention: 2 threads wait for lock java.util.concurrent.locks.ReentrantLock$NonfairSync, now free: pinned-1 pinned-2
END
        stop_started
    done
}

@test "a virtual thread in a deadlock with a class initializer, mounted or not" {
    for jdk in $(jdks newest 21 25 26 27); do
        use_jdk "$jdk"
        start_java Pinning initializer
        finds '.*' <<<'deadlock: 2 threads wait for each other: main user'
        assert_line --regexp '"user" .* initialization of class Pinning.Settings, held by "main"$'
        stop_started
    done
}

@test "a JNI critical region holds up the collector" {
    for run in $(jdks 17:Parallel 8:Parallel 11:G1 21:G1 17:Z 21:Z 25:Z 25:Serial 25:Parallel 27:Parallel); do
        start_hangs "${run%:*}" "-XX:+Use${run#*:}GC" critical
        finds starvation <<'END'
starvation: "critical" holds up a collection in a JNI critical region, and so 3 threads: critical critical-allocator-1 critical-allocator-2 critical-allocator-3
END
        stop_started
    done
}

@test "carriers that are met in the calls of sockets are not pinned" {
    for jdk in $(jdks 21 25); do
        use_jdk "$jdk"
        start_java Pinning sockets
        findings_of starvation -p"$PID"{,,,,,,,} >found
        assert_equal "$(<found)" ''
        stop_started
    done
}

main_has_returned() {
    corestack --format json -p "$PID" >report.json || (($? == 1))
    holds 'any(.threads[]; .name == "DestroyJavaVM") and any(.threads[].frames[]; .function == $in)' \
        --arg in "$1" 2>/dev/null
}

@test "a program that waits for a timer or a client is meant to outlive its main" {
    for scene in timer:Hangs.rest selector:sun.nio.ch.EPoll.wait; do
        start_hangs 11 forgotten "${scene%:*}"
        wait_for main_has_returned "${scene#*:}"
        holds '.findings == []'
    done
}

@test "the threads that keep a JVM from exiting" {
    for jdk in $(jdks 11 8 17 21 25); do
        start_hangs "$jdk" forgotten
        finds '.*' <<<'exit: main has returned, and 2 non-daemon threads keep the JVM from exiting: pool-1-thread-1 pool-1-thread-2'
        assert_line --regexp '^      at java.util.concurrent.LinkedBlockingQueue.take\('
        start_hangs "$jdk" slowHook
        finds '.*' <<<'exit: the JVM is exiting, and waits for the shutdown hook "slowHook": slowHook'
        stop_started
    done
}
