#!/usr/bin/env bats
# Native stacks, from many toolchains and every kind of core.
load ../lib/common
load ../lib/cores
load ../lib/native

EXPECTED="complete c_rest c_bare c_assembly c_thread
complete c_rest c_handler c_data c_thread
complete c_rest c_handler c_null c_thread
complete c_rest c_handler c_vdso c_thread
complete c_rest c_handler c_wild c_thread
complete c_rest c_inner c_plain c_thread
complete c_rest c_inner main
complete c_rest c_last c_edge c_thread"

# Leaves a full core, a stacks-only core, the kernel's core and a pack of that.
capture_every_way() {
    start_resting app/chains
    snapcore -o full "$PID" 2>/dev/null
    snapcore -o small --stacks "$PID" 2>/dev/null
    kernel_core
    corestack --pack pack.tar.gz core >/dev/null 2>&1 || true
}

without_lines() {
    stacks "$1" | sed "s/:[0-9a-z]*//g" | sort
}

# The cores that carry their modules give the same with the program gone.
assert_all_alike() {
    local core expected
    expected=$(without_lines core)
    rm app/chains
    for core in "full.$PID" "small.$PID" pack.tar.gz; do
        assert_equal "$core $(without_lines "$core")" "$core $expected"
    done
}

# check_build NAME COMPILER [FLAG...]
check_build() {
    build_chains "$@"
    capture_every_way
    assert_equal "$(chains core)" "$EXPECTED"
    assert_all_alike
}

# The same addresses come from a copy without symbols.
check_stripped() {
    build_chains "$@"
    strip -o app/stripped app/chains
    mv app/chains named
    mv app/stripped app/chains
    capture_every_way
    assert_equal "$(chains --exe named core)" "$EXPECTED"
    assert_equal "$(addresses core)" "$(addresses --exe named core)"
    assert_equal "$(report '[.threads[].end] | unique[]' core)" complete
    assert_all_alike
}

# step_through NAME COMPILER [FLAG...]: no stack is wrong, and nearly all are whole.
step_through() {
    need_x86
    need "$2"
    "$BUILD/tests/tools/shadow" "$(CORPUS_CC=$2 native_build "tour-$1" tour.c "${@:3}")" >steps
    # glibc's i386 _start calls a stub inside itself, and its CFI calls that outermost too.
    run grep -v '^whole\|^short\|^wrong [^ ]*`_start+' steps
    assert_output ""
    (($(grep -c ^whole steps) > 2000 && $(grep -c ^short steps) * 100 <= $(wc -l <steps) * ${SHORT_PERCENT:-0}))
}

@test "every address equals gdb's, on x86-64 and i386" {
    need gdb
    local bits
    for bits in 64 32; do
        build_chains "plain$bits" gcc "-m$bits"
        start_resting app/chains
        kernel_core
        # gdb guesses in assembly that has no CFI.
        bare=$(report '.threads[] | select(any(.frames[]; .function == "c_bare")).tid' core)
        assert_equal "$(addresses core | grep -v "^$bare ")" "$(gdb_addresses app/chains core | grep -v "^$bare ")"
    done
}

@test "gcc" { check_build plain64 gcc -m64; }
@test "gcc for i386" { check_build plain32 gcc -m32; }
@test "clang and lld" { need ld.lld && check_build lld clang -fuse-ld=lld; }
@test "static" { check_build static gcc -static; }
@test "static PIE for i386" { check_build static-pie gcc -m32 -static-pie; }
@test "no build id, not PIE" { check_build no-id gcc -no-pie -Wl,--build-id=none; }
@test "musl" { check_build musl musl-gcc; }
@test "musl, static and stripped" { check_stripped musl-static musl-gcc -static -Wl,--build-id; }
@test "no CFI and no frame pointers" { check_build bare gcc -fno-asynchronous-unwind-tables; }

