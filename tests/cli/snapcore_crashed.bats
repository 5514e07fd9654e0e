#!/usr/bin/env bats
# snapcore as the handler in core_pattern. Here a stopped process stands for one that the kernel
# holds, and its real notes for the kernel's. tests/emulated/settings.bats has the kernel itself.
# shellcheck disable=SC2016 # These are the variables of jq and sh.
load ../lib/common
load ../lib/objects
load ../lib/snapcore

ABRT=6

# hold [TID]: stops $PID, and leaves in ./kernel a core in which that thread took SIGABRT.
hold() {
    kill -STOP "$PID"
    wait_for in_state T
    snapcore -o held "$PID" 2>/dev/null
    mv "held.$PID" kernel
    rm "held.$PID.meta"
    "$ROOT/tests/lib/as_crashed.py" kernel "${1:-$PID}" $ABRT
}

# handle ARGUMENT...: with the core in a pipe, as the kernel gives it.
handle() {
    snapcore --crashed "$@" < <(cat kernel 3>&-)
}

assert_crashed() {
    corestack --format json "$1" >report.json
    holds ".crash.signal == \"SIGABRT\" and .crash.tid == ${2:-$PID} and .warnings == []"
}

@test "any process is captured, in each form, with its signal" {
    start_shape plain 8
    hold
    run -0 handle "$PID"
    assert_line --index 0 "snapcore: process $PID (shapes) crashed"
    assert_line --index 1 --partial "wrote core.$PID"
    assert_crashed "core.$PID"
    assert_equal "$(stat -c '%a %u' "core.$PID" "core.$PID.meta" | uniq)" "600 $EUID"
    run -0 gdb -q -batch -nx -c "core.$PID"
    assert_output --partial "terminated with signal SIGABRT"
    handle -z -o packed "$PID"
    assert_crashed "packed.$PID.zst"
    handle --stacks -o small "$PID"
    assert_crashed "small.$PID"
    corestack --pack pack.tar.gz "small.$PID" >/dev/null
    assert_crashed pack.tar.gz
    assert in_state T
}

# Its JDK is at a path that only it has.
start_container() {
    local classes
    classes=$(java_classes Stall)
    mkdir jdk
    start unshare --mount-proc --pid --fork --kill-child sh -c \
        'mount --rbind "$0" jdk && LD_LIBRARY_PATH=$0/.. exec jdk/bin/java -Xmx64m -cp "$1" Stall 3 1' \
        "$JDK" "$classes"
    PID=$(pgrep -P "$PID")
}

@test "a JVM in its own namespaces gives the whole report from small files, where its JDK is not" {
    need_namespaces
    use_jdk 17
    local tid stacks='[.threads[] | [.tid, .name, .end, [.frames[].function]]]'
    start_container
    tid=$(awk '/^NSpid/ { print $NF }' "$(grep -l '^Name:.worker-1$' "/proc/$PID"/task/*/status)")
    hold "$tid"
    handle --stacks -o small "$PID"
    handle "$PID"
    stop_started
    (($(cat small.* | wc -c) < 10 * 1024 * 1024))
    assert_crashed "core.$PID" "$tid"
    mv report.json full.json
    assert_crashed "small.$PID" "$tid"
    holds 'all(.threads[]; .end == "complete") and any(.modules[]; .path | test("/jdk/lib/server"))'
    holds 'any(thread("worker-1").frames[]; .function == "Stall.rest")'
    diff <(jq "$stacks" full.json) <(jq "$stacks" report.json)
}

@test "the core of another process is refused, and so is anything but a core" {
    start_shape plain
    hold
    start_shape plain
    run -1 handle "$PID"
    assert_output --partial "is not that of process $PID"
    run -1 snapcore --crashed "$PID" <<<"no core"
    assert_output --partial "does not begin with the headers and notes"
    run -1 snapcore --crashed "$PID" < <(head -c 3000 kernel)
    assert_output --partial "does not begin with the headers and notes"
    assert_no_files
}

