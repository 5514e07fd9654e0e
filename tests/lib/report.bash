# Shared by the tests of corestack's reports.
# shellcheck disable=SC2154 # common.bash sets these variables.

# start_locks [-OPTION...] SCENE...: see corpus/java/Locks.java.
start_locks() {
    local options=()
    while [[ $1 == -* ]]; do
        options+=("$1")
        shift
    done
    start_java "${options[@]}" Locks "$(native_build libmutexes.so mutexes_jni.c -shared -fPIC)" "$@"
}

# first_screen ARGUMENT...: like `run`, with the first 40 lines of the report.
first_screen() {
    corestack "$@" >.report || (($? == 1))
    run head -n 40 .report
}

# deadlocked_names ARGUMENT...: a line for each cycle, from the JSON report's thread ids.
deadlocked_names() {
    corestack --format json "$@" | jq -r '
        (.threads | map({key: (.tid | tostring), value: .name}) | from_entries) as $names
        | .deadlocks[] | map($names[tostring]) | sort | join(" ")' | sort
}

assert_valid_json() {
    "$ROOT/tests/lib/schema.py" <"$1"
}
