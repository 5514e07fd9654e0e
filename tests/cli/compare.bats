#!/usr/bin/env bats
# corestack compare, and snapcore's series of captures.
load ../lib/common

RELEASES=${LONG:+8 11 17 21 25}
V1=$ROOT/corpus/captures/v1

# verdicts NAME...: of those threads, in report.json.
verdicts() {
    jq -r '[$ARGS.positional[] as $name | .threads[] | select(.name == $name) | .verdict] | join(" ")' \
        report.json --args "$@"
}

# holds FILTER: of the threads in a new report of $PID, by name.
holds() {
    { corestack -f json -p "$PID" || true; } >now.json
    jq -e ".threads | map({key: .name, value: .}) | from_entries | $1" now.json >/dev/null
}

cpu_of() {
    jq --arg name "$1" '.threads[] | select(.name == $name) | .cpu_ms' "$2"
}

assert_verdicts() {
    assert_equal "$(verdicts spinner ticker holder blocked jammed-1 reader timed-reader writer)" \
        'spinning moving stuck stuck stuck stuck stuck stuck'
    assert_equal "$(verdicts consumer spare-1 acceptor selector keep-alive Finalizer)" \
        'idle idle idle idle idle idle'
    assert_equal "$(verdicts leaver newcomer)" 'ended started'
    assert_equal "$(jq -c '[.queues[] | select(.grows) | .pool]' report.json)" '["jammed-"]'
    assert_equal "$(jq '[.threads[] | select(.verdict == "stuck")] | length' report.json)" 8
}

@test "a full core, a small one and a pack, in any order, give each thread its verdict" {
    local jdk spun
    for jdk in ${RELEASES:-debian}; do
        use_jdk "$jdk"
        rm -f change
        touch spin
        start_java -Xmx32m Activity progress silent idle
        wait_for holds '.spinner.cpu_ms > 100 and .writer.io.idle_ms > 1000 and .["jammed-1"].java.state == "WAITING"'
        snapcore -o full "$PID"
        touch change
        spun=$(cpu_of spinner now.json)
        wait_for holds ".newcomer and (.leaver | not) and .spinner.cpu_ms > $spun + 1000"
        corestack --pack last.tar.gz -p "$PID" || true
        stop_started
        corestack compare -f json last.tar.gz "full.$PID" >report.json || true
        assert_verdicts
        "$ROOT/tests/lib/schema.py" compare <report.json
        assert_equal "$(jq -c .captures report.json)" "[\"full.$PID\",\"last.tar.gz\"]"
        corestack -f json "full.$PID" >first.json || true
        corestack -f json last.tar.gz >last.json || true
        spun=$(($(cpu_of spinner last.json) - $(cpu_of spinner first.json) - $(cpu_of spinner report.json)))
        assert [ "$spun" -ge 0 -a "$spun" -le 1 ]

        run corestack compare "full.$PID"* last.tar.gz
        assert_line --regexp '^Found +1 thread spinning, 8 threads stuck, 1 growing queue$'
        assert_output --partial 'at Activity.spin'
        run corestack compare -f html "full.$PID" last.tar.gz
        assert_output --regexp '<h2>.*Threads that are stuck.*holder'
        rm "full.$PID"*
    done
}

@test "snapcore numbers a series or streams it, and a profile counts every capture" {
    use_jdk debian
    start_java Activity progress
    wait_for holds '.blocked.java.state == "BLOCKED"'
    snapcore --stacks -z --count 2 --interval 0.05 "$PID"
    assert_equal "$(echo core.*)" "core.$PID.1.meta core.$PID.1.zst core.$PID.2.meta core.$PID.2.zst"
    snapcore --stacks --stdout --interval 0.05 "$PID" >stream
    assert_equal "$(tar tf stream | xargs)" "$(echo "core.$PID."{1,2,3}{.meta,})"
    corestack compare -f json - <stream >report.json || true
    assert_equal "$(verdicts blocked) $(jq -c '[(.captures | length), .warnings]' report.json)" 'stuck [3,[]]'
    run corestack compare -f folded --frames java -t blocked stream core.*
    assert_output --regexp '^java.lang.Thread.run;[^ ]*Activity.lambda[^ ]* 5$'
    corestack compare -f json --count 2 --interval 0.05 -p "$PID" >report.json || true
    assert_equal "$(verdicts blocked consumer)" 'stuck idle'

    corestack --pack same.tar.gz "core.$PID.1.zst" || true
    run -2 corestack compare same.tar.gz "core.$PID.1.zst"
    assert_output --partial 'the same instant'
    run -2 corestack compare "core.$PID.1.zst"
    assert_output --partial 'only one capture'
    run -2 corestack compare stream "$V1/shop.tar.gz"
    assert_output --partial 'another process'
    run -64 corestack compare --count 2 stream
    run -2 snapcore --interval soon "$PID"
}

@test "two runs with the same pid are refused" {
    unshare --pid --fork --mount-proc true 2>/dev/null || skip "needs root"
    local run
    for run in a b; do
        # shellcheck disable=SC2016 # The inner shell expands it.
        unshare --pid --fork --mount-proc sh -c 'mkfifo "$1.go"
            sh -c "echo >$1.go; read -r _ <$1.go" & read -r _ <"$1.go"; snapcore --stacks -o "$1" $!' - $run
    done
    run -2 corestack compare a.3 b.3
    assert_output --partial 'have the same pid'
}

@test "a server that is as busy as it can be has nothing stuck or spinning" {
    use_jdk debian
    start_java Activity load idle
    wait_for holds '.DestroyJavaVM and .["worker-0"].cpu_ms > 10 and .["worker-1"].cpu_ms > 10'
    run corestack compare --interval 0.5 -p "$PID"
    assert_line --regexp '^Found +no thread that is stuck or spinning$'
}

@test "captures of an earlier release are compared, and say what they lack" {
    run corestack compare "$V1/shop.tar.gz" "$V1/shop.core.zst"
    assert_output --partial 'has no CPU times'
    corestack compare -f json "$V1/shop.tar.gz" "$V1/shop.core.zst" >report.json
    assert_equal "$(verdicts orders supplies) $(cpu_of orders report.json)" 'stuck stuck null'
}
