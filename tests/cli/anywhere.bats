#!/usr/bin/env bats
# A capture of a JVM gives the same stacks where its files are gone, or are other builds.
load ../lib/common
load ../lib/cores

# install_jdk NAME: makes ./jdk that JDK, with its own copy of each file that holds code.
install_jdk() {
    use_jdk "$1"
    rm -rf jdk
    cp -rs "$JDK" jdk
    (cd "$JDK" && find bin/java lib jre -type f \( -name java -o -name 'libj*.so' \) -print0 2>/dev/null |
        xargs -0 cp --parents --remove-destination -t "$OLDPWD/jdk")
}

start_installed() {
    install_jdk "$1"
    cp "$(native_build resting_jni.so resting_jni.c -shared -fPIC)" libresting.so
    # conda-forge keeps the libraries that a JDK needs outside it.
    LD_LIBRARY_PATH=$TOOLS/jdk$1/lib JDK=$PWD/jdk start_java -Dresting.library="$PWD/libresting.so" "${@:2}" Resting
}

assert_same_stacks() {
    for core in "$@"; do
        stacks "$core" | diff "$core.stacks" -
    done
}

check_captures() {
    start_installed "$1"
    snapcore -o full "$PID"
    snapcore --stacks -o small "$PID"
    corestack --pack pack.tar.gz "full.$PID" >/dev/null
    local cores=("full.$PID" "small.$PID" pack.tar.gz)
    for core in "${cores[@]}"; do
        stacks "$core" >"$core.stacks"
        grep -q 'Java_Resting.*holdThis.* Resting.Natives.holdThis.* JavaCalls::call_helper' "$core.stacks"
        assert_equal "$(grep -vc '^[0-9]* complete' "$core.stacks")" 0
    done
    diff "full.$PID.stacks" pack.tar.gz.stacks
    stop_started

    rm -r jdk libresting.so
    assert_same_stacks "${cores[@]}"
    install_jdk "$2"
    cp "$(native_build librelay-plain.so relay_library.c -shared -fPIC)" libresting.so
    assert_same_stacks "${cores[@]}"
}

@test "JDK 8, whose cores hold no code: removed, then replaced" {
    check_captures 8 11
}

@test "JDK 21, with no build id: removed, then replaced" {
    check_captures 21 25
}

@test "the kernel's core of a JVM needs no JDK if it holds the code" {
    ulimit -Sc "$(ulimit -Hc)"
    start_installed 17 -Xmx32m -XX:+UseSerialGC
    kernel_core 0x3f
    stacks --frames java core >core.stacks
    grep -q 'Resting.*holdThis' core.stacks
    install_jdk 21
    stacks --frames java core | diff core.stacks -
}

@test "without the code, it needs the very JDK, wherever that is now" {
    ulimit -Sc "$(ulimit -Hc)"
    start_installed 17 -Xmx32m -XX:+UseSerialGC
    kernel_core 0x33
    stacks core >core.stacks
    grep -q 'Resting.*holdThis' core.stacks
    mv jdk moved
    stacks --exe moved/bin/java core | diff core.stacks -
    install_jdk 21
    run stacks core
    refute_output --partial JavaCalls
}
