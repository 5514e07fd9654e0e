#!/usr/bin/env bats
# The recipes of doc/capturing.md, and the places that they are for.
# shellcheck disable=SC2016 # Inner shells expand them.
load ../lib/common
load ../lib/snapcore

names_in() {
    find "$1" -mindepth 1 -printf '%f\n' | sort | xargs
}

@test "the cron line leaves nothing behind when the process restarts, or is down" {
    local line
    line=$(sed -n 's|^ *\*/5 \* \* \* \* app ||p' "$ROOT/doc/capturing.md" |
        sed 's|/var/tmp/||; s|/run/|../|; s|\$(date [^)]*)|0935|')
    mkdir stacks
    for _ in first restarted; do
        start_shape plain
        echo "$PID" >app.pid
        sh -c "$line"
    done
    stop_started
    run -1 sh -c "$line"
    assert_equal "$(names_in stacks)" "0935.tar log new"
    assert_equal "$(stat -c %a stacks/0935.tar)" 600
    assert_equal "$(corestack --format json stacks/0935.tar | jq .process.pid)" "$PID"
}

@test "a prefix that is a folder gives no hidden file" {
    start_shape plain
    mkdir out
    snapcore --stacks -o out/ "$PID"
    snapcore --stacks -z -o out/. "$PID"
    assert_equal "$(names_in out)" "core.$PID core.$PID.meta core.$PID.zst"
}

@test "as under gVisor, a kernel may not know O_TMPFILE" {
    start_shape plain
    without tmpfile-flag snapcore --stacks -z "$PID"
    assert_equal "$(echo core* partial*)" "core.$PID.meta core.$PID.zst partial*"
}

# A socket cannot be opened.
without_pagemap() {
    /usr/bin/python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("unopenable")'
    unshare --mount sh -c 'mount --bind unopenable "/proc/$0/pagemap" && "$@"' "$PID" "$@"
}

@test "as under gVisor, without pagemap a full core points to --stacks, which works" {
    need_namespaces
    start_shape plain
    run -1 without_pagemap snapcore "$PID"
    assert_output --partial "use --stacks"
    rm unopenable
    without_pagemap snapcore --stacks "$PID"
    run -0 corestack "core.$PID"
    assert_output --partial main
}
