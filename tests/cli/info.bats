#!/usr/bin/env bats
# corestack info, against the kernel's figures, jcmd, and growth of known size.
# shellcheck disable=SC2016 # The dollars are in jq's programs.
load ../lib/common
load ../lib/snapcore
load ../lib/cgroup
load ../lib/jetty
load ../lib/objects
load ../lib/cores # Its capture takes the place of the last one's.

SECRET=hunter2-$RANDOM$RANDOM
STEPS=(direct-buffers stacks metaspace malloc malloc-free small-free other)
KIND='def kind($name): first(.memory[] | select(.kind == $name)).resident;'

teardown() {
    common_teardown
    remove_cgroup
}

# start_footprint JDK [-OPTION...] [STEP...]: runs under the command in LAUNCH, if that is set.
# A compiler would take and free megabytes at times of its own.
start_footprint() {
    local options=()
    use_jdk "$1"
    for ((; $# > 1; )); do
        [[ $2 == -* ]] || break
        options+=("$2")
        shift
    done
    start "${LAUNCH[@]}" "$JDK/bin/java" -Xmx256m -Xint -XX:+UnlockExperimentalVMOptions \
        "${options[@]}" -cp "$(java_classes Footprint)" Footprint \
        "$(native_build libfootprint.so footprint_jni.c -shared -fPIC)" "${@:2}"
}

# grow STEP: sets GROWN to the bytes that the program says it took.
grow() {
    touch "$1"
    wait_for grep -q "^grew $1 " "$OUT"
    GROWN=$(sed -n "s/^grew $1 //p" "$OUT")
}

resident_size() {
    awk '/^Rss:/ { print $2 * 1024 }' "/proc/${PID:-none}/smaps_rollup" 2>/dev/null || true
}

# info ARGUMENT...: leaves report.json, and keeps the last one as before.json.
info() {
    [[ ! -f report.json ]] || mv report.json before.json
    RSS_BEFORE=$(resident_size)
    corestack info --format json "$@" >report.json
}

# The process runs on, so its size at the report's instant lies between two looks.
adds_up() {
    holds '([.memory[].resident] | add) == .resident and .warnings == []'
    holds '.resident + .rss_repeats | . > ($rss | min) * 0.97 and . < ($rss | max) * 1.03' \
        --argjson rss "[$RSS_BEFORE, $(resident_size)]"
}

# Small chunks take the place of larger ones that were freed, so their kind must stay as it was.
shows_growth() {
    local kind=$1 expected=$GROWN
    [[ $1 != small-free ]] || kind=malloc-free expected=0
    holds "$KIND"' kind($kind) - ($before[0] | kind($kind)) - $expected | fabs < $grown * 0.05' \
        --slurpfile before before.json --arg kind "$kind" --argjson grown "$GROWN" \
        --argjson expected "$expected" ||
        fail "$1 grew by $GROWN: $(jq -c '[.memory[] | .kind, .resident]' before.json report.json)"
}

agrees_with_jcmd() {
    printf '%s\n' 'VM.flags -all' VM.system_properties 'VM.native_memory detail' >commands
    "$JDK/bin/jcmd" -J-XX:TieredStopAtLevel=1 "$PID" -f commands >jcmd.txt
    info --values -p "$PID"
    "$ROOT/tests/lib/info_oracle.py" report.json jcmd.txt "$PID"
}

# accounts_for_growth JDK COLLECTOR
accounts_for_growth() {
    local step
    start_footprint "$1" "-XX:+Use$2GC" -XX:NativeMemoryTracking=detail "${STEPS[@]}"
    info -p "$PID"
    adds_up
    holds "$KIND"' kind("other") < .resident * 0.05'
    for step in "${STEPS[@]}"; do
        grow "$step"
        info -p "$PID"
        shows_growth "$step"
    done
    adds_up
    agrees_with_jcmd
    stop_started
    rm "${STEPS[@]}"
}

@test "growth shows in its kind, and ranges, flags and properties are those of jcmd" {
    accounts_for_growth 21 G1
}

@test "the same on every JDK and collector" {
    [[ ${LONG:-} ]] || skip "set LONG=1 to run it"
    local each
    for each in {11,17,21,25}:Z {8,25}:Serial 8:ConcMarkSweep {8,11,17,21,25,newest}:{G1,Parallel}; do
        echo "$each"
        accounts_for_growth "${each%:*}" "${each#*:}"
    done
}

@test "a core tells what the process did, and its secrets only on request" {
    start_footprint 17 -XX:+UseZGC "-Dpassword=$SECRET<b>"$'\e' "-XX:ErrorFile=$SECRET" \
        malloc-free descriptors "$SECRET"
    grow malloc-free
    grow descriptors
    info -p "$PID"
    capture
    info core
    adds_up
    holds '.residency_recorded and .rss_repeats > 0 and .direct_buffers.count != null'
    holds '[.memory, $before[0].memory | sort_by(.kind) | map(select(.kind != "files").resident)] |
        transpose | all(.[0] - .[1] | fabs < 2e6)' --slurpfile before before.json
    holds '[.findings[].kind] == ["malloc-free", "close-wait"]'
    holds '.kernel | [.tcp_listening, .tcp_established, .tcp_close_wait, .udp_sockets,
        .deleted_files] == [1, 6, 120, 1, 1]'
    holds ".kernel | .descriptors == $(find "/proc/$PID/fd" -mindepth 1 | wc -l) and
        .descriptor_limit == $(ulimit -Hn)"
    holds 'first(.flags[] | select(.name == "ErrorFile")) | [.value, .origin] == [null, "command line"]'
    "$ROOT/tests/lib/schema.py" info <report.json

    # libarchive would double the time that the program takes to start.
    LD_DEBUG=files run -0 corestack info core
    refute_output --partial libarchive
    run -0 corestack info core
    assert_line --regexp '^FREED MEMORY: [0-9.]+ MiB '
    assert_line --regexp '^  UseZGC = true +command line$'
    local format
    for format in text json html; do
        run -0 corestack info --full --format $format core
        refute_output --partial "$SECRET"
        run -0 corestack info --values --format $format core
        assert_output --partial "$SECRET"
        refute_output --partial $'\e'
    done
    refute_output --partial "$SECRET<b>"
    run grep -c "$SECRET" core.meta
    assert_output 0
    info --values core
    holds ".arguments[-1] == \"-XX:ErrorFile=$SECRET\" and (.command | endswith(\" $SECRET\"))"
    "$ROOT/tests/lib/schema.py" info <report.json

    corestack --pack pack.tar.gz core >/dev/null 2>&1
    run grep -c footprint < <(tar xzOf pack.tar.gz --wildcards '*.meta' | tar t)
    assert_output 0
    assert_refused "needs a full core" info pack.tar.gz
}

@test "a core without residency says what its figures mean, and generations are jcmd's" {
    LAUNCH=(env MALLOC_ARENA_MAX=1)
    start_footprint 25 -XX:+UseSerialGC direct-buffers malloc-free
    grow direct-buffers
    grow malloc-free
    capture
    info core
    rm core.meta
    info core
    holds "$KIND"' (.residency_recorded | not) and kind("files") == null and .kernel.rss == null'
    holds "$KIND"' . as $now | all("direct-buffers", "malloc-free"; . as $name |
        ($now | kind($name)) / ($before[0] | kind($name)) - 1 | fabs < 0.05)' \
        --slurpfile before before.json
    holds "$KIND"' kind("other") < .resident * 0.05'
    run -0 corestack info core
    assert_output --partial "This core does not say what was resident"

    run -0 "$JDK/bin/jcmd" -J-XX:TieredStopAtLevel=1 "$PID" GC.heap_info
    assert_output --regexp "$(jq -r '.spaces[] | select(.name == "old") |
        "Tenured +total \(.committed / 1024)K, used \(.used / 1024 | floor)K"' report.json)"
    assert_output --regexp "$(jq -r '.spaces[0] | "eden space \(.committed / 1024)K"' report.json)"
}

