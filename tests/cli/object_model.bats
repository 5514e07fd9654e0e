#!/usr/bin/env bats
# The object model and the marker against the JVM's own histogram. LONG=1 tries every collector of
# every JDK, and SAMPLES sets the number of captures of a heap that keeps moving.
# shellcheck disable=SC2016 # The dollars are in class names, and in awk's programs.
load ../lib/common

# Lambdas' classes have a suffix that the histogram prints in another way on each JDK.
OWN='/Census|StackChunk/ { sub(/\$\$Lambda.*/, "$$Lambda", $2); count[$2] += $3; bytes[$2] += $4 }
    END { for (name in count) print name, count[name], bytes[name] }'

start_census() {
    use_jdk "$1"
    [[ $2 != *Shenandoah* ]] || "$JDK/bin/java" "$2" -version 2>/dev/null ||
        skip "JDK $1 was built without Shenandoah"
    start_java -Xmx64m -XX:+UnlockExperimentalVMOptions "${@:2}" Census "${MODE:-}"
}

census() {
    snapcore "$PID" 2>snapcore.log
    "$BUILD/tests/tools/census" "core.$PID" "$@" >census.txt 2>census.log || fail "$(cat census.log)"
    rm "core.$PID"*
}

has_line() {
    grep -qxF "$1" census.txt || fail "no line '$1' in: $(grep -v '^class [^C]' census.txt)"
}

equals_histogram() {
    diff <(awk '{ print $1, $4, $2, $3 }' histogram.txt | awk "$OWN" | sort) \
        <(grep ^class census.txt | awk "$OWN" | sort)
    has_line "invalid 0"
    has_line "roots whole"
    run grep ^warning census.txt
    assert_output ""
}

# check JDK OPTION...: before the collection that the histogram causes, and after it.
check() {
    local bytes
    start_census "$@"
    census Census
    "${JCMD:-$JDK/bin/jcmd}" -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC "$PID" GC.class_histogram >histogram.txt
    equals_histogram
    census Census
    equals_histogram

    bytes=$(awk '$4 == "Census$Link" { print $3 }' histogram.txt)
    has_line "class Census\$Link 5000 $bytes $bytes"
    has_line "field chain LCensus\$Link; retains $bytes"
    has_line "field negative I = -4711"
    has_line "field wide J = 1099511627776"
    has_line "field letter C = 65518"
    has_line "mirror right"
    grep -q '^loader .*AppClassLoader$' census.txt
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

@test "fields are listed with their types, the injected ones too" {
    local jdk
    for jdk in 8 21; do
        start_census $jdk -XX:+UseSerialGC
        census 'Census$Mixed'
        run grep ^field census.txt
        assert_output "field small B
field first Ljava/lang/Object;
field wide J
field generic Ljava/util/List;"
        census java.lang.Class
        has_line "loader boot"
        has_line "field oop_size I injected"
        stop_started
    done
}

@test "a stacks-only core is refused" {
    start_census 17 -XX:+UseSerialGC
    snapcore --stacks "$PID"
    run -1 "$BUILD/tests/tools/census" "core.$PID"
    assert_output --partial "this needs a full core"
}

# count_moving JDK OPTION...: any more than were planted must be held only by a stack.
count_moving() {
    local i count guessed judged=0
    MODE=moving start_census "$@"
    for ((i = 0; i < ${SAMPLES:-4} || (!judged && i < 100); i++)); do
        census
        ! grep -q '^motion sliding' census.txt || continue
        count=$(awk '$2 == "Census$Moving" { print $3 }' census.txt)
        echo "$count $(grep '^motion\|^invalid\|^tier st' census.txt | xargs)"
        guessed=$(awk '$1 $2 == "tierstack" { print $3 }' census.txt)
        ((count >= 20000 && count <= 20000 + guessed))
        judged=$((judged + 1))
    done
    ((judged))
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
