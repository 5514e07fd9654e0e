#!/usr/bin/env bats
# The same binaries with the newest libelf and libdw, whose ABI is that of the oldest.
# `tests/ship elfutils` also compiles against their headers.
load ../lib/common
load ../lib/cores
load ../lib/native

with_newest() {
    local libraries=$TOOLS/elfutils/lib
    LD_PRELOAD="$libraries/libelf.so.1 $libraries/libdw.so.1" \
        ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 "$@"
}

assert_same_report() {
    corestack --format json --lines "$1" >oldest.json
    with_newest "$BUILD/corestack" --format json --lines "$1" >newest.json
    assert diff oldest.json newest.json
}

@test "the newest elfutils gives the same frames, names and lines" {
    [[ -e $TOOLS/elfutils/lib/libdw.so.1 ]] || skip "conda-forge's elfutils is not installed"
    run with_newest ldd "$BUILD/corestack"
    assert_output --partial "$TOOLS/elfutils/lib/libdw"
    refute_output --partial "libdw.so.1 => /"
    CK_DEFAULT_TIMEOUT=60 with_newest "$BUILD/tests/unit/native_test"
    assert_same_report "$ROOT/corpus/captures/v1/shop.core.zst"
    local flags
    for flags in -gsplit-dwarf "-gz -static -fno-asynchronous-unwind-tables" -m32; do
        need_x86
        # shellcheck disable=SC2086 # Several flags.
        gcc -O2 -g $flags -D_GNU_SOURCE -pthread -o chains "$ROOT/corpus/native/chains.c"
        start_resting ./chains
        kernel_core
        assert_same_report core
        assert grep -q 'chains\.c' newest.json
    done
}
