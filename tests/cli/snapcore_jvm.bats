#!/usr/bin/env bats
# Full cores of JVMs.

load ../lib/common
load ../lib/snapcore

assert_java_stacks() {
    run corestack --format folded "$@"
    assert_output --regexp 'Stall.rest.*Unsafe.park'
}

@test "a JVM that refuses attachment: jhsdb reads the core, and the heap is last" {
    use_jdk debian
    start_java -XX:+DisableAttachMechanism -XX:HeapBaseMinAddress=2g -Xmx64m Stall 4 16
    local before
    before=$(status_of VmRSS)
    run -0 snapcore "$PID"
    refute_output --partial warning
    assert [ "$(status_of VmRSS)" -lt $((before + 4096)) ]
    assert_java_stacks "core.$PID"

    local start
    start=0x$(grep -m 1 -o '^[89a-f][0-9a-f]\{7\}-' "/proc/$PID/maps" | tr -d -)
    assert [ "$(ask offset "$start")" -gt "$(ask last-offset-outside "$start" 0x100000000)" ]

    head -c "$(ask offset "$start")" "core.$PID" >short
    assert_java_stacks short

    run "$JDK/bin/jhsdb" -J-XX:TieredStopAtLevel=1 jstack --exe "$JDK/bin/java" --core "core.$PID"
    assert_output --partial "Stall.rest"
}

@test "the class archive and the VM's constants are kept whatever the filter, the class files not" {
    use_jdk debian
    start_java Stall 1 0
    snapcore "$PID"
    assert [ "$(disk_mib "core.$PID")" -lt 100 ]
    echo 0x33 >"/proc/$PID/coredump_filter"
    snapcore "$PID"
    local range
    while read -r range _; do
        refute [ "$(ask offset $((0x${range#*-} - 1)))" = None ]
    done < <(grep 'classes.jsa\|hsperfdata\|r--p.*libjvm.so' "/proc/$PID/maps")
}

@test "ZGC's heap, which is mapped three times, is stored once" {
    use_jdk 17
    start_java -XX:+UseZGC Stall 1 96
    snapcore "$PID"
    assert [ "$(disk_mib "core.$PID")" -gt 96 -a "$(disk_mib "core.$PID")" -lt 240 ]
    assert_java_stacks "core.$PID"
}

@test "a JVM that cannot reach a safepoint" {
    use_jdk 17
    start_java -XX:+UseSerialGC -XX:-TieredCompilation -Xbatch -XX:-UseCountedLoopSafepoints \
        -XX:+SafepointTimeout -XX:SafepointTimeoutDelay=50 Stall 1 0 wedge
    wait_for grep -q 'Timed out' "$OUT"
    snapcore "$PID"
    assert_java_stacks "core.$PID"
    assert_output --partial "Stall.spin"
}

@test "-XX:OnError can run snapcore" {
    use_jdk 17
    ((0$(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) == 0)) || need_root
    ulimit -c 0
    start_java "-XX:OnError=snapcore -o crash %p" Stall 1 0
    kill -SEGV "$PID"
    wait_for test -e "crash.$PID"
    assert_java_stacks "crash.$PID"
}
