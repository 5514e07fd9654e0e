#!/usr/bin/env bats
# corestack heap on planted leaks. object_model.bats has its counts on every JDK and collector.
# shellcheck disable=SC2016 # The dollars are in class names, and in jq's programs.
load ../lib/common
load ../lib/jetty
load ../lib/objects

COUNT=25000

# start_leaking JDK [-OPTION...] COUNT KIND...: its input is descriptor 4.
start_leaking() {
    local options=()
    use_jdk "$1"
    for ((; $# > 1; )); do
        [[ $2 == -* ]] || break
        options+=("$2")
        shift
    done
    mkfifo input
    exec 4<>input
    rm input
    start bash -c 'exec "$@" <&4' - "$JDK/bin/java" -Xmx256m "${options[@]}" \
        -Dlibrary="$(native_build libleaking.so leaking_jni.c -shared -fPIC)" \
        -cp "$(java_classes Leaking)" Leaking "${@:2}"
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    start_leaking 17 -XX:+UseG1GC $COUNT map frame jni loaders list soft shared
    snapcore -o first "$PID" 2>/dev/null
    echo "$PID" >pid
    ln -s "first.$PID" core
    ln -s "first.$PID.meta" core.meta
}

teardown_file() {
    stop_started
    find "$BATS_FILE_TMPDIR" -mindepth 1 -delete
}

setup() {
    common_setup
    CORE=$BATS_FILE_TMPDIR/core
    PID=$(<"$BATS_FILE_TMPDIR/pid")
}

# suspect CLASS FILTER: the filter is true of the suspect in which that class piles up.
suspect() {
    holds "first(.suspects[] | select(.piles[0].class == \"$1\")) | $2"
}

finds_planted() {
    holds '.suspects | length == 6 and (map(.retained) | . == (sort | reverse)) and all(.unsure | not)'
    suspect 'Leaking$Order' ".class == \"java.util.HashMap\" and .piles[0].count == $COUNT
        and .root.kind == \"static\" and [.path[].field] == [\"REGISTRY\", \"orders\", null]"
    suspect 'Leaking$Event' '.class == "java.util.LinkedList" and .path[0].field == "EVENTS"'
    suspect 'Leaking$Session' '.root | .thread == "collector" and .function == "Leaking.collectSessions"'
    suspect 'Leaking$Pinned' '.root.kind == "jni-global"'
    suspect 'Leaking$Shared' ".kind == \"group\" and .count == $COUNT"
    holds 'any(.suspects[]; .kind == "class-loader" and .count == 40 and .path[0].field == "LISTENERS"
        and .repeated_class == "Leaking$Plugin" and .retained > 40 * 200000)'
    holds '.held.soft.most.class == "Leaking$Cached"'
    holds ".held.soft.objects >= 2 * $COUNT and .bytes <= .jvm.heap_max and .warnings == []"
}

@test "each kind of leak is found, with its root and path" {
    corestack heap -f json "$CORE" >report.json
    finds_planted
    "$ROOT/tests/lib/schema.py" heap <report.json
    run -0 corestack heap "$CORE"
    assert_line --regexp '^Live .* objects, .*% of the maximum$'
    assert_line --regexp '^Soft .* only soft references hold'
    assert_line --partial 'piled up: 25,000 Leaking$Order, retaining'
    assert_line '    static Leaking.REGISTRY'
    assert_line --partial 'a class loader leak: 40 Leaking$Redeployer'
}

@test "and on the other JDKs and collectors" {
    [[ ${LONG:-} ]] || skip "only with LONG=1"
    local setting
    for setting in "8 -XX:+UseParallelGC" "11 -XX:+UseSerialGC" "21 -XX:+UseShenandoahGC" \
        "25 -XX:+UseZGC" "25 -XX:+UseCompactObjectHeaders" "21 -Xcomp -XX:CompileOnly=Leaking::*"; do
        echo "JDK $setting"
        # shellcheck disable=SC2086 # One word for each option.
        start_leaking $setting $COUNT map frame jni loaders list soft shared
        corestack heap -f json -p "$PID" >report.json
        finds_planted
        stop_started
    done
}

@test "a virtual thread's frame, a ThreadLocal, and the few loaders that redeployments have left" {
    local setting settings=(21)
    [[ ! ${LONG:-} ]] || settings+=("25 -XX:+UseZGC" "25 -Xmn2m -XX:+UseCompactObjectHeaders")
    for setting in "${settings[@]}"; do
        # shellcheck disable=SC2086 # One word for each option.
        start_leaking $setting $COUNT virtual locals tenants redeployed
        corestack heap -f json -p "$PID" >report.json
        "$ROOT/tests/lib/schema.py" heap <report.json
        suspect 'Leaking$Session' '[.path[].class] == ["java.util.ArrayList"] and (.root |
            .virtual and .thread == "importer" and .function == "Leaking.collectSessions")'
        suspect 'Leaking$Event' '.kind == "group" and any(.path[]; .field == "threadLocals")'
        holds 'any(.suspects[]; .kind == "class-loader" and .count == 3 and .path[0].field == "LISTENERS")'
        stop_started
    done
}

