#!/usr/bin/env bats
# Each thread's CPU time, and the peers of the threads that are blocked on sockets.
load ../lib/common
load ../lib/cores

RELEASES=${LONG:+8 11 17 21 25}

# of NAME FILTER: about that thread, in report.json.
of() {
    jq -c --arg name "$1" ".threads[] | select(.name == \$name) | $2" report.json
}

# named KIND: the names of the threads in the findings of that kind.
named() {
    jq -r --arg kind "$1" '[.findings[] | select(.kind == $kind) | .threads[] | .name] | sort | join(" ")' report.json
}

# shows KIND NAMES: in a new report.json of $PID.
shows() {
    corestack -f json -p "$PID" >report.json || true
    [[ $(named "$1") == "$2" ]]
}

port_of() {
    sed -n "s/^$1 //p" "$OUT"
}

SILENT='connector reader timed-connector timed-reader writer'

assert_peers() {
    local mute crowded name
    mute=$1:$(port_of mute) crowded=$1:$(port_of crowded)
    assert_equal "$(named io)" "$SILENT"
    for name in reader timed-reader; do
        assert_equal "$(of $name '.io | [.action, .peer, .idle_ms >= 1000]')" "[\"read\",\"$mute\",true]"
    done
    assert_equal "$(of writer '.io | [.action, .peer]')" "[\"write\",\"$mute\"]"
    assert_equal "$(of timed-connector '.io | [.action, .peer]')" "[\"connect\",\"$crowded\"]"
    assert_equal "$(of subscriber .io.peer)" "\"$1:$(port_of idle)\""
    assert_equal "$(of keep-alive .io.accepted) $(of acceptor .io) $(of selector .io)" 'true null null'
}

@test "silent peers and a spinner are named by every kind of capture, and a pack drops the address" {
    local jdk core
    for jdk in ${RELEASES:-debian}; do
        use_jdk "$jdk"
        rm -f spin
        start_java -Xmx32m Activity silent idle
        wait_for shows io "$SILENT"
        assert_equal "$(named cpu)" ''
        touch spin
        wait_for shows cpu spinner
        snapcore -o full "$PID"
        snapcore --stacks -o small "$PID"
        corestack --pack bug.tar.gz "small.$PID"
        stop_started
        for core in "full.$PID" "small.$PID"; do
            corestack -f json "$core" >report.json || true
            assert_peers 127.83.61.29
            assert_equal "$(of spinner '.cpu_ms > 100 and .cpu_ms <= .age_ms + 20')" true
        done
        run corestack "small.$PID"
        assert_line --partial "2 threads read from 127.83.61.29:$(port_of mute), silent for "
        corestack -f json bug.tar.gz >report.json || true
        assert_peers '*'
        zcat bug.tar.gz | perl -0777 -ne 'exit 1 if /127\.83\.61\.29|\x7f\x53\x3d\x1d/'
        rm "full.$PID"
    done
}

@test "a virtual thread that is parked on a socket has its peer, also in a pack" {
    local jdk
    for jdk in ${LONG:+21} 25; do
        use_jdk "$jdk"
        start_java Activity virtual
        wait_for shows io 'virtual-reader virtual-writer'
        assert_equal "$(of virtual-writer '.io | [.action, .peer]')" "[\"write\",\"127.83.61.29:$(port_of virtual)\"]"
        corestack --pack bug.tar.gz -p "$PID" || true
        corestack bug.tar.gz >report.txt || true
        refute grep -E 'Poller.*"  +waiting' report.txt
        corestack -f json bug.tar.gz >report.json || true
        assert_equal "$(of virtual-reader '.io | [.action, .port]')" "[\"read\",$(port_of virtual)]"
        stop_started
    done
}

@test "the jstack format has the JVM's own cpu= and elapsed=" {
    use_jdk debian
    start_java Activity idle
    local before ours after
    times_of() { sed -En 's/^"DestroyJavaVM" .* os_prio=0 cpu=([0-9.]+)ms elapsed=([0-9.]+)s tid=0x.*/\1 \2/p' | grep .; }
    dumped() { thread_dump | times_of; }
    wait_for dumped
    read -ra before < <(dumped)
    read -ra ours < <(corestack -f jstack -p "$PID" | times_of)
    read -ra after < <(dumped)
    # This thread was "main" before, so it is older than the JVM says.
    run jq -n "${before[0]} - 10 <= ${ours[0]} and ${ours[0]} <= ${after[0]} + 10 and ${before[1]} <= ${ours[1]}"
    assert_output true
}

@test "a server that is as busy as it can be has no such finding" {
    local jdk i
    for jdk in ${RELEASES:-debian}; do
        use_jdk "$jdk"
        start_java Activity load idle
        for ((i = 0; i < ${HEALTHY_CAPTURES:-5}; i++)); do
            corestack -f json -p "$PID" >report.json || true
            assert_equal "$(named cpu | sed 's/^main$//')$(named io)" ''
        done
        stop_started
    done
}

@test "peers and their silence are found in another network namespace" {
    unshare --net ip link set lo up 2>/dev/null || skip "needs root"
    use_jdk debian
    start unshare --net sh -c 'ip link set lo up && exec "$@"' - \
        "$JDK/bin/java" -cp "$(java_classes Activity)" Activity silent idle
    wait_for shows io "$SILENT"
    assert_peers 127.83.61.29
    # The same, without the right to enter that namespace.
    corestack() { setpriv --bounding-set -sys_admin corestack "$@"; }
    wait_for shows io "$SILENT"
    assert_peers 127.83.61.29
}

has_spun() {
    corestack -f json -p "$PID" >report.json || true
    [[ $(of spinner '.cpu_ms > 1100') == true ]]
}

@test "the kernel's core has CPU times" {
    use_jdk debian
    ulimit -Sc "$(ulimit -Hc)"
    touch spin
    start_java -Xmx32m -XX:+UseSerialGC Activity idle
    wait_for has_spun
    local least
    least=$(of spinner .cpu_ms)
    kernel_core
    corestack -f json core >report.json || true
    assert_equal "$(of spinner "[.cpu_ms > $least / 2, .age_ms]") $(of subscriber '.cpu_ms < 500')" '[true,null] true'
    assert_equal "$(jq ".threads[] | select(.tid == $PID) | .cpu_ms" report.json)" null
}

@test "a capture of an earlier release says what it lacks" {
    run corestack "$ROOT/corpus/captures/v1/shop.tar.gz"
    assert_line --regexp '^Checked .*could not check .*CPU use, sockets'
    run corestack --explain "$ROOT/corpus/captures/v1/shop.tar.gz"
    assert_output --partial 'no CPU times, ages or peers of sockets'
    corestack -f json "$ROOT/corpus/captures/v1/shop.tar.gz" >report.json
    assert_equal "$(of main '[.cpu_ms, .age_ms]')" '[null,null]'
}
