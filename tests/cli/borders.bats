# Stacks that cross between Java and native code, at rest and in crashes.
load ../lib/common
load ../lib/frames

JAVA_BELOW=('^Borders.finish$' '+^Borders.inner$' '+call_stub' '^call_java' '+^Java_Borders_callBack$'
    '+^Borders.callBack$' '+^Borders.outer$' '+^Borders.main$' '+call_stub')
THREAD_START=('^JavaMain$')
MAIN='any(.frames[]; .function == "Borders.main")'

jni_library() {
    native_build libborders.so borders_jni.c -shared -fPIC -fomit-frame-pointer
}

# crash JDK ENDING [OPTION...]: leaves the kernel's core as ./core, and its report as ./report.json.
crash() {
    use_jdk "$1"
    [[ $(cat /proc/sys/kernel/core_pattern) == core ]] || skip "core_pattern is not 'core'"
    (
        ulimit -c unlimited
        "$JDK/bin/java" -Xmx16m -XX:+UseSerialGC -XX:ReservedCodeCacheSize=16m -Xbatch "${@:3}" \
            -cp "$(java_classes Borders)" Borders "$(jni_library)" "$2" >crash.log || true
    ) 2>/dev/null
    [[ -e core ]] || mv core.* core
    corestack --format json core >report.json
    rm core
}

@test "Java to C to Java to C, with interpreted and with compiled wrappers" {
    local jdk mode
    for jdk in 8 11 17 21 25; do
        use_jdk $jdk
        for mode in -Xint '-XX:CompileOnly=Borders::*'; do
            start_java -Xcomp "${mode/Only=/Command=compileonly,}" Borders "$(jni_library)" rest
            corestack --no-watch --format json -p "$PID" >report.json
            assert_chain "$(functions_of report.json "$MAIN")" pause '+^rest$' \
                '+^Java_Borders_finish$' "+${JAVA_BELOW[0]}" "${JAVA_BELOW[@]:1}" "${THREAD_START[@]}"
            stop_started
        done
    done
}

@test "a signal handler on an alternate stack leads back to the Java frames" {
    use_jdk debian
    start_java Borders "$(jni_library)" handler
    snapcore "$PID"
    corestack --format json "core.$PID" >report.json
    assert_chain "$(functions_of report.json "$MAIN")" '^rest$' '+^on_signal$' raise \
        '+^rest_in_handler$' '+^Java_Borders_finish$' "${JAVA_BELOW[@]}"
    assert_equal "$(jq .crash report.json)" null
}

@test "foreign-function downcalls and upcalls" {
    local jdk
    for jdk in 21 25; do
        use_jdk $jdk
        start_java --enable-preview --enable-native-access=ALL-UNNAMED Foreign
        corestack --no-watch --format json -p "$PID" >report.json
        assert_chain "$(functions_of report.json '.name == "main"')" '^Foreign.compare$' upcall_stub \
            qsort '+nep_invoker_blob' '^Foreign.main$' '+call_stub' "${THREAD_START[@]}"
        stop_started
    done
}

@test "a JVM that is embedded in a C program" {
    local jdk
    for jdk in 8 25; do
        use_jdk $jdk
        start "$(native_build embedded_jvm embedded_jvm.c -ldl)" \
            "$(find "$JDK" -name libjvm.so -path '*server*' | head -1)" \
            "-Djava.class.path=$(java_classes Borders)" "$(jni_library)"
        corestack --no-watch --format json -p "$PID" >report.json
        assert_chain "$(functions_of report.json "$MAIN")" "${JAVA_BELOW[@]}" '^host_java' \
            '+^main$' '^_start$'
        stop_started
    done
}

@test "a JVM that has not finished starting says so, and has native stacks" {
    use_jdk debian
    start "$(native_build embedded_jvm embedded_jvm.c -ldl)" "$JDK/lib/server/libjvm.so" \
        -XX:+PrintFlagsFinal
    snapcore "$PID"
    run -0 corestack "core.$PID"
    assert_output --regexp 'not finished starting|still starting'
    assert_output --regexp 'rest_in_hook|pause'
    assert_output --partial JNI_CreateJavaVM
}

@test "a crash in C shows the chain from abort through the signal frame to the thread's start" {
    local jdk
    for jdk in 8 17 25; do
        crash $jdk segv
        assert_chain "$(functions_of report.json "$MAIN")" abort '^store_wildly$' \
            '+^Java_Borders_finish$' "${JAVA_BELOW[@]}" "${THREAD_START[@]}"
        assert_equal "$(jq -c '.crash | [.signal, .address]' report.json)" '["SIGSEGV","0x10"]'
        assert_equal "$(jq .crash.tid report.json)" "$(jq "first(.threads[] | select($MAIN)).tid" report.json)"
    done
}

@test "a call through a null pointer keeps its caller" {
    crash debian null
    assert_chain "$(functions_of report.json "$MAIN")" abort '^call_nothing$' \
        '+^Java_Borders_finish$' "${JAVA_BELOW[@]}"
    assert_equal "$(jq -r .crash.address report.json)" 0x0
}

@test "a crash in compiled Java code" {
    local jdk
    for jdk in 8 17 25; do
        crash $jdk java
        assert_chain "$(functions_of report.json "$MAIN")" abort '^Borders.faultInJava$' \
            '+^Borders.inner$' "${JAVA_BELOW[@]:2}"
        assert_equal "$(jq -c '.crash | [.signal, .address]' report.json)" '["SIGSEGV","0x10"]'
    done
}

@test "a stack overflow in C is named, and its stack is whole" {
    crash debian overflow
    assert_chain "$(functions_of report.json "$MAIN" | uniq)" '^recurse' '+^Java_Borders_finish$' \
        "${JAVA_BELOW[@]}"
    assert_equal "$(jq .crash.stack_overflow report.json)" true
}

@test "a JVM whose threads are not in the core is not said to be starting" {
    use_jdk debian
    start_java Shop
    snapcore "$PID"
    truncate -s 1M "core.$PID"
    run -1 corestack "core.$PID"
    assert_output --partial "list of threads cannot be read"
    refute_output --partial starting
}
