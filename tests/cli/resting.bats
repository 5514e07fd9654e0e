#!/usr/bin/env bats
# Resting threads equal the JVM's own dump on every JDK, collector and layout. Each start combines
# several options. EXTRA_JDKS may list the homes of more JDKs to try.
load ../lib/common
load ../lib/objects

# check JDK COLLECTOR [OPTION...]
check() {
    local library
    use_jdk "$1"
    [[ $2 != Shenandoah ]] || "$JDK/bin/java" -XX:+UseShenandoahGC -version 2>/dev/null ||
        skip "JDK $1 was built without Shenandoah"
    library=$(native_build libresting.so resting_jni.c -shared -fPIC)
    start_java -Xbatch -XX:+UnlockExperimentalVMOptions -XX:+UnlockDiagnosticVMOptions \
        -Dresting.library="$library" "${@:3}" Resting
    capture
    equals_dump
    holds ".jvm.gc == \"$2\" and .jvm.safepoint_holders == [] and .deadlocks == [] and .warnings == []"
    waits_for blocked monitor owner
    waits_for blocked-on-class monitor owner
    waits_for c2-blocked monitor owner
    waits_for native-blocked monitor native-wrapper
    waits_for class-init monitor initializer
    waits_for re-lock monitor notifier
    waits_for reentrant-lock synchronizer owner
    holds '[thread("wait", "queue", "timed-park", "join").wait] == [null, null, null, null]'
    holds 'thread("線程 поток 🧵") and any(thread("café").frames[]; .function == "Resting.größe日𝒜")'
}

# runs_as THREAD METHOD MODE
runs_as() {
    holds "any(thread(\"$1\").frames[]; .function == \"Resting.$2\" and .mode == \"$3\")"
}

# check_tiered JDK COLLECTOR [OPTION...]: also proves that the compiled cases were compiled.
check_tiered() {
    # Long compiler queues would otherwise raise the thresholds.
    check "$@" -XX:Tier3LoadFeedback=1000 -XX:Tier4LoadFeedback=1000 -XX:Tier3DelayOn=1000
    runs_as c1 warm c1
    runs_as c2 hot c2
    runs_as osr loop c2
    runs_as deoptimized countSides c2
    holds 'any(thread("c2").frames[]; .function == "Resting.inlinedOnce" and .inlined and .locks)'
}

