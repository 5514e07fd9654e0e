#!/usr/bin/env bats
# The heap, the collector and safepoints: in the header, and as findings.
load ../lib/common

# Each JDK with each collector that it has.
matrix() {
    local jdk gc
    for jdk in 8 11 17 21 25; do
        for gc in Serial Parallel G1; do echo "$jdk -XX:+Use${gc}GC"; done
        ((jdk > 11)) || echo "$jdk -XX:+UseConcMarkSweepGC"
        ((jdk < 11)) || echo "$jdk -XX:+UseZGC"
        ((jdk < 17)) || echo "$jdk -XX:+UseShenandoahGC"
    done
    echo "21 -XX:+UseZGC -XX:+ZGenerational"
}

# start_scene SCENE JDK OPTION...
start_scene() {
    use_jdk "$2"
    start_java -Xmx64m -XX:+UnlockExperimentalVMOptions "${@:3}" Memory "$1"
}

ask() {
    "$JDK/bin/jcmd" -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC "$PID" "$1"
}

# The JVM has a line for each generation, or one for the whole heap.
used_by_oracle() {
    ask GC.heap_info | perl -ne '
        next if /Metaspace|class space/;
        $sum += $1 << ($2 eq "M" ? 20 : 10) if /used (\d+)([KM])/ || /(\d+)([KM]) used/;
        END { print $sum }'
}

assert_near() {
    (($2 - $3 <= $4 && $3 - $2 <= $4)) || fail "$1 is $2, and not $3"
}

assert_vitals() {
    local before after counters
    start_scene rest "$@"
    before=$(ask VM.uptime | awk 'NR == 2 { print int($1 * 1000) }')
    corestack -f json -p "$PID" | jq .jvm >jvm.json
    after=$(ask VM.uptime | awk 'NR == 2 { print int($1 * 1000) }')
    assert_near "$*: uptime" "$(jq .uptime_ms jvm.json)" $(((before + after) / 2)) $(((after - before) / 2 + 1100))
    assert_near "$*: heap_used" "$(jq .heap_used jvm.json)" "$(used_by_oracle)" $((2 << 20))
    assert_equal "$(jq -c '[.heap_max, .out_of_memory_errors]' jvm.json)" "[$((64 << 20)),0]"
    if [[ $2 =~ Serial|Parallel|G1 ]]; then
        counters=$(ask PerfCounter.print | sed -n 's/^sun.gc.collector.[01].invocations=//p' | jq -sc '[add, .[1]]')
        assert_equal "$*: $(jq -c '[.collections, .full_collections]' jvm.json)" "$*: $counters"
    fi
    stop_started
}

@test "uptime, heap and collections are the JVM's own" {
    assert_vitals debian -XX:+UseG1GC
}

@test "they are so for every collector of every JDK" {
    [[ ${LONG-} ]] || skip "LONG=1 runs it"
    local row
    while read -ra row; do assert_vitals "${row[@]}"; done < <(matrix)
}