@test "blocks of the size of HotSpot's arena chunks are not blamed on libraries" {
    start_footprint 17 -XX:+UseSerialGC arena-chunks
    grow arena-chunks
    info -p "$PID"
    holds '.findings[] | select(.kind == "malloc") | .remedy | test("own scratch memory")'
}

@test "the cgroup's limit stands beside the total, and comes first when it is near" {
    make_cgroup memory
    set_cgroup memory.limit_in_bytes memory.max $((256 << 20))
    LAUNCH=("${JOIN[@]}" "$CGROUP")
    start_footprint 11 -XX:+UseG1GC -XX:-UsePerfData malloc
    grow malloc
    info -p "$PID"
    holds '.kernel.cgroup_limit == 256 * 1048576 and .safepoints.count == null'
    holds '[.findings[].kind] == ["heap-exceeds-limit", "malloc"]'
    holds '.findings[1].text | test("is 200[0-9][0-9] blocks of about 4016 bytes")'
    holds '.findings[1].remedy | test("Inflaters")'
    set_cgroup memory.limit_in_bytes memory.max \
        "$(jq '.kernel | (.cgroup_used - .cgroup_cache) * 1.07 | floor' report.json)"
    info -p "$PID"
    holds '.findings[0].kind == "memory-limit"'
}

@test "another allocator is named, and its memory is not given to any kind" {
    local library=(/usr/lib/*/libjemalloc.so.2)
    [[ -f ${library[0]} ]] || skip "libjemalloc2 is not installed"
    LAUNCH=(env "LD_PRELOAD=${library[0]}")
    start_footprint 8 -XX:+UseParallelGC -XX:NativeMemoryTracking=detail malloc
    grow malloc
    agrees_with_jcmd
    adds_up
    holds "$KIND"' kind("malloc") == null and kind("other") > '"$GROWN"
    holds '.malloc.other_allocator == "jemalloc" and (.findings[0].text | test("jemalloc"))'
}

@test "a process without a JVM has its memory by kind, and -p stops nothing" {
    start bash -c 'echo ready && exec sleep 1000'
    wait_for grep -q '^Name:.sleep' "/proc/$PID/status"
    wait_for grep -q '^State:.S' "/proc/$PID/status"
    local switches
    switches=$(grep ctxt_switches "/proc/$PID/status")
    info -p "$PID"
    assert_equal "$(grep ctxt_switches "/proc/$PID/status")" "$switches"
    holds "$KIND"' .jvm == null and .flags == [] and kind("stacks") > 0 and kind("malloc") > 0'
    "$ROOT/tests/lib/schema.py" info <report.json
}

# It takes direct buffers up to their limit, and a collection then frees them all at once.
@test "Jetty under load is accounted for while its memory changes" {
    [[ ${LONG:-} ]] || skip "set LONG=1 to run it"
    start_jetty
    local i
    for ((i = 0; i < 100; i++)); do
        info --values -p "$PID" || true
        holds "$KIND"' kind("other") < .resident * 0.05 and (kind("malloc") > 0 or .warnings != [])'
    done
}
