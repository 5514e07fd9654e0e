#!/usr/bin/env bats
# The first 40 lines of the default report name the fault.
load ../lib/common
load ../lib/report

check_deadlocks() {
    use_jdk "$1"
    start_locks "${@:2}" monitors locks mutexes mixed timed
    first_screen -p "$PID"
    assert_line --regexp '^Found +4 deadlocks'
    assert_line 'Checked   Java monitors, java.util.concurrent locks, pthread mutexes'
    local tid='\(tid [0-9]+\)' address='<0x[0-9a-f]+>'
    assert_line --regexp "\"monitors-1\" $tid waits for monitor Locks.Ledger $address, held by \"monitors-2\""
    assert_line --regexp "\"locks-2\" $tid waits for lock .*ReentrantLock.*, held by \"locks-1\""
    assert_line --regexp "\"mutexes-1\" $tid waits for pthread mutex $address, held by \"mutexes-2\""
    assert_line --regexp '"mixed-1" .* for lock .*, held by "mixed-2"'
    assert_line --regexp '"mixed-2" .* for pthread mutex .*, held by "mixed-3"'
    assert_line --regexp '"mixed-3" .* for monitor .*, held by "mixed-1"'
    assert_line --regexp '^ +at Locks.Stock.acquire\(Locks.java:[0-9]+\)'
    assert_equal "$(deadlocked_names -p "$PID")" \
        $'locks-1 locks-2\nmixed-1 mixed-2 mixed-3\nmonitors-1 monitors-2\nmutexes-1 mutexes-2'
}

@test "JDK 8: deadlocks of each kind, and of all three" { check_deadlocks 8 -XX:BiasedLockingStartupDelay=0; }
@test "JDK 17: deadlocks of each kind, and of all three" { check_deadlocks 17; }
@test "JDK 25: deadlocks of each kind, and of all three" { check_deadlocks 25; }

@test "a deadlock with a virtual thread, pinned or not" {
    for jdk in 21 25; do
        use_jdk $jdk
        start_locks virtual
        first_screen -p "$PID"
        assert_line --regexp '"virtual-1" \(virtual #.* for lock .*, held by "virtual-2"'
        assert_line --regexp '"virtual-2" \(tid .* for monitor .*, held by "virtual-1"'
        corestack --format json -p "$PID" >report.json
        assert_valid_json report.json
        assert_equal "$(jq -c '.deadlock_threads | map(map(.name) | sort)' report.json)" \
            '[["virtual-1","virtual-2"]]'
    done
}

finds_deadlock() {
    first_screen -p "$PID"
    grep -q '^DEADLOCK' .report
}

@test "a deadlock of static initializers" {
    for jdk in 8 11 debian 25; do
        use_jdk $jdk
        start_locks classes
        wait_for finds_deadlock
        assert_line --regexp '"prices" .* initialization of class Locks.Taxes, held by "taxes"'
        assert_line --regexp '"taxes" .* initialization of class Locks.Prices, held by "prices"'
    done
}

@test "a lock whose owner has ended" {
    for jdk in 8 25; do
        use_jdk $jdk
        start_locks abandoned
        snapcore --stacks "$PID"
        first_screen "core.$PID"
        assert_line --regexp '^CONTENTION: .*ReentrantLock.*, held by a thread that has ended$'
        corestack --format json "core.$PID" >report.json
        assert_valid_json report.json
        assert_equal "$(jq -c '.contention | map(.owner_ended)' report.json)" '[true]'
    done
}

finds_collection() {
    snapcore --stacks --max-wait 0 "$PID"
    first_screen "core.$PID"
    grep -q '^Found .*a collection in progress' .report
}

@test "a collection in progress" {
    use_jdk 17
    start_java -XX:+UseSerialGC Collecting full
    wait_for finds_collection
    assert_line --regexp '^SAFEPOINT: .*a garbage collection is in progress'
}

@test "contention: the lock, its owner, what that does, and how many wait" {
    for jdk in 8 17 25; do
        use_jdk $jdk
        start_locks contention
        first_screen -p "$PID"
        assert_line 'Found     no deadlock, 1 contended lock'
        assert_line --regexp '^CONTENTION: 12 threads wait for monitor Locks.Ledger .*held by "auditor"'
        assert_line --regexp '^ +at Locks.writeSlowly\('
        # One of the waiters polls, and still belongs with the others.
        grep -q '^12 threads .*: BLOCKED' .report
    done
}

