#!/usr/bin/env bats
# A crash is told as the JVM's own log tells it, and alike from every kind of capture.
# LONG=1 takes every kind on every JDK; CRASH_JDKS names others.
# shellcheck disable=SC2016 # These are jq's variables.
load ../lib/common
load ../lib/objects
load ../lib/report
load ../lib/snapcore

SECRET=5ec2e7c0ffee1234 # As in Crashing.java.
# A pack has the type of an exception, but not its text.
TYPES_ONLY='(.message, .java_exception | strings) |=
    (sub("^(?<type>std::\\w+|ParseError|java.io.\\w+): (?s).*"; .type) | sub(": Saw .*"; ""))'

setup() {
    common_setup
    [[ $(</proc/sys/kernel/core_pattern) == core ]] || skip "core_pattern is not 'core'"
    ulimit -c unlimited || skip "cores are disabled"
}

# on_jdks DEFAULT COMMAND...: runs it on that JDK, or in the long form on all. Sets VERSION.
on_jdks() {
    local all=$1
    [[ -z ${LONG:-} ]] || all=${CRASH_JDKS:-8 11 17 21 25}
    for VERSION in $all; do
        use_jdk "$VERSION"
        echo "JDK $VERSION: ${*:2}"
        "${@:2}"
    done
}

