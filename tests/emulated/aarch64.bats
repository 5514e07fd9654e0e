#!/usr/bin/env bats
# Captures made on an emulated aarch64 machine, and read here. `make check-emulated` runs it.
#
# PAGES is 4k or 16k, or the page size of KERNEL (see boot).
# JAVA_OPTIONS go to the JVM; JRE and SUITE choose another (see debian-root).
# KEEP names a folder for the packs and the JVM's thread dump.
load ../lib/common
load ../lib/cpus

PAGES=${PAGES:-4k}
SAMPLES=${SAMPLES:-100}
RESULTS=$BATS_FILE_TMPDIR/results

cross_compile() {
    local variant sysroot
    sysroot=$(env -u JRE -u SUITE "$ROOT/tests/debian-root" arm64-dev)
    local flags=(--target=aarch64-linux-gnu --sysroot="$sysroot" -fuse-ld=lld)
    env -u JRE -u SUITE "$ROOT/tests/emulated/build" tests/tools/stepper
    cp "$BUILD"/arm64/{snapcore,corestack,tests/tools/stepper} bin
    for variant in plain signed no-cfi; do
        # shellcheck disable=SC2046 # One word for each flag.
        cp "$(CORPUS_CC=clang native_build "arm64/chains-$variant" cpu_chains.c "${flags[@]}" \
            $(chains_flags $variant))" bin
    done
    cp "$(CORPUS_CC=clang native_build arm64/sleepers sleepers.c "${flags[@]}" -static)" bin
    cp "$(CORPUS_CC=clang native_build arm64/libresting.so resting_jni.c "${flags[@]}" -shared -fPIC)" bin
}

capture_on_this_machine() {
    use_jdk debian
    start_java Shop
    snapcore --stacks "$PID"
    mv "core.$PID" x86-64.core
    mv "core.$PID.meta" x86-64.core.meta
    stop_started
}

setup_file() {
    mkdir -p "$RESULTS/in/bin"
    cd "$RESULTS/in" || return
    cross_compile
    capture_on_this_machine
    cp -r "$(java_classes Resting)" "$(java_classes Busy)" "$(java_classes Leaking)" \
        "$(java_classes Faulting)" .
    printf '%s=%q\n' SAMPLES "$SAMPLES" BURSTS "${BURSTS:-10}" SEED "${SEED:-1}" \
        JAVA_OPTIONS "${JAVA_OPTIONS:--XX:+UseG1GC}" >settings
    cp "$ROOT/tests/emulated/job" ..
    "$ROOT/tests/emulated/boot" "$PAGES" "$RESULTS" 3>&-
    [[ -f $RESULTS/page-size ]] || fail "the emulated machine did not finish its job"
    [[ -z ${KEEP:-} ]] ||
        install -D -m 644 -t "$KEEP/$PAGES" "$RESULTS"/{*.tar.gz,resting.txt}
}

teardown_file() { stop_started; }

# each_capture NAME COMMAND...: runs it with report.json from each kind of capture.
each_capture() {
    local kind
    for kind in full.zst small tar.gz; do
        echo "$1.$kind"
        corestack --format json --signatures "$RESULTS/$1.$kind" >report.json ||
            [[ $? == 1 && $1 == sleepers ]]
        "${@:2}"
    done
    cp "$RESULTS/$1.live.json" report.json
    "${@:2}"
}

@test "the kernel has pages of the size that was asked for" {
    assert_equal "$(<"$RESULTS/page-size")k" "$PAGES"
}

@test "native stacks with leaf frames and signal frames" {
    each_capture chains-plain has_known_chains
    holds '.process.arch == "aarch64"'
}

@test "signed return addresses" { each_capture chains-signed has_known_chains; }
@test "frame pointers, no CFI and no build id" { each_capture chains-no-cfi has_known_chains; }

@test "a core that the kernel wrote, with the binaries under a sysroot" {
    reads_kernel_core "$RESULTS/kernel.core" --exe "$RESULTS/in/bin/chains-signed" \
        --sysroot "$("$ROOT/tests/debian-root" arm64)"
}

# The one in sendfile is in a leaf function, and /proc does not show the link register. The first
# capture ends the one in a timed recv.
has_whole_sleepers() {
    holds '[.threads[1:][] | select(.name != "sendfile")] | length >= 12 and
        all(.end == "complete" and any(.frames[]; .function == "run_sleeper"))'
}

@test "blocked transfers and untimed waits are unharmed, and have whole stacks" {
    cat "$RESULTS/sleepers.txt"
    assert_equal "$(grep '^harmed' "$RESULTS/sleepers.txt" | grep -v timed_)" ""
    each_capture sleepers has_whole_sleepers
}

@test "resting Java threads equal the JVM's own dump" {
    each_capture resting equals_saved_dump "$RESULTS"
}

@test "heap, info and --values" { explains_leaks "$RESULTS"/leaking.*.zst; }

@test "a crash is told as in the JVM's own log" {
    explains_fault "$RESULTS"/faulting.*.zst "$RESULTS/hs_err.log"
}

@test "samples of running Java threads" {
    are_possible_calls "$RESULTS/busy.samples" --threads busy- --min-samples $((2 * SAMPLES))
}

@test "captures of running Java threads" {
    each_capture busy are_possible_calls report.json --threads busy- --min-samples 2
}

@test "a Java thread at every instruction" {
    are_possible_calls "$RESULTS/busy.steps" --min-samples 200
}

@test "the aarch64 build reads an x86-64 core" {
    corestack --format json "$RESULTS/in/x86-64.core" >report.json
    holds '.process.arch == "x86-64" and any(.threads[].frames[]; .kind == "java")'
    diff <(jq .threads report.json) <(jq .threads "$RESULTS/x86-64.json")
}