stalls() {
    first_screen -p "$PID"
    # At first, other threads may still be on their way to stop.
    grep -A 1 'held up by 1 thread$' .report | grep -q '"spinner" (tid .*) has not stopped'
}

@test "a thread that holds up a safepoint" {
    for jdk in 8 17 25; do
        use_jdk $jdk
        start_java -Xbatch -XX:-TieredCompilation -XX:+UseSerialGC SlowSafepoint
        wait_for stalls
        stop_started
        assert_line --regexp '^Found .*a safepoint held up'
        assert_line --regexp '^SAFEPOINT: .* held up by 1 thread$'
        # JDK 8 also has safepoints with no operation.
        ((jdk == 8)) || assert_line --regexp '^SAFEPOINT: .* for an operation \([A-Z]'
        assert_line --regexp '^ +SlowSafepoint.checksum\('
    done
}

# crash JDK ENDING [OPTION...]: leaves the kernel's core of a JVM that crashed, as "core".
crash() {
    use_jdk "$1"
    [[ $(</proc/sys/kernel/core_pattern) == core ]] || skip "core_pattern is not 'core'"
    (ulimit -c unlimited) || skip "cores are disabled"
    local library classes
    library=$(native_build libborders_for_reports.so borders_jni.c -shared -fPIC)
    classes=$(java_classes Borders)
    (
        ulimit -c unlimited
        "$JDK/bin/java" -Xmx16m -XX:+UseSerialGC -XX:ReservedCodeCacheSize=16m "${@:3}" \
            -cp "$classes" Borders "$library" "$2" || true
    ) >.crash.log 2>&1
    [[ -f core ]] || mv core.[0-9]* core
}

signature() {
    sed -n 's/^  signature //p' .report
}

@test "a native crash: the real signal, the faulting frame, one signature for every JDK and mode" {
    local signatures=()
    for run in "8 -Xint" "17 -Xmixed" "25 -Xcomp -XX:CompileOnly=Borders::*"; do
        read -ra words <<<"$run"
        crash "${words[0]}" segv "${words[@]:1}"
        first_screen core
        assert_line --regexp '^CRASH: SIGSEGV at address 0x10 \(not mapped\) in "main"'
        assert_line --regexp '^ => libborders_for_reports.so`'
        assert_line --regexp '^ +Borders.inner\(Borders.java:'
        signatures+=("$(signature)")
        corestack --format json core >report.json
        assert_valid_json report.json
        rm core
    done
    assert_regex "${signatures[*]}" '^([0-9a-f]{12}) \1 \1$'
    crash 17 null
    first_screen core
    assert_line --regexp '^CRASH: SIGSEGV at address 0x0 '
    refute [ "$(signature)" = "${signatures[0]}" ]
}

@test "a fault in Java code has one signature, compiled or interpreted" {
    local signatures=()
    for mode in -Xint -XX:-TieredCompilation; do
        crash 17 java -Xbatch -XX:CompileCommand=dontinline,Borders::peek "$mode"
        first_screen core
        assert_line --regexp '^CRASH: SIGSEGV at address 0x10 '
        signatures+=("$(signature)")
        rm core
    done
    assert_regex "${signatures[*]}" '^([0-9a-f]{12}) \1$'
}

@test "a stack overflow is named, and folded so that its caller is on the first screen" {
    local signatures=()
    for jdk in 8 17 25; do
        crash $jdk overflow
        first_screen core
        assert_line --regexp '^CRASH: stack overflow, SIGSEGV'
        assert_line --regexp 'recursion: .* [0-9]{3,} times'
        assert_line --regexp '^ +Borders.inner\(Borders.java:'
        signatures+=("$(signature)")
        rm core
    done
    assert_regex "${signatures[*]}" '^([0-9a-f]{12}) \1 \1$'
}

# HEALTHY_JDKS="8 17 25" is the long form.
@test "a healthy JVM, busy with all three kinds of lock, has no deadlock in 200 captures" {
    for jdk in ${HEALTHY_JDKS:-17}; do
        use_jdk "$jdk"
        start_locks healthy
        local captures=()
        for _ in {1..200}; do captures+=(-p "$PID"); done
        corestack --format json --depth 1 "${captures[@]}" >reports.json || (($? == 1))
        stop_started
        assert_equal "$(jq -sc '[length, map(.deadlocks[])]' reports.json)" '[200,[]]'
        # The captures did see owners of every kind.
        assert_equal "$(jq -sc 'map(.contention[] | select(.owner).kind) | unique' reports.json)" \
            '["monitor","pthread-mutex","synchronizer"]'
    done
}