# launch HOW [OPTION...]: starts Crashing.java, which stops at its SIGABRT.
launch() {
    rm -f core* hs_err* ./*.json on_error.* handler.*
    HOLD=1 start_java -Xmx16m -XX:+UseSerialGC -XX:ReservedCodeCacheSize=16m -XX:-UsePerfData \
        -XX:CompressedClassSpaceSize=16m -Xbatch -XX:+UnlockDiagnosticVMOptions \
        "-XX:OnError=snapcore --stacks -o on_error %p" "${@:2}" Crashing \
        "$(native_build libcrashing.so crashing_jni.cpp -shared -fPIC -lstdc++)" "$1"
}

take_core() {
    wait "$PID" 2>/dev/null || true
    [[ -f core ]] || mv core.[0-9]* core
}

# The registers that a kernel's core has of the JVM's abort are no part of the story.
story() {
    corestack --format json "$1" | jq '.crash.tid as $tid | .crash + {frame: null,
        stack: (.crash.frame as $at | first(.threads[] | select(.tid == $tid)) |
            [.name, (.frames[$at // 0:][] | .function)])}'
}

# crash HOW [OPTION...]: checks that all captures agree, with hs_err too. Leaves the kernel's core,
# its report.json, and its first screen in `output`.
crash() {
    launch "$@"
    wait_for in_state T
    local tid file
    tid=$(sed -n 's/^ready //p' "$OUT")
    snapcore -o core_held "$PID"
    "$ROOT/tests/lib/as_crashed.py" "core_held.$PID" "$tid" 6 \
        "$(awk '/^SigBlk/ { print $2 }' "/proc/$PID/task/$tid/status")"
    snapcore --crashed --stacks -o handler "$PID" <"core_held.$PID"
    kill -CONT "$PID"
    take_core
    corestack --pack pack.tar.gz core >/dev/null || (($? == 1))
    corestack --format json core >report.json || (($? == 1))
    assert_valid_json report.json
    holds '.crash.signature != null'
    story core >story.json
    diff <(jq "$TYPES_ONLY" story.json) <(story pack.tar.gz | jq "$TYPES_ONLY")
    refute has_secret pack.tar.gz
    refute grep -qaE 'disk is on fire|which is 9|line 7:' <(gzip -dc pack.tar.gz)
    for file in "handler.$PID" $([[ ! -f hs_err_pid$PID.log ]] || echo "on_error.$PID"); do
        story "$file" | diff story.json - || fail "$file tells another story"
        refute has_secret "$file"
    done
    if [[ -f hs_err_pid$PID.log ]]; then
        corestack --format json --full --values core >all.json || (($? == 1))
        COMPARED=$("$ROOT/tests/lib/hs_err.py" "hs_err_pid$PID.log" all.json)
        echo "compared: $COMPARED"
    fi
    first_screen core
    echo "$output"
    refute_output --partial $SECRET
}

has_secret() {
    gzip -dcf "$1" | LC_ALL=C grep -qaP '\x34\x12\xee\xff\xc0\xe7\xc2\x5e'
}

# blames FUNCTION: the arrow is on it.
blames() {
    assert_line --regexp "^ => ([a-z]+.so\`)?$1"
}

check_fault() {
    crash pending
    assert_line --regexp '^CRASH: SIGSEGV at address 0x10 '
    assert_line '  pending Java exception java.io.IOException: the disk is on fire'
    assert_line --regexp '^  instruction at 0x[0-9a-f]+, libcrashing.so\+0x'
    assert_regex "$COMPARED" 'signal pc address tid thread module function values.* events'
    blames store
    assert has_secret core
    run corestack --values core
    assert_output --partial "0x$SECRET"
    run corestack --values "handler.$PID"
    assert_output --partial "withheld by the capture"
    corestack --full --pack pack.tar.gz core >/dev/null || (($? == 1))
    refute grep -qa 'Exception <a' <(gzip -dc pack.tar.gz)
}

@test "a fault in a library, with a pending exception and a secret in a register" {
    on_jdks 8 check_fault
}

check_other_faults() {
    crash divide
    assert_line --regexp '^CRASH: SIGFPE '
    blames divide
    crash trap
    assert_line --regexp '^CRASH: SIG(ILL|TRAP) '
    blames trap
}

@test "a division by zero, and an illegal instruction" {
    [[ -n ${LONG:-} ]] || skip "needs LONG=1"
    on_jdks 17 check_other_faults
}

check_bus() {
    crash bus
    assert_line "  the address is offset 70000 of $(pwd -P)/ledger.bin"
    blames read_truncated
}

@test "the file behind a SIGBUS" { on_jdks 11 check_bus; }

check_libc() {
    crash free
    assert_line '  free(): double free detected in tcache 2'
    blames free_twice
    [[ -n ${LONG:-} ]] || return 0
    crash assert
    assert_line --regexp "crashing_jni.cpp:[0-9]+: void check\(\): Assertion .zero == 1' failed"
    blames check
}

@test "glibc's last words" { on_jdks 17 check_libc; }

check_throw() {
    crash header
    assert_line --regexp '^  C\+\+ exception std::out_of_range: vector::_M_range_check: __n \(which is 9\)'
    blames read_header
    local header
    header=$(jq .crash.signature report.json)
    crash footer
    blames read_footer
    holds ".crash.signature != $header"
    [[ -n ${LONG:-} ]] || return 0
    crash parse
    holds '.crash.message == "ParseError: line 7:\nno \u001b[2Jcolon"'
    refute_output --partial $'\e'
}

@test "an uncaught C++ exception, with a signature for each place that throws" {
    on_jdks 21 check_throw
}

check_heap() {
    crash heap -XX:+CrashOnOutOfMemoryError
    assert_line --regexp '^CRASH: OutOfMemoryError in "main"'
    assert_line '  fatal error: OutOfMemory encountered: Java heap space'
    assert_regex "$COMPARED" message
    blames Crashing.fillHeap
}

@test "CrashOnOutOfMemoryError" { on_jdks 8 check_heap; }

check_jvm_error() {
    [[ $VERSION != 8 ]] || return 0
    crash exception -XX:AbortVMOnException=java.lang.IllegalStateException
    assert_line --regexp '^  fatal error: Saw java.lang.IllegalStateException.*, aborting'
    blames Exceptions::debug_check_abort
}

@test "a fatal error of the JVM's own" {
    [[ -n ${LONG:-} ]] || skip "needs LONG=1"
    on_jdks 17 check_jvm_error
}

check_compiler() {
    local options=(-XX:+AbortVMOnCompilationFailure -XX:MaxNodeLimit=1000 -XX:NodeLimitFudgeFactor=400)
    [[ $VERSION != 8 ]] || return 0
    [[ $VERSION != 25 ]] || options=("-XX:CompileCommand=MemLimit,Crashing::victim,100k~crash")
    crash compiler -XX:-TieredCompilation -XX:CompileCommand=compileonly,Crashing::victim "${options[@]}"
    assert_line --regexp '^  while compiling Crashing.victim\(I\)J '
    assert_regex "$COMPARED" 'line message tid thread compiling'
}

@test "the method that a compiler failed on" { on_jdks 25 check_compiler; }

check_handler() {
    crash handler -XX:-TieredCompilation -XX:CompileCommand=dontinline,Crashing::length
    assert_line --regexp '^CRASH: SIGSEGV at address 0x[0-9a-f]{1,2} '
    blames Crashing.length
}

@test "the first signal, under a library's own handler" { on_jdks 17 check_handler; }

check_stub() {
    crash stub -XX:-TieredCompilation -XX:CompileCommand=dontinline,Crashing::copy
    assert_line --regexp '^ => .*jlong_.*arraycopy'
}

@test "the name of a generated stub" { on_jdks 17 check_stub; }

check_collector() {
    crash collector
    assert_regex "$COMPARED" 'signal pc address tid'
    assert_line --regexp '^CRASH: SIGSEGV .* in "VM Thread"'
    [[ -n ${LONG:-} ]] || return 0
    crash collector -XX:-UseSerialGC -XX:+UseParallelGC -XX:ParallelGCThreads=1
    assert_line --regexp '^CRASH: SIGSEGV .* in "(GC |ParGC |VM )'
}

@test "the name of a collector's thread" { on_jdks 25 check_collector; }

check_sent() {
    launch rest
    kill -SEGV "$PID"
    wait_for in_state T
    kill -CONT "$PID"
    take_core
    for file in core "on_error.$PID"; do
        first_screen "$file"
        assert_line "SIGNAL: SIGSEGV was sent by pid $BASHPID; no thread crashed"
        refute_output --regexp 'CRASH|=>'
    done
    corestack --format json core >report.json
    assert_valid_json report.json
    holds ".crash | .sender_pid == $BASHPID and .tid == null and .signature == null"
}

@test "a signal that was sent is no crash" { on_jdks 17 check_sent; }

check_stripped() {
    cp -rL "$JDK" jdk 2>/dev/null || true
    find jdk -name libjvm.so -exec strip {} +
    export LD_LIBRARY_PATH=$JDK/..
    JDK=$PWD/jdk
    check_heap
    check_stub
    mv jdk moved
    first_screen core
    assert_line --regexp '^CRASH: SIGSEGV|^  the first signal is unknown'
    rm -r moved
}

@test "without libjvm's symbols, and then without the JDK" {
    [[ -n ${LONG:-} ]] || skip "needs LONG=1"
    on_jdks 8 check_stripped
}
