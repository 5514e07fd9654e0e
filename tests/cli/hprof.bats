#!/usr/bin/env bats
# corestack heap --hprof, as VisualVM's library and JDK 8's jhat read it, beside the JVM's own dump.
# shellcheck disable=SC2016,SC2030,SC2031 # The dollars are in class names; each test sets its PID.
load ../lib/common

VISUALVM=/usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    use_jdk 21
    start_java -XX:+UseG1GC Dumping
    snapcore "$PID" 2>/dev/null
    ln -s "core.$PID" core
    ln -s "core.$PID.meta" core.meta
    echo "$PID" >pid
}

teardown_file() {
    stop_started
    find "$BATS_FILE_TMPDIR" -mindepth 1 -delete
}

setup() {
    common_setup
    CORE=$BATS_FILE_TMPDIR/core
}

# facts DUMP: what VisualVM finds in it.
facts() {
    local home classes=$CACHE/java/Dumped
    home=$(jdk_home debian)
    cached "$classes/Dumped.class" "$ROOT/tests/lib/Dumped.java" \
        "$home/bin/javac" -nowarn -cp "$VISUALVM" -d "$classes" "$ROOT/tests/lib/Dumped.java"
    "$home/bin/java" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "$VISUALVM:$classes" \
        Dumped "$1" Dumping | sort
}

# equals_own_dump DUMP: of the JVM at $PID.
equals_own_dump() {
    facts "$1" >ours
    "$JDK/bin/jcmd" -J-XX:TieredStopAtLevel=1 "$PID" GC.heap_dump "$PWD/own.hprof"
    facts own.hprof >theirs
    rm -r own.hprof*
    # Only from JDK 22 on does the JVM write the virtual threads that are not mounted.
    local same='^(class|field|thread java.lang.Thread) '
    ! grep -q '^thread java.lang.VirtualThread' theirs || same='^(class|field|thread) '
    diff <(grep -E "$same" ours) <(grep -E "$same" theirs)
    run cat ours
    assert_line 'class Dumping$Item 20000'
    assert_line 'field Dumping$Derived.wide 72623859790382856'
    assert_line 'field Dumping.WHOLES 3000000:[2999997, 2999998, 2999999]'
    assert_equal "$(grep -cFx 'local hold Dumping$Local' ours)" 2
    refute_line --partial unreachable
}

@test "VisualVM finds the classes, values, threads and locals of the JVM's own dump" {
    use_jdk 21
    PID=$(<"$BATS_FILE_TMPDIR/pid")
    run -0 corestack heap --hprof heap.hprof "$CORE"
    assert_output --regexp '^corestack: wrote heap.hprof: [0-9]+ objects'
    assert_equal "$(stat -c %a heap.hprof)" 600
    equals_own_dump heap.hprof
    assert_line --regexp '^thread java.lang.VirtualThread .*Dumping.hold'
}

@test "and on the other JDKs and collectors" {
    [[ ${LONG:-} ]] || skip "only with LONG=1"
    local setting
    for setting in "8 -XX:+UseParallelGC" "11 -XX:+UseSerialGC" "17 -XX:-UseCompressedOops" \
        "21 -XX:+UseZGC" "25 -XX:+UseZGC" "25 -XX:+UseCompactObjectHeaders" \
        "25 -XX:+UseShenandoahGC" "$("$ROOT/tests/debian-root" i386) -XX:+UseSerialGC" \
        "newest -XX:+UseG1GC"; do
        echo "JDK $setting"
        use_jdk "${setting%% *}"
        start_java "${setting#* }" Dumping
        corestack heap --hprof heap.hprof -p "$PID"
        [[ -x $JDK/bin/jcmd ]] || use_jdk 17
        equals_own_dump heap.hprof
        rm -r heap.hprof*
        stop_started
    done
}

@test "jhat resolves every reference, and finds each object that the report counts" {
    use_jdk 8
    corestack heap --hprof heap.hprof "$CORE"
    run -0 "$JDK/bin/jhat" -parseonly true heap.hprof
    refute_output --partial WARNING
    assert_line "Resolving $(corestack heap --histogram -f json "$CORE" | jq .objects) objects..."
}

@test "a pipe and a gzipped file get the same bytes" {
    corestack heap --hprof heap.hprof "$CORE"
    corestack heap --hprof heap.hprof.gz "$CORE"
    corestack heap --hprof - "$CORE" | cmp - heap.hprof
    gzip -dc heap.hprof.gz | cmp - heap.hprof
    head -c 40 heap.hprof.gz | grep -qa 'HPROF BLOCKSIZE=1048576'
}

@test "it replaces no file, and leaves none that is not whole" {
    echo precious >old
    run -2 corestack heap --hprof old "$CORE"
    assert_output --partial 'old exists, and would be lost'
    run -2 bash -c 'ulimit -f 8000 && corestack heap --hprof big "$0"' "$CORE"
    assert_output --partial 'cannot write big'
    run -2 corestack heap --hprof small "$ROOT"/corpus/aarch64/4k/resting.tar.gz
    run -64 corestack heap --hprof two "$CORE" "$CORE"
    assert_equal "$(ls) $(<old)" "old precious"
}
