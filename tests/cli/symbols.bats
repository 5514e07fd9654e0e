#!/usr/bin/env bats
# Where names and lines of native frames come from.
load ../lib/common
load ../lib/cores
load ../lib/native

NAMED="complete c_rest c_inner main"
PROGRAM='.modules[] | select(.path | endswith("/chains"))'

# build_split [FLAG...]: a stripped app/chains, with its debug file and the whole program in away/.
build_split() {
    build_chains "debug$*" gcc -g "$@"
    mkdir -p away
    cp app/chains away/chains
    objcopy --only-keep-debug app/chains away/chains.dbg
    objcopy --strip-all --add-gnu-debuglink=away/chains.dbg app/chains
}

# Leaves the kernel's core, which blames the only thread.
crash_chains() {
    start_resting app/chains alone
    kernel_core
}

capture_chains() {
    start_resting app/chains alone
    capture "$@"
}

id_path() {
    readelf -n "$1" | sed -n 's|.*Build ID: \(..\)\(.*\)|.build-id/\1/\2.debug|p'
}

# assert_source WORD CHAIN [OPTION...] CORE
assert_source() {
    assert_equal "$(report "$PROGRAM.symbols" "${@:3}") $(chains "${@:3}")" "$1 $2"
}

# places [OPTION...] CORE: the program's frames with their lines.
places() {
    report '.threads[].frames[] | select(.file // "" | test("/corpus/")) |
        "\(.function):\(.line)\(if .inlined then " inlined" else "" end)"' "$@"
}

line_of() {
    grep -n "line of $2" "$ROOT/corpus/native/$1" | cut -d: -f1
}

assert_lines() {
    run places "$@"
    assert_line --index 1 "c_folded:$(line_of chains.c c_folded) inlined"
    assert_line --index 2 "c_inner:$(line_of chains.c c_inner)"
}

@test "a debug file is found by build id and by debuglink, in every documented place" {
    local place id
    build_split
    capture_chains
    id=$(id_path app/chains)
    mkdir dir root
    assert_source none complete core
    for place in "dir/$id" dir/chains.dbg "dir$PWD/app/chains.dbg" "root/usr/lib/debug/$id" \
        "root$PWD/app/chains.dbg" app/chains.dbg app/.debug/chains.dbg chains.dbg; do
        install -D away/chains.dbg "$place"
        assert_source debug-file "$NAMED" --debug-dir dir --sysroot root core
        rm "$place"
    done
    assert_source debug-file "$NAMED" --debug-dir away core
    assert_source symtab "$NAMED" --exe away/chains core
}

@test "a debug file of another build is refused, by build id or by checksum; a FIFO is not opened" {
    local id
    for id in sha1 none; do
        build_split "-Wl,--build-id=$id" -O1
        mv away/chains.dbg other.dbg
        build_split "-Wl,--build-id=$id"
        capture_chains
        mv other.dbg app/chains.dbg
        mkfifo chains.dbg
        assert_source none complete core
        run report "$PROGRAM | .detail, .remedy" --explain core
        assert_output --partial "app/chains.dbg is from another build"
        assert_output --partial "chains.dbg is not a readable, regular file"
        assert_output --partial "--debug-dir DIR"
        assert_source debug-file "$NAMED" --debug-dir away core
        rm chains.dbg
    done
}

@test "the order: sidecar, own table, debug file, MiniDebugInfo, exports, the core" {
    build_split -rdynamic
    objcopy --strip-debug --strip-symbol=c_rest --strip-symbol=main away/chains.dbg mini
    xz mini
    cp app/chains stripped
    cp away/chains away/chains.dbg app
    start_resting app/chains alone
    snapcore -o own "$PID" 2>/dev/null
    kernel_core 0x3f
    assert_source sidecar "$NAMED" "own.$PID"
    assert_source symtab "$NAMED" core
    objcopy --add-section .gnu_debugdata=mini.xz stripped app/chains
    assert_source debug-file "$NAMED" core
    rm app/chains.dbg
    assert_source minidebuginfo "$NAMED" core
    cp stripped app/chains
    assert_source dynsym "complete c_rest main" core
    rm app/chains
    assert_source core "complete c_rest main" core
    run corestack --explain core
    assert_output --partial "--exe FILE"
}

@test "a function that lost its name does not take a neighbour's, in a small core either" {
    local core
    build_chains plain64 gcc
    # What remains below them includes c_bare and frame_dummy, which have no size.
    objcopy --wildcard --strip-symbol='c_[!b]*' app/chains
    start_resting app/chains
    snapcore -o small --stacks "$PID" 2>/dev/null
    kernel_core
    for core in core "small.$PID"; do
        assert_equal "$(report '[.threads[].frames[] | select(.module // "" | endswith("/chains")) |
            .function // empty] | unique | join(" ")' "$core")" "_start c_bare main"
        assert_equal "$(chains "$core" | grep -c c_bare)" 1
    done
    run corestack core
    assert_output --regexp 'chains\+0x[0-9a-f]+'
}

