# Questions to ask of a JSON report, shared by the tests of Java objects and locks.

ORACLE=$ROOT/tests/lib/oracle.py

# holds FILTER [JQ-OPTION...]: the filter is true of report.json, where thread(NAME) is that thread.
holds() {
    # shellcheck disable=SC2016 # These are jq's variables.
    local prelude='def thread($name): first(.threads[] | select(.name == $name));'
    [[ $(jq "${@:2}" "$prelude $1" report.json) == true ]] || fail "not true of the report: $1"
}

# waits_for WAITER KIND OWNER
waits_for() {
    holds "thread(\"$1\").wait | .kind == \"$2\" and .owner.name == \"$3\""
}

# capture: a full core of $PID, as report.json and report.jstack. A stacks-only core must give the
# same Java threads.
capture() {
    local java_threads='[.threads[] | select(.java.id and (.name | test("^announcer|Compiler") | not))
        | [.name, .java, .wait, [.frames[] | select(.kind == "java")]]]'
    snapcore "$PID" && snapcore --stacks -o small "$PID" || return
    corestack --format json "core.$PID" >report.json
    corestack --format jstack "core.$PID" >report.jstack
    corestack --format json "small.$PID" >small.json
    diff <(jq "$java_threads" report.json) <(jq "$java_threads" small.json)
}

# equals_dump [ORACLE-OPTION...]: both reports say what the JVM says.
equals_dump() {
    thread_dump >dump.txt
    "$ORACLE" "$@" report.json dump.txt
    "$ORACLE" "$@" report.jstack dump.txt
}

# sample COUNT: that many reports of the running $PID, as an array in report.json. With
# ANY_INSTANT=1 they do not wait for a full collection to end.
sample() {
    local i
    for ((i = 0; i < $1; i++)); do
        if [[ ${ANY_INSTANT:-} ]]; then
            snapcore --stacks --no-watch --max-wait 0 -o sampled "$PID" 2>/dev/null
            corestack --format json --frames java "sampled.$PID" || (($? == 1))
        else
            corestack --no-watch --format json --frames java -p "$PID" || (($? == 1))
        fi
    done | jq -s . >report.json
    holds "length == $1"
}