@test "what only a running frame leads to is a suspect, but is not counted as live" {
    start_leaking 17 -Xcomp -XX:CompileOnly=Leaking::{spinOverSessions,tickOver} $COUNT running deoptimized
    snapcore "$PID" 2>/dev/null
    stop_started
    corestack heap -f json "core.$PID" >report.json
    "$ROOT/tests/lib/schema.py" heap <report.json
    suspect 'Leaking$Session' '.unsure and .root.function == "Leaking.spinOverSessions"'
    holds ".classes[] | select(.name == \"Leaking\$Session\") |
        [.count, .retained, .unsure.objects] == [0, 0, $COUNT]"
    # A frame that awaits deoptimization still has its oop map.
    holds '.classes[] | select(.name == "[LLeaking$Pinned;") | .count == 1'
    holds ".unsure.objects > 2 * $COUNT and .objects == ([.held[].objects] | add)"
    run -0 corestack heap "core.$PID"
    assert_line --regexp '^Unsure +50,0.. more objects \(5.. MiB\)'
    assert_line --regexp '^ +0 +0 +0  Leaking.Session \(and 25,000 unsure'
    assert_line --partial 'unsure: the frame may have dropped it'
}

# slides: a core that is taken at once is from inside a full collection.
slides() {
    snapcore --max-wait 0 "$PID" 2>/dev/null
    corestack heap -f json "core.$PID" >report.json || true
    jq -e '.objects == null' report.json
}

@test "a JVM out of memory: the recipe's core and -p name the holder, and a full collection nothing" {
    ((0$(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) == 0)) || need_root
    use_jdk 17
    start_java -Xmx24m -XX:+UseSerialGC "-XX:OnOutOfMemoryError=snapcore -o oom %p" Thrashing
    wait_for slides
    holds '.suspects == [] and .classes == [] and .jvm.heap_max == 24 * 1024 * 1024'
    run -1 corestack heap "core.$PID"
    assert_line --regexp '^Live +unknown'
    assert_line --partial "inside a full collection"
    wait_for corestack heap -p "$PID"
    stop_started
    corestack heap -f json "oom.$PID" >report.json
    holds '.suspects[0].retained > 0.7 * .jvm.heap_max and .suspects[0].path[0].class == "Thrashing"'
}

@test "Jetty under load has no suspect" {
    [[ ${LONG:-} ]] || skip "only with LONG=1"
    local i
    start_jetty
    for ((i = 0; i < ${SAMPLES:-10}; i++)); do
        corestack heap -f json -p "$PID" >report.json
        holds '.suspects == [] and .objects > 50000'
    done
}

@test "keys and strings are printed only with --values" {
    local format
    for format in text json html; do
        run -0 corestack heap -f $format "$CORE"
        refute_output --partial secret-
        run -0 corestack heap -f $format --values "$CORE"
        assert_output --partial secret-key-
    done
}

@test "a histogram has the same counts, and nothing else" {
    corestack heap -f json "$CORE" >whole.json
    corestack heap -f json --histogram "$CORE" >report.json
    holds '.classes == ($whole[0].classes | map(.retained = null)) and .suspects == []' \
        --slurpfile whole whole.json
}

@test "-p leaves nothing behind" {
    mkdir scratch
    TMPDIR=$PWD/scratch corestack heap -f json -p "$PID" >report.json
    finds_planted
    assert_equal "$(ls -A scratch)" ""
    run -2 corestack heap -p $$
    assert_output --partial "has no HotSpot JVM"
}

@test "compressed cores and gcore's give the same answer" {
    snapcore -z "$PID" 2>/dev/null
    corestack heap -f json "core.$PID.zst" >report.json
    finds_planted
    [[ ${LONG:-} ]] || return 0
    start_leaking 17 -XX:CompressedClassSpaceSize=16m -XX:ReservedCodeCacheSize=16m $COUNT map frame jni loaders list soft shared
    gcore "$PID" >/dev/null 2>&1
    corestack heap -f json "core.$PID" >report.json
    holds '.suspects | length == 6'
    gzip -1 "core.$PID"
    corestack heap -f json "core.$PID.gz" | jq .suspects | diff - <(jq .suspects report.json)
}