@test "own DWARF gives lines and inlined calls: gcc, i386, clang, old and compressed forms" {
    local flags
    for flags in "gcc -g" "gcc -m32 -gdwarf-4" "clang -g" "gcc -g -gz=zlib-gnu" \
        "gcc -g -fno-asynchronous-unwind-tables -Wl,--compress-debug-sections=zstd"; do
        # shellcheck disable=SC2086 # They are words.
        build_chains "${flags// /}" $flags
        capture_chains --stacks
        assert_lines core
        kernel_core
        rm core.meta
        assert_lines core
    done
}

@test "a debug file gives lines for a crashing thread, and for the others with --lines" {
    build_split
    capture_chains
    assert_equal "$(places --debug-dir away core)" ""
    assert_lines --debug-dir away --lines core
    kernel_core
    rm core.meta
    assert_lines --debug-dir away core
}

@test "a dwz file is found under --debug-dir, and its absence is explained" {
    need dwz
    build_split
    cp away/chains.dbg twin
    mkdir away/.dwz
    dwz -m away/.dwz/common -M /usr/lib/debug/.dwz/common away/chains.dbg twin
    crash_chains
    assert_lines --debug-dir away core
    rm away/.dwz/common
    assert_source debug-file "$NAMED" --debug-dir away core
    run report "$PROGRAM.detail" --explain --debug-dir away core
    assert_output --partial "no lines without the dwz file"
}

@test "code that the linker discarded lends no lines and no unwind data" {
    need_x86
    mkdir app
    echo 'void unused(volatile int *p) { '"$(printf '*p += 1;\n%.0s' {1..2000})"' }' >unused.c
    # A file with nothing live would lose its DWARF too.
    echo '__attribute__((constructor)) void used(void) { *(volatile int *)&(int){0} = 1; }' >>unused.c
    gcc -g -O2 -pthread -fno-asynchronous-unwind-tables -ffunction-sections -Wl,--gc-sections \
        -o app/chains unused.c "$ROOT/corpus/native/chains.c"
    capture_chains
    assert_equal "$(chains core)" "$NAMED"
    assert_lines core
    assert_equal "$(report '.threads[].frames[].file // empty | select(test("unused"))' core)" ""
}

@test "C++ and Rust names are demangled, within a bound; a lambda has its inlined calls" {
    need g++
    start_resting "$(CORPUS_CC=g++ native_build names names.cpp -g -O1)"
    capture
    run places core
    assert_line --index 0 "wait_forever:$(line_of names.cpp wait_forever) inlined"
    assert_line --index 1 --partial "::{lambda()#1}::operator()() const:$(line_of names.cpp 'the lambda')"
    assert_line --index 2 --regexp '^shop::Cart<long>::total\(long const&\):'
    assert_line --index 3 --regexp '^_Z8enormous.{,300}$'
    assert_line --index 4 --regexp '^shop::cart::total:'
    assert_line --index 5 --regexp '^shop::cart::checkout:'
}

serves() {
    DEBUGINFOD_CACHE_PATH=$(mktemp -d "$PWD/probe.XXXX") corestack --debuginfod core | grep -q c_inner
}

@test "debuginfod gives names, lines and the program itself, and only when asked" {
    need debuginfod
    build_split
    crash_chains
    run report "$PROGRAM.detail" --explain --debuginfod core
    assert_output --partial "DEBUGINFOD_URLS names no server"
    # The server listens on every interface, so it gets a network that has only loopback.
    need ip
    unshare -rn true || skip "there are no network namespaces here"
    start unshare -rn sh -c 'ip link set lo up && echo ready && exec debuginfod -F -d :memory: -c 1 away'
    corestack() { nsenter --preserve-credentials -U -n -t "$PID" "$BUILD/corestack" "$@"; }
    export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
    wait_for serves
    LD_DEBUG=files run corestack --lines core
    refute_output --regexp 'libdebuginfod|c_inner'
    assert [ ! -e cache ]
    assert_source debug-file "$NAMED" --debuginfod core
    assert_lines --debuginfod core
    rm app/chains
    assert_equal "$(chains core)" lost
    assert_equal "$(chains --debuginfod core)" "$NAMED"
}

@test "a damaged program or debug file still gives a report" {
    local seed
    build_split
    start_resting app/chains
    kernel_core
    cp away/chains whole
    for ((seed = 0; seed < ${DAMAGE_ROUNDS:-20}; seed++)); do
        cp whole app/chains
        if ((seed % 2)); then
            strip app/chains
            "$ROOT/tests/lib/damage_module.py" "$seed" away/chains.dbg app/chains.debug
        else
            "$ROOT/tests/lib/damage_module.py" "$seed" whole app/chains
        fi
        run timeout 60 corestack --lines core
        ((status <= 1)) || fail "seed $seed: status $status: $output"
        assert_output --partial pause
    done
}
