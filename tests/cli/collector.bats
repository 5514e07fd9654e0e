#!/usr/bin/env bats
# The heap, the collector and safepoints: in the header, and as findings.
load ../lib/common
load ../lib/objects
load ../lib/report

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
    assert_near "$*: uptime" "$(jq .uptime_ms jvm.json)" $(((before + after) / 2)) $(((after - before) / 2 + 300))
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

@test "where the JVM keeps no clock, the uptime is still right within its first second" {
    use_jdk 25
    start_java -Xmx64m Stall 1 1
    local before=${EPOCHREALTIME/./} began input
    snapcore --no-watch "$PID"
    snapcore --no-watch --stacks -o small "$PID"
    corestack --pack pack.tar.gz "small.$PID"
    local after=${EPOCHREALTIME/./}
    began=$(corestack info -f json "core.$PID" |
        jq '.counters[] | select(.name == "sun.rt.createVmBeginTime").value')
    for input in "core.$PID" "small.$PID" pack.tar.gz; do
        corestack -f json "$input" >report.json
        holds ".jvm.uptime_ms + $began | . >= $((before / 1000)) and . <= $((after / 1000))"
    done
}

@test "uptime, heap and collections are right for every collector of every JDK" {
    [[ ${LONG-} ]] || skip "LONG=1 runs it"
    local row
    while read -ra row; do assert_vitals "${row[@]}"; done < <(matrix)
}

# kinds ARGUMENT...: the findings about memory, which must come before all others.
kinds() {
    { corestack -f json "$@" || (($? == 1)); } | tee report.json |
        jq -r '[.findings[].kind] | .[:map(select(. == "gc" or . == "out-of-memory")) | length] | join(" ")'
}

# A concurrent collector makes threads wait, and pauses little.
thrashes() {
    snapcore --stacks -o small "$PID" 2>/dev/null
    if [[ $1 =~ ZGC|Shenandoah ]]; then
        [[ $(kinds "small.$PID") == out-of-memory* ]]
    else
        [[ $(kinds "small.$PID") == "out-of-memory gc" ]]
    fi
}

assert_trouble_told() {
    start_scene thrash "$@"
    wait_for thrashes "$2"
    stop_started
    corestack --pack pack.tar.gz "small.$PID" >/dev/null || (($? == 1))
    assert_equal "$(kinds pack.tar.gz)" "$(kinds "small.$PID")"
    first_screen pack.tar.gz
    assert_line --regexp '^Found +out of memory'
    assert_line --regexp '^OUT OF MEMORY: the Java heap is full, and the JVM has thrown [0-9]+ Out'
    [[ $2 =~ ZGC|Shenandoah ]] || assert_line 'GC: the Java heap is full, and the JVM does little but collect'
    # ZGC has no free page left, and the program cannot go on.
    if [[ $2 != *ZGC ]]; then
        start_scene full "$@"
        assert_equal "$*: $(kinds -p "$PID")" "$*: out-of-memory"
        stop_started
    fi
    start_scene recovered "$@"
    assert_equal "$*: $(kinds -p "$PID")" "$*: "
    assert_equal "$(jq '.jvm.out_of_memory_errors > 0' report.json)" true
    stop_started
}

@test "a JVM that is out of memory or does little but collect says so first, until it recovers" {
    assert_trouble_told debian -XX:+UseParallelGC -XX:-UseGCOverheadLimit
    assert_valid_json report.json
}

@test "it does so with every collector of every JDK, and never for a heap of garbage" {
    [[ ${LONG-} ]] || skip "LONG=1 runs it"
    local row
    while read -ra row; do
        # It keeps more than half of so small a heap in reserve.
        [[ ${row[*]} != "11 -XX:+UseZGC" ]] || continue
        assert_trouble_told "${row[@]}" -XX:-UseGCOverheadLimit
        start_scene churn "${row[@]}"
        for _ in 1 2 3 4 5; do refute_regex "${row[*]}: $(kinds -p "$PID")" out-of-memory; done
        stop_started
    done < <(matrix)
}

@test "a JVM that has no room for classes says so" {
    start_scene metaspace debian -XX:+UseSerialGC -XX:MaxMetaspaceSize=4m
    first_screen -p "$PID"
    assert_line --regexp '^OUT OF MEMORY: Metaspace, .* has run out'
}
