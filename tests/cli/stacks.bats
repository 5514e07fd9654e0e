#!/usr/bin/env bats
# snapcore --stacks, corestack -p and corestack --pack, on JVMs.
load ../lib/common
load ../lib/snapshot

# How many instants of each busy program are compared. SAMPLES=200 is the long form.
SAMPLES=${SAMPLES:-3}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    use_jdk 17
    start_java -Xbatch Resting 200
    export JDK RESTING=$PID
    snapcore --stacks -o small "$PID"
    export SMALL=$PWD/small.$PID
}

teardown_file() {
    stop_started
}

busy_samples_agree() {
    for _ in $(seq "$SAMPLES"); do
        every_way_agrees
    done
}

@test "200 resting threads: a stacks-only core, -p and a pack equal the full core" {
    PID=$RESTING every_way_agrees
    assert [ "$(stat -c %s bug.tar.gz)" -le $((3 << 20)) ]
}

@test "a stacks-only core and its sidecar take under 10 MiB for 200 threads" {
    assert [ "$(cat "$SMALL" "$SMALL.meta" | wc -c)" -lt $((10 << 20)) ]
}

@test "-p equals the JVM's own dump" {
    corestack --format json -p "$RESTING" >report.json
    PID=$RESTING thread_dump >dump.txt
    "$ROOT/tests/lib/oracle.py" report.json dump.txt
}

@test "a stacks-only core that has lost its sidecar still has its Java frames" {
    cp "$SMALL" alone
    findings --frames java "$SMALL" | jq '[.threads[] | select(.java)]' >expected.json
    findings --frames java alone | jq '[.threads[] | select(.java)]' | cmp expected.json -
    grep -q Resting.recurse expected.json
}

@test "gdb and eu-stack unwind a stacks-only core" {
    run gdb -nx -batch -ex 'thread apply 1-20 bt' "$JDK/bin/java" "$SMALL"
    assert_output --regexp 'in JLI_Launch .*libjli.so'
    assert_output --partial VMThread::run
    run eu-stack -n 8 --core "$SMALL" -e "$JDK/bin/java"
    assert_output --partial VMThread::run
    assert_output --partial JLI_Launch
}

@test "a pack holds the report, and opens to it again with no JDK" {
    run -0 corestack --pack bug.tar.gz "$SMALL"
    assert_output --regexp "report.txt.*core.$RESTING.*core.$RESTING.meta"
    run tar tzf bug.tar.gz
    assert_output "report.txt"$'\n'"core.$RESTING"$'\n'"core.$RESTING.meta"
    unshare -rm true || skip "no user namespaces"
    # shellcheck disable=SC2016 # The inner shell expands it.
    unshare -rm sh -c 'mount -t tmpfs none "$0" && corestack bug.tar.gz' "$JDK" >again.txt
    tar xzf bug.tar.gz report.txt
    diff report.txt again.txt
    grep -q 'Resting.recurse' again.txt
}

@test "a pause too short for everything is recorded, and no frame is wrong" {
    findings "$SMALL" >whole.json
    run snapcore --stacks --max-pause 1 "$RESTING"
    assert_output --regexp 'max-pause|did not stop'
    run -1 --separate-stderr corestack --format json "core.$RESTING"
    assert [ "$(jq '.warnings | length' <<<"$output")" -gt 0 ]
    # shellcheck disable=SC2016 # It is for jq.
    local calls='[.threads[] | .tid as $tid | .frames[] | select(.kind == "java") |
        [$tid, .function, .line]] | unique'
    assert_equal "$(jq -c --slurpfile whole whole.json "($calls) - (\$whole[0] | $calls)" \
        <<<"$output")" "[]"
}

@test "reading a JVM makes none of its memory resident" {
    start_java -XX:+UseZGC Secrets
    kill -STOP "$PID"
    wait_for is_stopped "$PID"
    grep ^Rss: "/proc/$PID/smaps" >before
    snapcore --stacks "$PID"
    findings -p "$PID" | grep -q teller-owner
    grep ^Rss: "/proc/$PID/smaps" | diff before -
}

@test "JDK 8: resting threads agree" {
    use_jdk 8
    start_java -Xbatch Resting
    every_way_agrees
}

@test "JDK 25 with ZGC: virtual threads agree" {
    use_jdk 25
    start_java -XX:+UseZGC Virtuals 100
    every_way_agrees
    assert [ "$(jq '[.threads[] | select(.java.virtual)] | length' full.json)" -gt 100 ]
}

@test "JDK 11: busy threads agree" {
    use_jdk 11
    start_java Contending
    busy_samples_agree
}

@test "JDK 21: busy platform and virtual threads agree" {
    use_jdk 21
    start_java Contending
    busy_samples_agree
}

@test "nothing is missing from snapshots of a JVM that keeps collecting" {
    use_jdk 17
    start_java Collecting young
    for _ in $(seq $((3 * SAMPLES))); do
        run -0 snapcore --stacks "$PID"
        refute_output --partial copied
        findings "core.$PID" | grep -q '"Collecting.main"'
    done
}

@test "no heap contents, environment, arguments or properties leave the process" {
    for jdk in 8 17 25; do
        use_jdk $jdk
        PASSWORD=EnVvEnVvEnVvEnVv JAVA_TOOL_OPTIONS=-Dtoken=EnVvEnVvEnVvEnVv \
            start_java -Dkey=PrOpPrOpPrOpPrOp Secrets ArGgArGgArGgArGg
        snapcore -o full "$PID"
        assert_equal "$(planted "full.$PID")" "HeAp EnVv ArGg PrOp"
        snapcore --stacks -o small "$PID"
        corestack --pack full.tar.gz "full.$PID"
        corestack --pack live.tar.gz -p "$PID"
        for option in --explain --full --format={json,jstack,folded,html}; do
            corestack "$option" "full.$PID"
        done >reports
        grep -q 'teller-parked Ω' reports
        for file in "full.$PID.meta" small."$PID"* full.tar.gz live.tar.gz reports; do
            assert_equal "$file: $(planted "$file")" "$file: "
        done
    done
}

# start_embedded: Java code that spins on the first thread, whose stack ends in the environment.
start_embedded() {
    start env -i SPIN=true "PASSWORD=$(printf 'EnVv%.0s' {1..2000})" \
        "$(native_build embedded_jvm embedded_jvm.c -ldl)" \
        "$(find "$JDK" -name libjvm.so -path '*server*' | head -1)" \
        "-Djava.class.path=$(java_classes Borders)" \
        "$(native_build libborders.so borders_jni.c -shared -fPIC -fomit-frame-pointer)"
}

assert_small_files_keep_secrets() {
    local file
    snapcore -o full "$PID"
    snapcore --stacks -o small "$PID"
    corestack --pack full.tar.gz "full.$PID"
    corestack --pack live.tar.gz -p "$PID"
    for file in "full.$PID.meta" small."$PID"* full.tar.gz live.tar.gz; do
        assert_equal "$file: $(planted "$file")" "$file: "
        [[ $file == *.meta ]] || corestack "$file" | grep -q Borders.spin
    done
    rm -- full.* small.* live.tar.gz
}

@test "a search of the first thread's stack stops below the environment" {
    for jdk in 8 17 25; do
        use_jdk $jdk
        start_embedded
        assert_small_files_keep_secrets
        stop_started
    done
}

@test "a search of a signal handler's own stack stops at its end" {
    for jdk in 8 17 25; do
        use_jdk $jdk
        start_embedded
        kill -USR1 "$PID"
        wait_for grep -q handling "$OUT"
        assert_small_files_keep_secrets
        stop_started
    done
}
