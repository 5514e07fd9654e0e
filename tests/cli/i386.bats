#!/usr/bin/env bats
# 32-bit processes, under the 64-bit tools. SAMPLES=200 BURSTS=40 gives the long form.
load ../lib/common
load ../lib/cores
load ../lib/cpus # After it, for this `capture`.

SAMPLES=${SAMPLES:-25}
BURSTS=${BURSTS:-4}

start_chains() {
    [[ $(uname -m) == x86_64 ]] || skip "this machine does not run i386 programs"
    # shellcheck disable=SC2046 # One word for each flag.
    PROGRAM=$(native_build "cpu_chains32-$1" cpu_chains.c -m32 $(chains_flags "$1"))
    start "$PROGRAM"
}

use_32_bit_jdk() {
    use_jdk "${JDK32:-$TOOLS/debian-i386}"
}

@test "snapcore writes an ELF32 core that gdb and corestack read" {
    start_chains plain
    snapcore "$PID"
    kill "$PID"
    run readelf -h "core.$PID"
    assert_output --regexp 'ELF32.*CORE.*Intel 80386'
    run gdb -nx -batch -ex 'thread apply all bt' "$PROGRAM" "core.$PID"
    assert_output --regexp 'on_fault.*signal handler called.* in store.* in faulting'
    corestack --format json "core.$PID" >report.json
    has_known_chains
    holds '.process.arch == "i386" and thread("roomy").frames[0].function == "__kernel_vsyscall"'
}

@test "a live process, and one with frame pointers but no CFI" {
    local variant
    for variant in plain no-cfi; do
        start_chains $variant
        corestack --no-watch --format json -p "$PID" >report.json
        kill "$PID"
        has_known_chains
    done
}

@test "a core that the kernel wrote" {
    ulimit -Sc "$(ulimit -Hc)"
    start_chains plain
    kernel_core
    reads_kernel_core core --exe "$PROGRAM"
}

@test "resting Java threads equal the JVM's own dump" {
    use_32_bit_jdk
    start_java -Xbatch -XX:+UseG1GC \
        -Dresting.library="$(native_build libresting32.so resting_jni.c -m32 -shared -fPIC)" Resting
    capture
    corestack --no-watch --format json -p "$PID" >live.json
    JDK=$(jdk_home debian) equals_dump
    "$ORACLE" live.json dump.txt
    has_every_mode
}

@test "heap, info and --values" {
    use_32_bit_jdk
    start_java -Xmx32m -XX:+UseG1GC Leaking 25000 map frame
    snapcore "$PID"
    explains_leaks "core.$PID"
}

@test "a crash is told as in the JVM's own log" {
    use_32_bit_jdk
    ulimit -Sc 0
    run "$JDK/bin/java" -Xmx16m -Xint -cp "$(java_classes Faulting)" \
        '-XX:OnError=snapcore -o crashed %p' Faulting
    explains_fault crashed.*[0-9] hs_err_pid*.log
    run -0 corestack --values crashed.*[0-9]
    assert_line --regexp '^  registers  eax 0x[0-9a-f]{8}  '
}

# samples_and_steps [OPTION...]
samples_and_steps() {
    use_32_bit_jdk
    start_java "$@" Busy
    local i tid
    for ((i = 0; i < SAMPLES; i++)); do
        corestack --no-watch --format json --signatures -p "$PID" || (($? == 1))
        sleep "0.0$((i % 2))$((i % 10))"
    done >samples
    tid=$(corestack --no-watch --format json --thread busy-0 -p "$PID" | jq '.threads[0].tid')
    "$BUILD/tests/tools/stepper" "$PID" "$tid" "${SEED:-1}" "$BURSTS" 4000 >steps
    kill "$PID"
    are_possible_calls samples --threads busy- --min-samples $((2 * SAMPLES))
    are_possible_calls steps --min-samples 200
}

@test "running Java threads" { samples_and_steps -XX:+UseG1GC; }
@test "running Java threads in the interpreter" { samples_and_steps -Xint; }