# Native frames stand above the Java ones, and below them down to the thread's start.
has_native_ends() {
    holds 'all(thread("sleep", "c2", "blocked", "read").frames; .[0].kind == "native" and
        .[-1].kind == "native" and any(.[]; .function // "" | startswith("JavaCalls::call")))'
}

WIDE=(-XX:-UseCompressedOops -XX:-UseCompressedClassPointers)
BIASED=(-XX:+UseBiasedLocking -XX:BiasedLockingStartupDelay=0)
NO_CYCLES=(-XX:-ZProactive -Xmx1g)

@test "JDK 8: Parallel, biased locks" {
    check_tiered 8 Parallel -XX:+UseParallelGC "${BIASED[@]}"
    has_native_ends
}

@test "JDK 8: CMS, wide pointers, interpreter only" {
    check 8 CMS -XX:+UseConcMarkSweepGC "${WIDE[@]}" -Xint
}

@test "JDK 8: G1, 16-byte alignment, C2 only, frame pointers" {
    check 8 G1 -XX:+UseG1GC -XX:ObjectAlignmentInBytes=16 -XX:-TieredCompilation \
        -XX:+PreserveFramePointer
}

@test "JDK 8: Serial, heavy monitors, C1 only" {
    check 8 Serial -XX:+UseSerialGC -XX:+UseHeavyMonitors -XX:TieredStopAtLevel=1
}

@test "JDK 11: G1" {
    check_tiered 11 G1 -XX:+UseG1GC
    has_native_ends
}

@test "JDK 11: ZGC, C2 only" {
    check 11 ZGC -XX:+UseZGC "${NO_CYCLES[@]}" -XX:-TieredCompilation
}

@test "JDK 11: CMS, a heap base, C1 only, UTF-16 strings" {
    check 11 CMS -XX:+UseConcMarkSweepGC -XX:HeapBaseMinAddress=64g -XX:TieredStopAtLevel=1 \
        -XX:-CompactStrings
}

@test "JDK 17: G1, class data sharing" {
    check_tiered 17 G1 -XX:+UseG1GC -Xshare:on
    has_native_ends
}

@test "JDK 17: ZGC, frame pointers" {
    check_tiered 17 ZGC -XX:+UseZGC "${NO_CYCLES[@]}" -XX:+PreserveFramePointer
}

@test "JDK 17: Shenandoah, 32-byte alignment, no sharing, biased locks" {
    check 17 Shenandoah -XX:+UseShenandoahGC -XX:ObjectAlignmentInBytes=32 -Xshare:off "${BIASED[@]}"
}

@test "Debian's JDK: G1" {
    check_tiered debian G1 -XX:+UseG1GC
    has_native_ends
}

@test "Debian's JDK: Serial, wide oops, interpreter only" {
    check debian Serial -XX:+UseSerialGC -XX:-UseCompressedOops -Xint
}

@test "JDK 21: G1, stack locks" {
    check_tiered 21 G1 -XX:+UseG1GC -XX:LockingMode=1
    has_native_ends
}

@test "JDK 21: ZGC with one generation, C1 only" {
    check 21 ZGC -XX:+UseZGC -XX:-ZGenerational "${NO_CYCLES[@]}" -XX:TieredStopAtLevel=1
}

@test "JDK 21: generational ZGC, lightweight locks" {
    check_tiered 21 ZGC -XX:+UseZGC -XX:+ZGenerational "${NO_CYCLES[@]}" -XX:LockingMode=2
}

@test "JDK 21: Parallel, wide pointers, heavy monitors, C2 only" {
    check 21 Parallel -XX:+UseParallelGC "${WIDE[@]}" -XX:LockingMode=0 -XX:-TieredCompilation
}

@test "JDK 25: G1" {
    check_tiered 25 G1 -XX:+UseG1GC
    has_native_ends
}

@test "JDK 25: ZGC, compact headers" {
    check_tiered 25 ZGC -XX:+UseZGC "${NO_CYCLES[@]}" -XX:+UseCompactObjectHeaders
}

@test "JDK 25: generational Shenandoah, stack locks, frame pointers" {
    check 25 Shenandoah -XX:+UseShenandoahGC -XX:ShenandoahGCMode=generational -XX:LockingMode=1 \
        -XX:+PreserveFramePointer
}

@test "JDK 25: Serial, compact headers, 64-byte alignment, no sharing, interpreter only" {
    check 25 Serial -XX:+UseSerialGC -XX:+UseCompactObjectHeaders -XX:ObjectAlignmentInBytes=64 \
        -Xshare:off -Xint
}

@test "JDK 25: Epsilon, wide pointers, heavy monitors, C2 only" {
    check 25 Epsilon -XX:+UseEpsilonGC "${WIDE[@]}" -XX:LockingMode=0 -XX:-TieredCompilation
}

@test "the newest JDK: G1" {
    check_tiered newest G1 -XX:+UseG1GC
    has_native_ends
    holds '.jvm.heap_used > 0'
}

@test "JDK 26, 27 and 28: every collector" {
    [[ ${LONG:-} ]] || skip "set LONG=1 for 18 more JVMs"
    local release options
    for release in 26 27 28; do
        for options in 'G1 -XX:+UseG1GC' "ZGC -XX:+UseZGC ${NO_CYCLES[*]} -XX:+PreserveFramePointer" \
            'Shenandoah -XX:+UseShenandoahGC -XX:ShenandoahGCMode=generational' \
            'Parallel -XX:+UseParallelGC -XX:-UseCompactObjectHeaders -XX:-TieredCompilation' \
            'Serial -XX:+UseSerialGC -XX:+UseCompactObjectHeaders -Xshare:off -Xint' \
            'Epsilon -XX:+UseEpsilonGC -XX:-UseCompressedOops -XX:TieredStopAtLevel=1'; do
            echo "JDK $release, $options"
            # shellcheck disable=SC2086 # One word for each option.
            check "$release" $options
            holds '.jvm.heap_used > 0'
            stop_started
            rm ./*"$PID"*
        done
    done
}

@test "other JDKs" {
    [[ ${EXTRA_JDKS:-} ]] || skip "EXTRA_JDKS is not set"
    for home in $EXTRA_JDKS; do
        echo "$home"
        check "$home" G1 -XX:+UseG1GC
        stop_started
        rm ./*"$PID"*
    done
}
