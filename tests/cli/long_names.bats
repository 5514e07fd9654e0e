#!/usr/bin/env bats
# A small JVM cannot make the decoder keep gigabytes.
load ../lib/common
load ../lib/objects

start_long() {
    use_jdk debian
    "$ROOT/tests/lib/long_names.py" "$1"
    start "$JDK/bin/java" -Xint -Xmx256m -Xss16m -cp . Long
}

@test "long names of methods and files are cut between characters" {
    start_long 3
    corestack --format json -p "$PID" >report.json
    holds '[thread("main").frames[] | select(.file // "" | startswith("sss")) | [.function, .file]][0] ==
        ["Long." + "線" * 1365 + "…", "s" * 4095 + "…"]'
}

@test "past the limit on reading a JVM, snapcore still captures and the report says so" {
    [[ -n ${LONG:-} ]] || skip "it takes 300 MiB; set LONG=1"
    start_long 20000
    snapcore --stacks "$PID"
    run -1 corestack --depth 1 "core.$PID"
    assert_output --partial "the limit on reading the JVM was reached"
}
