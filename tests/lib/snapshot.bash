# For the tests that compare small cores, packs and live reports with a full core.

# findings ARGUMENT...: what corestack says about threads and locks, in a form for diff. A report
# with something missing counts too.
findings() {
    { corestack --format json "$@" || (($? == 1)); } |
        jq -S 'del(.jvm.uptime_ms, .jvm.safepoint_ms) |
            {jvm, crash, deadlocks, threads: (.threads | map(del(.kernel, .host_tid, .cpu_ms, .age_ms, .io.idle_ms)))}'
}

# same_findings FILE ARGUMENT...: fails unless they are those in FILE.
same_findings() {
    findings "${@:2}" >found.json
    [[ $(jq '.threads | length' found.json) -gt 0 ]] || fail "no threads in ${*:2}" || return
    diff -U12 "$1" found.json >found.diff || fail "${*:2} differs: $(head -60 found.diff)"
}

is_stopped() {
    ! grep -L '^State:.T' /proc/"$1"/task/*/status | grep -q .
}

# every_way_agrees: stops $PID where it happens to be, and reads that one instant in every way.
every_way_agrees() {
    kill -STOP "$PID"
    wait_for is_stopped "$PID"
    snapcore -o full "$PID"
    snapcore --stacks -o small "$PID"
    findings "full.$PID" >full.json
    same_findings full.json "small.$PID"
    same_findings full.json -p "$PID"
    corestack --pack bug.tar.gz "full.$PID" >/dev/null || (($? == 1))
    same_findings full.json bug.tar.gz
    kill -CONT "$PID"
}

# planted FILE...: the secrets that they hold.
planted() {
    /usr/bin/python3 "$ROOT/tests/lib/planted.py" "$@"
}

# functions_of THREAD <JSON: its functions on one line, innermost first, and how the stack ends.
functions_of() {
    jq -r --arg name "$1" \
        '.threads[] | select(.name == $name) | [.frames[].function // "?", .end] | join(" ")'
}
