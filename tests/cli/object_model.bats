#!/usr/bin/env bats
# The object model and the marker against the JVM's own histogram. LONG=1 tries every collector of
# every JDK, and SAMPLES sets the number of captures of a heap that keeps moving.
# shellcheck disable=SC2016 # The dollars are in class names, and in awk's programs.
load ../lib/common
load ../lib/objects

# Lambdas' classes have a suffix that the histogram prints in another way on each JDK.
OWN='/Census|StackChunk/ { sub(/\$\$Lambda.*/, "$$Lambda", $2); count[$2] += $3; bytes[$2] += $4 }
    END { for (name in count) print name, count[name], bytes[name] }'

start_census() {
    use_jdk "$1"
    [[ $2 != *Shenandoah* ]] || "$JDK/bin/java" "$2" -version 2>/dev/null ||
        skip "JDK $1 was built without Shenandoah"
    start_java -Xmx64m -XX:+UnlockExperimentalVMOptions "${@:2}" Census "${MODE:-}"
}

# Sets `status` to that of corestack.
census() {
    snapcore "$PID" 2>snapcore.log
    status=0
    corestack heap -f json "$@" "core.$PID" >report.json || status=$?
    rm "core.$PID"*
}

equals_histogram() {
    diff <(awk '{ print $1, $4, $2, $3 }' histogram.txt | awk "$OWN" | sort) \
        <(jq -r '.classes[] | "class \(.name) \(.count) \(.bytes)"' report.json | awk "$OWN" | sort)
    assert_equal "$status $(jq -c '[.warnings, .suspects]' report.json)" "0 [[],[]]"
}

# check JDK OPTION...: before the collection that the histogram causes, and after it.
check() {
    start_census "$@"
    census --histogram
    "${JCMD:-$JDK/bin/jcmd}" -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC "$PID" GC.class_histogram >histogram.txt
    equals_histogram
    census
    equals_histogram
    holds '.classes[] | select(.name == "Census$Link") | .count == 5000 and .retained == .bytes'
    stop_started
}

check_long() {
    [[ ${LONG:-} ]] || skip "only with LONG=1"
    local jdk=$1 options
    for options in "${@:2}"; do
        echo "JDK $jdk $options"
        # shellcheck disable=SC2086 # One word for each option.
        check "$jdk" $options
    done
}

@test "JDK 8: CMS" {
    check 8 -XX:+UseConcMarkSweepGC
}

@test "JDK 11: ZGC" {
    check 11 -XX:+UseZGC
}

@test "JDK 17: Shenandoah, 32-byte alignment, wide class pointers" {
    check 17 -XX:+UseShenandoahGC -XX:ObjectAlignmentInBytes=32 -XX:-UseCompressedClassPointers
}

@test "JDK 21: ZGC with one generation" {
    check 21 -XX:+UseZGC -XX:-ZGenerational
}

@test "JDK 25: generational ZGC" {
    check 25 -XX:+UseZGC
}

@test "JDK 25: G1, compact headers" {
    check 25 -XX:+UseG1GC -XX:+UseCompactObjectHeaders
}

@test "a 32-bit JVM" {
    [[ $(uname -m) == x86_64 ]] || skip "this machine does not run i386 programs"
    JCMD=$(jdk_home debian)/bin/jcmd check "${JDK32:-$TOOLS/debian-i386}" -XX:+UseSerialGC
}

# count_moving JDK OPTION...: until it is compiled, a frame may hold one more, which it has just made.
count_moving() {
    local i
    MODE=moving start_census "$@"
    for ((i = 0; i < ${SAMPLES:-3}; i++)); do
        census --histogram
        jq -c '[.warnings, .unsure, (.classes[] | select(.name == "Census$Moving").count)]' report.json
        holds '.classes[] | select(.name == "Census$Moving").count | . == 20000 or (. == 20001 and env.SAMPLES == null)'
    done
    stop_started
}

@test "no object is lost while a collector moves them all" {
    count_moving 17 -XX:+UseG1GC -Xmn8m
    [[ ${LONG:-} ]] || return 0
    count_moving 8 -XX:+UseConcMarkSweepGC -Xmn8m
    count_moving 11 -XX:+UseG1GC -Xmn8m
    count_moving 21 -XX:+UseParallelGC -Xmn8m
    count_moving 25 -XX:+UseG1GC -Xmn8m -XX:+UseCompactObjectHeaders
    count_moving 25 -XX:+UseShenandoahGC
    count_moving 21 -XX:+UseZGC -XX:-ZGenerational
    count_moving 25 -XX:+UseZGC
}

# count_freezing JDK OPTION...: each of the two carriers may be making 50 objects.
count_freezing() {
    local i
    MODE=freezing start_census "$@" -Djdk.virtualThreadScheduler.parallelism=2
    for ((i = 0; i < ${SAMPLES:-3}; i++)); do
        census --histogram
        jq -c '[.warnings, (.classes[] | select(.name | test("Frozen|Garbage")))]' report.json
        holds '.warnings == [] and all(.classes[] | select(.name == "Census$Garbage"); .count <= 100)'
        holds '.classes[] | select(.name == "Census$Frozen") | .count + .unsure.objects == 210'
    done
    stop_started
}

@test "stale words in the frozen frames of virtual threads hold nothing" {
    count_freezing 21 -XX:+UseG1GC
    [[ ${LONG:-} ]] || return 0
    count_freezing 21 -XX:+UseParallelGC -XX:TieredStopAtLevel=1
    count_freezing 25 -XX:+UseSerialGC -Xint
    count_freezing 25 -XX:+UseShenandoahGC
    count_freezing 25 -XX:+UseZGC
}

PLAIN=(-XX:+UseSerialGC -XX:+UseParallelGC -XX:+UseG1GC "-XX:+UseG1GC -XX:-UseCompressedOops")

@test "JDK 8: the other collectors" {
    check_long 8 "${PLAIN[@]}"
}

@test "JDK 11: the other collectors" {
    check_long 11 "${PLAIN[@]}" -XX:+UseConcMarkSweepGC
}

@test "JDK 17: the other collectors" {
    check_long 17 "${PLAIN[@]}" -XX:+UseZGC
    MODE=tidy check 17 -XX:+UseEpsilonGC
}

@test "JDK 21: the other collectors" {
    check_long 21 "${PLAIN[@]}" -XX:+UseShenandoahGC "-XX:+UseZGC -XX:+ZGenerational"
}

@test "JDK 25: the other collectors" {
    check_long 25 "${PLAIN[@]}" -XX:+UseShenandoahGC \
        "-XX:+UseShenandoahGC -XX:ShenandoahGCMode=generational" \
        {-XX:+UseSerialGC,-XX:+UseZGC,-XX:+UseShenandoahGC}" -XX:+UseCompactObjectHeaders"
}
