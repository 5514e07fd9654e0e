#!/usr/bin/env bats
# What needs system-wide settings, on an emulated x86-64 machine. `make check-settings` runs it.
# SUITE names the release of Debian whose kernel it boots.
# shellcheck disable=SC2034 # snapcore.bash reads OUT and PID.
load ../lib/common
load ../lib/objects
load ../lib/snapcore

RESULTS=$BATS_FILE_TMPDIR/results

# The least of a JDK, in ../jdk, which the machine shows only to one mount namespace.
add_jvm() {
    "$(jdk_home debian)/bin/jlink" -J-XX:TieredStopAtLevel=1 --add-modules jdk.unsupported \
        --output ../jdk
    cp "$(java_classes Faulting)"/*.class "$(java_classes Stall)"/*.class ../jdk
    ldd ../jdk/lib/{,server/}*.so | grep -o ' /\(usr/\)\?lib/[^ ]*' | sort -u | xargs cp -t .
    patchelf --set-interpreter /opt/ld-linux-x86-64.so.2 ../jdk/bin/java
}

setup_file() {
    local programs
    mkdir -p "$RESULTS/in"
    cd "$RESULTS/in" || return
    cp "$BUILD"/{snapcore,corestack,tests/tools/borrower} "$(native_build shapes shapes.c)" \
        "$(native_build scribbler scribbler.c)" .
    cp "$(command -v setpriv)" setpriv-real # BusyBox has a lesser one.
    programs=(./*)
    ldd "${programs[@]}" | grep -o '/[^ ]*\.so[^ ]*' | sort -u | xargs cp -t .
    for program in "${programs[@]}"; do
        patchelf --set-interpreter /opt/ld-linux-x86-64.so.2 --force-rpath --set-rpath /opt \
            "$program"
    done
    add_jvm
    cp "$ROOT/tests/emulated/settings-job" ../job
    LIMIT=${LIMIT:-900} "$ROOT/tests/emulated/boot" x86-64 "$RESULTS" 3>&-
    echo "# Linux $(cat "$RESULTS/release")" >&3
}

# results CASE: its messages become the output, and its core that of $PID.
results() {
    OUT=$RESULTS/$1.out PID=0
    ln -s "$RESULTS/$1.core" core.0
    run -0 cat "$RESULTS/$1.txt"
}

assert_same_twice() {
    assert_equal "$(grep "$1" <<<"$output" | uniq -c | awk '{ print $1 }')" 2
}

@test "a process that is mostly in swap, and has no room to come back, is whole and lives" {
    results swap
    assert_line --regexp '^VmSwap:\s+[0-9]{4,} kB'
    assert_line "status 0"
    assert_line "oom_kill 0"
    refute_output --partial warning
    assert_one_instant
}

@test "hugetlb pages are kept, and none is taken from the pool" {
    results hugetlb
    assert_marked private
    assert_marked shared
    assert_same_twice HugePages_Free
}

@test "the default filter keeps private hugetlb pages only" {
    results filtered
    assert_marked private
    assert_marked shared ""
}

@test "memory.max and memory.high of cgroup v2 are respected" {
    results headroom
    assert_line --index 0 --partial "on tmpfs, which counts as memory"
    assert_line --index 3 "status 0"
    assert_line --index 4 --partial "too little memory"
    assert_line "oom_kill 0"
}

@test "tracking needs Linux 6.7, where a thread can be borrowed for it" {
    results tracked
    assert_line "status 0"
    if sort -VC <(echo 6.7; cat "$RESULTS/release"); then
        assert_output --partial "it has no Java heap"
        assert_line "borrower 0"
    else
        assert_output --partial "needs Linux 6.7"
    fi
}

@test "a frozen cgroup is captured, stays frozen, and thaws as it was" {
    results frozen
    assert_line --regexp 'it is frozen|none of its threads'
    assert_line --regexp 'main;.*interruptible'
    assert_line "frozen 1"
    assert_same_twice descriptors
}

@test "corestack reads the core that core_pattern pipes to it" {
    results pattern
    assert_output --partial SIGABRT
    assert_output --partial 'shapes`main'
}

# signature CORE [OPTION...]
signature() {
    corestack --format json "${@:2}" "$RESULTS/$1" | jq -r .crash.signature
}

@test "as the handler in core_pattern, snapcore captures any process and tells the kernel's log" {
    results crashed
    assert_line --regexp 'snapcore: process [0-9]+ \(scribbler\) crashed$'
    assert_line --partial "snapcore: wrote /var/lib/snapcore/core."
    assert_line --regexp '^-rw------- +1 0 +0 .*core\.[0-9]+$'
    assert_line --partial "was not captured: its limit on cores"
    assert_line --partial "snapcore: --max-disk must be a number"
    refute_output --partial warning
    run -0 corestack core.0
    assert_output --partial SIGABRT
    assert_output --partial main
}

@test "a JVM that crashed in its own namespaces has its whole report, with no JDK, in small files" {
    results jvm
    refute_output --partial warning
    (($(cat "$RESULTS"/jvm-small* | wc -c) < 10 * 1024 * 1024))
    corestack --format json "$RESULTS/jvm-small" >report.json
    holds '.crash.signal == "SIGSEGV" and .warnings == [] and all(.threads[]; .end == "complete")'
    holds 'any(thread("faulting-request-handler").frames[]; .function == "Faulting.store")'
    echo "# --stacks files: $(cat "$RESULTS"/jvm-small* | wc -c) bytes" >&3
}

@test "the kernel's core, the handler's captures and that of -XX:OnError have one signature" {
    mkdir -p root/tmp
    ln -s "$RESULTS/in" root/opt
    ln -s "$RESULTS/jdk" root/tmp/jdk
    local kernels
    kernels=$(signature jvm-kernel --sysroot root)
    assert_regex "$kernels" '^[0-9a-f]+$'
    assert_equal "$(signature jvm-small)" "$kernels"
    assert_equal "$(signature jvm-full.zst)" "$kernels"
    assert_equal "$(signature jvm-onerror)" "$kernels"
}

# accounted NAME: leaves report.json, whose total is the kernel's.
accounted() {
    cp "$RESULTS/$1.json" report.json
    holds ".resident / $(awk '/^(Rss|.*_Hugetlb):/ { sum += $2 } END { print sum * 1024 }' \
        "$RESULTS/$1.rollup") - 1 | fabs < 0.03"
}

@test "info accounts for a JVM in cgroup v2, for hugetlb pages, and for swap" {
    accounted info
    holds '.warnings == [] and .kernel.cgroup_limit == 256 * 1048576'
    holds '.kernel | .cgroup_millicpus == 500 and .cgroup_used > .cgroup_cache'
    accounted hugetlb
    holds '.warnings == [] and .kernel.hugetlb == 4 * 1048576'
    accounted swap
    holds '.kernel.swap > 1e6 and any(.findings[]; .kind == "swap")'
}

@test "Yama is named at each level that refuses" {
    results yama
    assert_line --regexp '^0 user: .*status 0'
    assert_line --regexp '^1 user: .*ptrace_scope is 1.*status 1'
    assert_line --regexp '^2 user: .*ptrace_scope is 2.*status 1'
    assert_line --regexp '^2 root: .*status 0'
    assert_line --regexp '^3 root: .*ptrace_scope is 3.*status 1'
}
