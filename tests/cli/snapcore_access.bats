#!/usr/bin/env bats
# Containers, other users, and why tracing is refused.
# shellcheck disable=SC2016 # Inner shells expand them.

load ../lib/common
load ../lib/snapcore

NOBODY=(setpriv --reuid 65534 --regid 65534 --clear-groups)

teardown() {
    common_teardown
    [[ -z ${PUBLIC:-} ]] || rm -r "$PUBLIC"
}

# Works in a folder that any user can reach, with copies of the programs.
go_public() {
    need_root
    PUBLIC=$(mktemp -d)
    chmod 777 "$PUBLIC"
    cp "$BUILD/snapcore" "$(native_build shapes shapes.c)" "$PUBLIC"
    cd "$PUBLIC" || return
}

# A JVM as pid 1 of new user, pid and mount namespaces, whose JDK is at a path that only it has.
start_container() {
    need_namespaces
    use_jdk debian
    mkdir jdk
    start unshare --user --map-root-user --pid --mount-proc --fork --kill-child bash -c \
        'mount --bind "$0" jdk && exec jdk/bin/java "$@"' "$JDK" -Xmx64m -Xint \
        -XX:+UseSerialGC -XX:-UsePerfData -cp "$(java_classes Stall)" Stall 2 0
    PID=$(pgrep -P "$PID")
}

assert_whole_report() {
    run -0 corestack --format json "$1"
    assert_equal "$(jq .process.pid <<<"$output")" 1
    assert_output --partial '"Stall.rest"'
    assert_output --partial '"JavaMain"'
}

@test "a container's JVM from the host, with the thread ids that it sees itself" {
    start_container
    snapcore "$PID"
    assert_equal "$(ask tids)" "$(awk '/^NSpid/ { print $NF }' "/proc/$PID"/task/*/status | sort -n)"
    assert_whole_report "core.$PID"
}

@test "as pid 1, from a sibling container that has other files" {
    start_container
    nsenter --target "$PID" --pid unshare --mount-proc snapcore 1
    assert_whole_report core.1
}

@test "from inside, with no writable disk" {
    start_container
    nsenter --target "$PID" --pid --mount --user unshare --mount bash -c \
        'mount -o remount,bind,ro / && exec "$0" --stacks --stdout 1' "$BUILD/snapcore" >dump
    assert_whole_report dump
}

@test "a /proc of another pid namespace is refused" {
    need_namespaces
    run -1 unshare --pid --fork snapcore 2
    assert_output --partial "belongs to another pid namespace"
}

@test "the same user, without root" {
    go_public
    start "${NOBODY[@]}" ./shapes shared
    run -0 "${NOBODY[@]}" ./snapcore "$PID"
    assert_marked third view
    assert_line --regexp "warning: 256.0 MiB of memory is missing.*only root can open"
    start "${NOBODY[@]}" ./shapes plain
    run -0 "${NOBODY[@]}" ./snapcore "$PID"
    refute_output --partial warning
    run -0 corestack "core.$PID"
}

@test "refused: another user" {
    go_public
    start ./shapes plain
    run -1 "${NOBODY[@]}" ./snapcore "$PID"
    assert_output "snapcore: no permission: process $PID belongs to another user (uid 0, gid 0); run as that user, or as root with sudo"
    assert_no_files
}

@test "refused: root without the capability" {
    go_public
    start "${NOBODY[@]}" ./shapes plain
    run -1 setpriv --bounding-set -sys_ptrace snapcore "$PID"
    assert_output --partial CAP_SYS_PTRACE
}

@test "refused: a process that is not dumpable" {
    go_public
    start "${NOBODY[@]}" ./shapes undumpable
    run -1 "${NOBODY[@]}" ./snapcore "$PID"
    assert_output --partial "not dumpable"
}

@test "refused: another tracer" {
    start_shape plain
    start_stalled 0 -o first "$PID"
    run -1 snapcore "$PID"
    assert_output --partial "already traced by pid $TOOL (snapcore)"
    assert_no_files
    kill "$TOOL"
}

@test "refused: a seccomp filter" {
    start_shape plain
    ((0$(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) == 0)) || need_root
    run -1 without ptrace snapcore "$PID"
    assert_output --partial seccomp
    assert_no_files
}

@test "refused: a process that hidepid hides" {
    go_public
    need_namespaces
    run -1 unshare --mount --pid --fork --kill-child sh -c 'mount -t proc -o hidepid=2 proc /proc
        "$@" ./snapcore 1; exit $?' - "${NOBODY[@]}"
    assert_output --partial hidepid
}