@test "the kernel's core gives the same answer" {
    [[ ${LONG:-} ]] || skip "only with LONG=1"
    [[ $(</proc/sys/kernel/core_pattern) == core ]] || skip "kernel.core_pattern is not 'core'"
    ulimit -c unlimited
    start_leaking 17 $COUNT map frame jni loaders list soft shared
    kill -ABRT "$PID"
    wait "$PID" || true
    corestack heap -f json core* >report.json
    finds_planted
}

@test "a --stacks core and a pack get one line" {
    local file
    snapcore --stacks "$PID" 2>/dev/null
    corestack --pack pack.tar.gz "core.$PID" >/dev/null
    for file in "core.$PID" pack.tar.gz; do
        run -2 corestack heap "$file"
        assert_equal "${#lines[@]}" 1
        assert_output --partial 'take one with `snapcore PID`'
    done
}

@test "two cores say what grew, and a healthy heap has no suspect" {
    start_leaking 17 $COUNT tenants
    snapcore -o empty "$PID" 2>/dev/null
    run -0 corestack heap "empty.$PID"
    assert_line --regexp '^Found +no suspect'
    echo >&4
    wait_for grep -q grown "$OUT"
    snapcore -o early "$PID" 2>/dev/null
    : >"$OUT"
    echo >&4
    wait_for grep -qa grown "$OUT"
    snapcore -o late "$PID" 2>/dev/null
    corestack heap -f json "early.$PID" "late.$PID" >report.json
    "$ROOT/tests/lib/schema.py" heap <report.json
    holds ".growth.classes[] | select(.name == \"Leaking\$Order\") | .count == $COUNT"
    holds '.growth.holders | length == 1 and (.[0] | .path[1].field == "orders" and .retained > 1.9 * .retained_before)'
    run -0 corestack heap "empty.$PID" "early.$PID"
    assert_line --regexp '^GREW: one java.util.HashMap .* not among the largest before$'
}

@test "a damaged heap gets a warning, and no suspect" {
    cp -L --sparse=always "$CORE" core
    cp -L "$CORE.meta" core.meta
    "$ROOT/tests/lib/coreedit.py" core zero_memory "$(corestack heap -f json core | jq -r '.suspects[0].address')" 16
    run -1 corestack heap core
    assert_line --regexp '^Live +at least'
    assert_line --partial "references lead to no object"
    refute_output --partial SUSPECT
}

@test "with too little memory it uses a disk, or else refuses, and a histogram still works" {
    [[ ${LONG:-} ]] || skip "only with LONG=1"
    ! grep -q __asan_init "$BUILD/corestack" || skip "only with LONG=1, and without ASan"
    start_leaking 17 6000000 chain
    snapcore "$PID" 2>/dev/null
    run -2 prlimit --data=60000000 --fsize=1000000 corestack heap "core.$PID"
    assert_output --regexp 'need more than the [0-9.]+ MiB of memory.*TMPDIR.*--histogram'
    run -0 prlimit --data=60000000 --fsize=1000000 corestack heap --histogram "core.$PID"
    run -2 prlimit --data=100000000 corestack heap -p "$PID"
    assert_output --partial 'take a core with snapcore and read it elsewhere'
    run -0 prlimit --data=60000000 corestack heap "core.$PID"
    assert_output "$(corestack heap "core.$PID")"
    assert_line --regexp '^SUSPECT 1: one Leaking.Link retains'
    assert_line '    static Leaking.chain'
    start_leaking 17 -Xmx1g 25000000 chain
    snapcore "$PID" 2>/dev/null
    run -2 prlimit --data=16000000 corestack heap --histogram "core.$PID"
    assert_output --partial 'counting the objects of this heap needs up to'
}

@test "retained sizes equal VisualVM's" {
    [[ ${LONG:-} ]] || skip "only with LONG=1"
    local jar=/usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar
    [[ -f $jar ]] || skip "VisualVM is not installed"
    start_leaking 17 -XX:+UseG1GC $COUNT map frame jni
    "$JDK/bin/jcmd" "$PID" GC.heap_dump "$PWD/dump.hprof"
    corestack heap -f json -p "$PID" >report.json
    holds '.suspects | length == 3'
    run -0 "$JDK/bin/java" -cp "$jar" "$ROOT/tests/lib/Retained.java" dump.hprof
    local line
    while read -r line; do
        assert_line "$line"
    done < <(jq -r '.suspects[] | "\(.class | sub("^\\[L(?<c>.*);"; "\(.c)[]")) \(.retained)"' report.json)
}