@test "a process that is younger than the handler has only taken over the pid" {
    # The shell becomes the handler, and keeps its own time of birth.
    run -1 bash -c 'sleep 0.05; sleep 60 >/dev/null 2>&1 3>&- & echo $! >younger; sleep 0.05
        exec snapcore --crashed $! </dev/null'
    track "$(<younger)"
    assert_output --partial "is not the one that crashed"
}

# with_pidfd PID COMMAND...: on descriptor 3, as %F gives it.
with_pidfd() {
    /usr/bin/python3 -c 'import os, sys
os.dup2(os.dup(os.pidfd_open(int(sys.argv[1]))), 3)
os.execvp(sys.argv[2], sys.argv[2:])' "$@"
}

@test "a pidfd must be that of the process, and an old kernel may give none" {
    start_shape plain
    hold
    run -1 with_pidfd $$ snapcore --crashed --pidfd=3 "$PID" <kernel
    assert_output --partial "is not the one that crashed"
    assert_no_files
    with_pidfd "$PID" snapcore --crashed --pidfd=3 "$PID" -- /bin/grep -q "Pid:.$PID" \
        /proc/self/fdinfo/3 <kernel
    handle --pidfd= "$PID"
}

@test "the next handler gets the whole core, whatever becomes of ours" {
    start_shape plain 8
    hold
    handle "$PID" -- /usr/bin/cmp - kernel
    assert_crashed "core.$PID"
    run -1 handle -o missing/core "$PID" -- /bin/sh -c 'cat >passed'
    cmp passed kernel
    run -1 handle --core-limit=0 -o none "$PID" -- /bin/sh -c 'cat >passed'
    assert_output --partial "ulimit -c"
    cmp passed kernel
    run -1 handle "$PID" -- /bin/sh -c 'exit 3'
    assert_output --partial "failed with status 3"
    run -1 handle "$PID" -- /missing
    assert_output --partial "cannot pass the core on to /missing"
}

@test "past the limit on disk only the stacks are kept, and then nothing" {
    start_shape plain 16
    hold
    run -0 handle --core-limit=8000000 "$PID"
    assert_output --regexp "only the stacks were kept.*ulimit -c"
    run -0 handle --max-disk 8 "$PID"
    assert_output --regexp "only the stacks were kept.*--max-disk"
    assert_crashed "core.$PID"
    head -c 8M /dev/urandom >core.1
    rm "core.$PID"*
    run -1 handle --max-disk 8 "$PID"
    assert_output --partial "reached the limit on disk"
    assert_equal "$(echo core*)" core.1
}

@test "a process may map more files than the handler can open" {
    start /usr/bin/python3 -c 'import mmap, signal
def mapped(name):
    with open(name, "w+b") as file:
        file.truncate(1)
        return mmap.mmap(file.fileno(), 1)
kept = [mapped(f"segment{i}") for i in range(300)]
print("ready", flush=True)
signal.pause()'
    hold
    local launcher=(prlimit --nofile=128)
    ((EUID != 0)) || launcher+=(setpriv --bounding-set -sys_resource)
    "${launcher[@]}" snapcore --crashed --stacks "$PID" <kernel
    assert_crashed "core.$PID"
    holds 'all(.threads[]; .end == "complete")'
}

reader_is_nobody() {
    READER=$(pgrep -P "$TOOL") && grep -qx 'NoNewPrivs:.1' "/proc/$READER/status"
}

@test "the core is read without privileges, and the deadline holds" {
    need_root
    start_shape plain
    mkfifo silent
    exec 4<>silent
    snapcore --crashed "$PID" <silent 3>&- &
    TOOL=$!
    track "$TOOL"
    wait_for reader_is_nobody
    run -0 cat "/proc/$READER/status"
    assert_line $'Uid:\t65534\t65534\t65534\t65534'
    assert_line $'CapPrm:\t0000000000000000'
    run -1 snapcore --crashed --max-pause 200 "$PID" <silent
    assert_output --partial "deadline"
    assert_no_files
}

@test "options that make no sense for a handler are refused" {
    run -2 snapcore --crashed 1 2
    run -2 snapcore --crashed --stdout 1
    run -2 snapcore --max-disk 1 1
}