# check_edge BITS
check_edge() {
    build_chains "edge$1" gcc "-m$1" -Wl,--section-start=.last=0x100000
    capture_every_way
    for core in core "full.$PID" "small.$PID" pack.tar.gz; do
        assert_equal "$(chains "$core" | grep c_edge)" "complete c_rest c_last c_edge c_thread"
    done
    assert_equal "$(report '.threads[].frames[] | select(.function == "c_last").pc' "full.$PID")" \
        "$(report '.modules[] | select(.path | endswith("/chains")).end' "full.$PID")"
}

@test "a return address just past the end of the program" { check_edge 64; }
@test "a return address just past the end of an i386 program" { check_edge 32; }

@test "frame pointers alone, stripped, are labelled so" {
    local bits
    for bits in 64 32; do
        check_stripped "fp$bits" gcc "-m$bits" -fno-asynchronous-unwind-tables -fno-omit-frame-pointer
        assert_equal "$(report '[.threads[].frames[] | select(.function == "c_plain").trust][]' --exe named core)" frame-pointer
    done
}

@test ".debug_frame, compressed, in the program or only in its debug file" {
    local trust='.threads[].frames[] | select(.function == "c_plain") | "\(.trust) \(.line > 0)"'
    check_build debug-frame gcc -g -gz -fno-asynchronous-unwind-tables
    assert_equal "$(report "$trust" "full.$PID")" "cfi true"
    build_chains debug-frame gcc
    objcopy --only-keep-debug app/chains app/chains.debug
    strip app/chains
    start_resting app/chains
    kernel_core
    assert_equal "$(chains core)" "$EXPECTED"
    assert_equal "$(report "$trust" --lines core)" "cfi true"
}

@test "a fault in the vDSO has its frame" {
    build_chains plain64 gcc
    start_resting app/chains
    capture --stacks
    assert_equal "$(report '[.threads[].frames[] | select(.module == "[vdso]")] | length > 0' core)" true
}

@test "below an overwritten return address the stack is lost, not guessed" {
    build_chains plain64 gcc
    start_resting app/chains smash
    capture
    assert_equal "$(chains core)" "complete c_rest c_inner main
lost c_rest c_handler"
    run -1 corestack core
    assert_output --partial "the stack is damaged"
}

@test "a coroutine's stack ends at its base" {
    local bits
    for bits in 64 32; do
        build_chains "plain$bits" gcc "-m$bits"
        start_resting app/chains coroutine
        capture
        assert_equal "$(chains core | grep c_plain)" "complete c_rest c_inner c_plain"
    done
}

@test "without the program, its frames are lost and no caller is guessed" {
    build_chains fp64 gcc -m64 -fno-asynchronous-unwind-tables -fno-omit-frame-pointer
    start_resting app/chains alone
    kernel_core
    rm app/chains
    assert_equal "$(report '.threads[] | "\(.end) \(.frames[-1].function) \(.frames | length)"' core)" "lost null 2"
}

@test "a stack of 100,000 frames is whole" {
    build_chains plain64 gcc
    start_resting app/chains deep 100000
    capture --stacks
    run -0 corestack --format folded core
    assert_equal "$(grep -o c_deep <<<"$output" | wc -l)" 100000
}

@test "each instruction: the loader, lazy binding, the vDSO, signals and clone3" {
    step_through plain gcc
}

@test "each instruction: stripped musl, which has no CFI" {
    SHORT_PERCENT=3 step_through musl musl-gcc -static -s
}

@test "each instruction: i386 without CFI" {
    SHORT_PERCENT=1 step_through bare32 gcc -m32 -static -fno-asynchronous-unwind-tables
}

@test "each instruction: more toolchains" {
    [[ -n ${LONG:-} ]] || skip "set LONG=1"
    step_through lld clang -fuse-ld=lld
    step_through fp gcc -static -s -fno-omit-frame-pointer -fno-asynchronous-unwind-tables
    SHORT_PERCENT=2 step_through plain32 gcc -m32
    SHORT_PERCENT=5 step_through musl-shared musl-gcc
}
