#!/usr/bin/env bats
# In the middle of a collection stacks still print, and a name is right or absent.
# shellcheck disable=SC2016 # These are jq's variables.
load ../lib/common
load ../lib/objects

RESIDENTS='.threads[] | select(any(.frames[]; .function == "Collecting$Resident.reside"))'
OWN_NAME='.name == "resident-number-\(.java.id)"'
LOCKS='[.frames[].locks[]?.class]'

# Samples until enough of the reports caught a pause; a concurrent collector needs none.
sample_pauses() {
    local tries
    for ((tries = 0; tries < 20; tries++)); do
        sample "${SAMPLES:-12}"
        holds "all(.[] | $RESIDENTS; .end == \"complete\" and
            ($OWN_NAME or .name == \"resident-number\" or .name == \"java\") and
            ($LOCKS - [\"Collecting\$Ledger\", null]) == [])"
        holds "[.[] | $RESIDENTS] | length >= 40"
        [[ $1 == concurrent ]] || jq -e 'any(.[]; .jvm.collecting)' report.json || continue
        # A pause begins a moment before the collection in it.
        [[ $1 != full ]] || jq -e 'any(.[]; .jvm.collecting and .warnings != [])' report.json || continue
        return 0
    done
    fail "no sample caught a pause"
}

# check young|full|concurrent JDK OPTION...
check() {
    use_jdk "$2"
    start_java -XX:+UnlockExperimentalVMOptions -XX:+UnlockDiagnosticVMOptions "${@:3}" Collecting "$1"
    ANY_INSTANT=${1/young/} sample_pauses "$1"
    stop_started
    holds 'all(.[].jvm | select(.collecting); .safepoint == "reached")'
    # Only a collection that the report warns of may cost anything.
    holds "all(.[] | select(.warnings == []) | $RESIDENTS;
        $OWN_NAME and $LOCKS == [\"Collecting\$Ledger\"])"
    [[ $1 == full ]] || holds 'any(.[]; .warnings == [])'
}

SLIDE_ALL=(-XX:MarkSweepDeadRatio=0 -XX:MarkSweepAlwaysCompactCount=1)

@test "young pauses: Parallel on JDK 8" {
    check young 8 -XX:+UseParallelGC -Xmn4m
}

@test "young pauses: G1 with compact headers on JDK 25" {
    check young 25 -XX:+UseG1GC -Xmn4m -XX:+UseCompactObjectHeaders
}

@test "full collections: Serial on JDK 8" {
    check full 8 -XX:+UseSerialGC "${SLIDE_ALL[@]}"
}

@test "full collections: G1 on JDK 17" {
    check full 17 -XX:+UseG1GC "${SLIDE_ALL[@]}"
}

@test "full collections: Parallel on JDK 21, without counters" {
    check full 21 -XX:+UseParallelGC -XX:-UsePerfData
}

@test "full collections: Serial with compact headers on JDK 25" {
    check full 25 -XX:+UseSerialGC -XX:+UseCompactObjectHeaders "${SLIDE_ALL[@]}"
}

@test "concurrent relocation: Shenandoah on JDK 17" {
    check concurrent debian -XX:+UseShenandoahGC -XX:ShenandoahGCHeuristics=aggressive
}

@test "concurrent relocation: ZGC on JDK 11" {
    check concurrent 11 -XX:+UseZGC -XX:ZFragmentationLimit=1
}

@test "concurrent relocation: ZGC on JDK 17" {
    check concurrent 17 -XX:+UseZGC -XX:ZFragmentationLimit=1
}

@test "concurrent relocation: generational ZGC on JDK 25" {
    check concurrent 25 -XX:+UseZGC -XX:+ZStressRelocateInPlace -XX:ZCollectionInterval=0.02
}

@test "generational ZGC: a new lock is not taken for the one that has moved from its place" {
    local jdk
    for jdk in 21 25; do
        use_jdk $jdk
        start_java -XX:+UseZGC -XX:+ZGenerational -XX:ObjectAlignmentInBytes=256 Relocating
        snapcore --stacks "$PID"
        corestack --format json "core.$PID" >report.json
        stop_started
        holds '[.threads[] | select(.name == "Early" or .name == "Late")] | length == 16 and
            all("Relocating$\(.name)" as $own | '"$LOCKS"' | length == 400 and unique == [$own])'
    done
}

@test "a thread stopped at a poll shows the lock that it keeps in a register" {
    local at_poll='.[] | select(.jvm.collecting and .warnings == []) | thread("spinner").frames[] |
        select(.function == "Collecting.spin" and .mode == "c2" and .line == $line)' line
    line=$(grep -n 'for (long i' "$ROOT/corpus/java/Collecting.java" | cut -d: -f1)
    for jdk in 8 25; do
        use_jdk $jdk
        start_java -XX:+UseParallelGC -Xmn4m -XX:-TieredCompilation -Xbatch Collecting young
        caught() {
            sample 4 && holds "[$at_poll] != []" --argjson line "$line" 2>/dev/null
        }
        wait_for caught
        holds "all($at_poll; .locks[0].class == \"Collecting\$Ledger\")" --argjson line "$line"
        stop_started
    done
}
