# Shared by the tests of snapcore.
# shellcheck disable=SC2034,SC2154 # common.bash and the tests set and read these variables.

start_shape() {
    start "$(native_build shapes shapes.c)" "$@"
}

start_scribbler() {
    start "$(native_build scribbler scribbler.c)" "$@"
}

without() {
    "$(native_build without without.c)" "$@"
}

# place NAME: the address that the program printed.
place() {
    awk -v name="$1" '$1 == name { print $2 }' "$OUT"
}

# ask QUESTION [ARGUMENT...]: about core.$PID; see corecheck.py.
ask() {
    /usr/bin/python3 "$ROOT/tests/lib/corecheck.py" "core.$PID" "$@"
}

assert_marked() {
    assert_equal "$(ask text "$(place "$1")")" "${2-$1}"
}

assert_one_instant() {
    local layout
    read -ra layout <"$OUT"
    assert_equal "$(ask instant "${layout[@]:1}")" "one instant"
}

# assert_no_files [FOLDER]: the capture left nothing behind.
assert_no_files() {
    assert_equal "$(find "${1:-.}" -name 'core*' -o -name 'partial*')" ""
}

disk_mib() {
    du -m "$1" | cut -f 1
}

# status_of FIELD: its value in /proc/$PID/status.
status_of() {
    awk -v field="$1:" '$1 == field { print $2 }' "/proc/$PID/status"
}

in_state() {
    [[ $(status_of State) == "$1" ]]
}

thread_ids() {
    find "/proc/$PID/task" -mindepth 1 -maxdepth 1 -printf '%f\n' | sort -n
}

is_released() {
    ! grep -qs '^State:.[tT]\|^TracerPid:.[1-9]' "/proc/$PID"/task/*/status
}

has_answered() {
    (($(grep -c '^answer' "$OUT") > $1))
}

# assert_answers: the program from shapes.c runs.
assert_answers() {
    local before
    before=$(grep -c '^answer' "$OUT" || true)
    wait_for is_released
    kill -USR1 "$PID"
    wait_for has_answered "$before"
}

# preloaded NAME [VARIABLE=VALUE...] COMMAND...: becomes it, with corpus/native/NAME.c preloaded.
preloaded() {
    exec env LD_PRELOAD="$(native_build "$1.so" "$1.c" -shared -fPIC)" \
        ASAN_OPTIONS="${ASAN_OPTIONS:-}:verify_asan_link_order=0" "${@:2}"
}

# start_stalled MIB ARGUMENT...: runs snapcore until it blocks in the pause; see stall.c. Sets TOOL.
start_stalled() {
    # Job control keeps SIGINT and SIGTSTP as they are on a terminal.
    set -m
    preloaded stall STALL_AFTER_MIB="$1" "${LAUNCHER[@]}" snapcore "${@:2}" 2>.messages 3>&- &
    TOOL=$!
    set +m
    track "$TOOL"
    wait_for test -e stalled
}

# kill_at_random COUNT CHECK [OPTION...]: kills that many captures of $PID, with a check after each.
kill_at_random() {
    local i started=${EPOCHREALTIME/./} signals=(KILL TERM INT KILL)
    snapcore "${@:3}" "$PID"
    local microseconds=$((${EPOCHREALTIME/./} - started))
    RANDOM=1
    for ((i = 0; i < $1; i++)); do
        rm -f core.*
        timeout --foreground -s "${signals[i % 4]}" "$((1 + RANDOM * microseconds / 30000))e-6" \
            snapcore "${@:3}" "$PID" || true
        wait_for is_released
        assert_equal "$(echo partial*)" "partial*"
        "$2"
    done
}

need_root() {
    ((EUID == 0)) || skip "needs root"
}

need_namespaces() {
    need_root
    unshare --mount --pid --fork true || skip "cannot create namespaces"
}
