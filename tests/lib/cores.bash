# Shared by the tests of how cores, sidecars and modules' files are opened.
# shellcheck disable=SC2154 # common.bash sets the variables.

# relay_library NAME [FLAG...]: puts a build of the library at app/librelay.so.
relay_library() {
    mkdir -p app
    rm -f app/librelay.so
    cp "$(native_build "librelay-$1.so" relay_library.c -shared -fPIC "${@:2}")" app/librelay.so
}

relay_without_id() {
    relay_library "no-id-$1" -Wl,--build-id=none "${@:2}"
}

# start_relay [NAME FLAG...]: runs app/relay on the library that is there.
start_relay() {
    cp "$(native_build "relay${1:-}" relay.c -Lapp -lrelay "${@:2}")" app/relay
    ulimit -Sc "$(ulimit -Hc)"
    LD_LIBRARY_PATH=$PWD/app start "$PWD/app/relay"
}

# kernel_core [FILTER]: ends $PID, and leaves the kernel's core of it as "core".
kernel_core() {
    [[ $(</proc/sys/kernel/core_pattern) == core && $(ulimit -c) == unlimited ]] ||
        skip "the kernel does not write cores to the working folder here"
    [[ -z ${1:-} ]] || echo "$1" >"/proc/$PID/coredump_filter"
    kill -ABRT "$PID"
    wait "$PID" || true
    [[ -f core ]] || mv "core.$PID" core
}

# capture [OPTION...]: leaves snapcore's core of $PID as "core" and "core.meta".
capture() {
    snapcore "$@" "$PID" 2>/dev/null
    mv "core.$PID" core
    mv "core.$PID.meta" core.meta
}

edit_core() {
    "$ROOT/tests/lib/coreedit.py" "$@"
}

# stacks [OPTION...] CORE: each thread on a line.
stacks() {
    corestack --format json "$@" |
        jq -r '.threads[] | [.tid, .end, (.frames[] | "\(.function // .pc):\(.line)")] | join(" ")'
}

# relay_frames [OPTION...] CORE: how each stack ends, and its named frames in the program's own code.
relay_frames() {
    corestack --format json "$@" | jq -r '.threads[] | [.end, (.frames[] |
        select(.module // "" | test("relay[^/]*$")) | .function // empty)] | join(" ")' | sort
}

assert_relay_whole() {
    assert_equal "$(relay_frames "$@")" "complete rest hand_over relay first_leg main _start
complete rest hand_over relay second_leg"
}

# assert_warning TEXT [OPTION...] CORE
assert_warning() {
    run jq -r '.warnings[]' < <(corestack --format json "${@:2}")
    assert_output --partial "$1"
}

assert_no_warning() {
    assert_equal "$(corestack --format json "$@" | jq -r '.warnings[]')" ""
}

# assert_refused TEXT [OPTION...] CORE: one line, and no report.
assert_refused() {
    run -2 --separate-stderr corestack "${@:2}"
    assert_output ""
    assert_equal "${#stderr_lines[@]}" 1
    [[ $stderr == *"$1"* ]] || fail "expected '$1' in: $stderr"
}
