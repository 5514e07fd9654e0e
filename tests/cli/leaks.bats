#!/usr/bin/env bats
# No piece of a planted key reaches a pack or a --stacks core. SEED varies the key.
load ../lib/common
load ../lib/cores
load ../lib/snapshot

NO_TABLES=(-fno-asynchronous-unwind-tables -fno-unwind-tables)

setup() {
    common_setup
    [[ $(uname -m) == x86_64 ]] || skip "the programs have x86 assembly"
    /usr/bin/python3 -c "import random, sys
sys.stdout.buffer.write(random.Random(${SEED:-1}).randbytes(256))" >key
    ulimit -Sc "$(ulimit -Hc)"
}

pieces() {
    /usr/bin/python3 "$ROOT/tests/lib/key_pieces.py" key "$@"
}

# pack_is_clean ARGUMENT...: a pack of that input has none of the key, and prints the same report.
pack_is_clean() {
    corestack --format json --pack bug.tar.gz "$@" >source.json 2>/dev/null || (($? == 1))
    corestack --format json bug.tar.gz >packed.json || (($? == 1))
    assert_equal "$*: $(pieces bug.tar.gz)" "$*: 0"
    local said='{jvm, crash, deadlocks, findings, threads}'
    diff <(jq "$said" source.json) <(jq "$said" packed.json)
}

# Reads one instant of $PID in every way.
no_way_leaks() {
    kill -STOP "$PID"
    wait_for is_stopped "$PID"
    snapcore -a --stacks -o whole "$PID"
    assert [ "$(pieces "whole.$PID")" -gt 100 ]
    snapcore --stacks -o small "$PID"
    assert_equal "$(pieces "small.$PID" "small.$PID.meta")" 0
    snapcore -o full "$PID"
    findings "full.$PID" >full.json
    same_findings full.json "small.$PID"
    pack_is_clean "full.$PID"
    pack_is_clean "small.$PID"
    pack_is_clean -p "$PID"
}

native_keeps_key() {
    start "$(native_build "keys-$1" keys.c "${@:2}")" key
    no_way_leaks
    kill -CONT "$PID"
    kernel_core
    pack_is_clean core
}

virtual_thread_is_parked() {
    findings -p "$PID" | jq -e 'any(.threads[].java; .virtual and .state == "WAITING")' >/dev/null
}

@test "native threads that run, rest, have crashed or wait beside the key" {
    native_keeps_key plain
    assert_equal "$(jq -c '[.threads[].end] | unique' full.json)" '["complete"]'
}

@test "the same without unwind tables" {
    native_keeps_key no-tables "${NO_TABLES[@]}"
}

@test "the same on i386" {
    native_build keys-32 keys.c -m32 -msse || skip "no 32-bit compiler"
    native_keeps_key 32 -m32 -msse
}

@test "Java threads, a token from a socket and a password from an @argfile" {
    use_jdk 11
    echo "-Dpassword=$(printf 'ArGg%.0s' {1..16})" >options
    start "$JDK/bin/java" @options -Xmx32m -XX:+UseSerialGC -Dkey=key -cp "$(java_classes Keys)" \
        Keys "$(native_build libkeys.so keys.c -shared -fPIC)"
    no_way_leaks
    assert_equal "$(planted "whole.$PID")" ArGg
    assert_equal "$(planted "small.$PID" bug.tar.gz)" ""
    assert_regex "$(functions_of receiving <packed.json)" 'socketRead0.*Keys.receive.*complete$'
}

@test "frozen frames of a virtual thread, under ZGC" {
    use_jdk 21
    start_java -Xbatch -XX:-TieredCompilation -XX:+UseZGC -XX:+ZGenerational -Dkey=key Keys \
        "$(native_build libkeys.so keys.c -shared -fPIC)"
    wait_for virtual_thread_is_parked
    snapcore --stacks -o small "$PID"
    assert_equal "$(pieces "small.$PID")" 0
    pack_is_clean -p "$PID"
}

@test "a JVM that crashed in a library without unwind tables" {
    [[ $(</proc/sys/kernel/core_pattern) == core && $(ulimit -c) == unlimited ]] ||
        skip "the kernel does not write cores to the working folder here"
    use_jdk 25
    start_java -Xmx32m -XX:+UseSerialGC -Dkey=key \
        "-XX:OnError=snapcore --stacks -o small %p" Keys \
        "$(native_build libkeys-no-tables.so keys.c -shared -fPIC "${NO_TABLES[@]}")" crash
    wait "$PID" || true
    pack_is_clean core*
    assert_equal "$(jq -r '.crash | "\(.signal) \(.address)"' packed.json)" "SIGSEGV 0x8"
    assert_equal "$(pieces "small.$PID")" 0
    assert_equal "$(findings "small.$PID" | jq -r .crash.address)" 0x8
}
