#!/usr/bin/env bats
# Cores of JVMs that the kernel and gcore wrote, with no sidecar.
load ../lib/common
load ../lib/cores

# gdb 13 writes out every reservation.
SMALL=(-Xmx32m -XX:+UseSerialGC -XX:ReservedCodeCacheSize=16m -XX:CompressedClassSpaceSize=16m -Xbatch)

# start_contained JDK: Resting in a pid namespace of its own. PID is its pid on the host.
start_contained() {
    use_jdk "$1"
    unshare --pid --fork true 2>/dev/null || skip "no pid namespaces"
    ulimit -Sc "$(ulimit -Hc)"
    # shellcheck disable=SC2016 # The inner shell expands it. As pid 1, the JVM would ignore SIGABRT.
    MALLOC_ARENA_MAX=1 start unshare --pid --fork --kill-child sh -c '"$@"; exit' sh \
        "$JDK/bin/java" "${SMALL[@]}" -XX:-UsePerfData -cp "$(java_classes Resting)" Resting
    CONTAINER=$PID
    PID=$(pgrep -P "$(pgrep -P "$CONTAINER")")
    # jcmd cannot attach to every JDK across namespaces, but SIGQUIT gives the same text.
    kill -QUIT "$PID"
    wait_for grep -q '^JNI global' "$OUT"
    sed -n '/^Full thread dump/,$p' "$OUT" >dump.txt
}

equals_saved_dump() {
    corestack --format json "$1" >report.json
    "$ROOT/tests/lib/oracle.py" report.json dump.txt
}

# by_gcore PROGRAM JDK FILTER
by_gcore() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
    start_contained "$2"
    echo "$3" >"/proc/$PID/coredump_filter"
    "$1" "$PID" >/dev/null 2>&1
    equals_saved_dump "core.$PID"
    assert_equal "$(jq -c '.process | [.pid, .host_pid]' report.json)" "[2,$PID]"
    # gcore writes its notes last, so a copy that is cut short has no registers.
    truncate -s $(($(readelf -lW "core.$PID" | awk '/NOTE/ { print $2 }') - 1000)) "core.$PID"
    corestack --format json "core.$PID" >report.json || (($? == 1))
    "$ROOT/tests/lib/oracle.py" <(jq '.threads[].end = "complete"' report.json) dump.txt
    assert_equal "$(jq '.warnings | any(test("no registers"))' report.json)" true
}

# by_kernel JDK FILTER
by_kernel() {
    start_contained "$1"
    [[ $(</proc/sys/kernel/core_pattern) == core && $(ulimit -c) == unlimited ]] ||
        skip "the kernel does not write cores to the working folder here"
    echo "$2" >"/proc/$PID/coredump_filter"
    kill -ABRT "$PID"
    wait "$CONTAINER" || true
    equals_saved_dump core*
}

@test "Debian's gcore, JDK 8, filter 0x33" { by_gcore /usr/bin/gcore 8 0x33; }
@test "Debian's gcore, JDK 17, filter 0x3f" { by_gcore /usr/bin/gcore debian 0x3f; }
@test "gdb 18's gcore, JDK 17, filter 0x33" { by_gcore "$TOOLS/gdb18/bin/gcore" debian 0x33; }
@test "gdb 18's gcore, JDK 25, filter 0x3f" { by_gcore "$TOOLS/gdb18/bin/gcore" 25 0x3f; }
@test "the kernel, JDK 8, filter 0x33" { by_kernel 8 0x33; }
@test "the kernel, JDK 17, filter 0x33" { by_kernel debian 0x33; }
@test "the kernel, JDK 25, filter 0x33" { by_kernel 25 0x33; }
@test "the kernel, JDK 21, filter 0x3f" { by_kernel 21 0x3f; }
