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

# start_stalled MIB ARGUMENT...: runs snapcore until it blocks in the pause; see stall.c. Sets TOOL.
start_stalled() {
    local library
    library=$(native_build stall.so stall.c -shared -fPIC)
    # Job control keeps SIGINT and SIGTSTP as they are on a terminal.
    set -m
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 LD_PRELOAD=$library \
        STALL_AFTER_MIB=$1 snapcore "${@:2}" 2>.messages 3>&- &
    TOOL=$!
    set +m
    track "$TOOL"
    wait_for test -e stalled
}

need_root() {
    ((EUID == 0)) || skip "needs root"
}

need_namespaces() {
    need_root
    unshare --mount --pid --fork true || skip "cannot create namespaces"
}
