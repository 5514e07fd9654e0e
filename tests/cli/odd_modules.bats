#!/usr/bin/env bats
# Modules and debug files that are unusual, hostile or past a limit, in bounded time and memory.
load ../lib/common
load ../lib/capped
load ../lib/cores
load ../lib/native

WHOLE="complete c_rest c_odd main"

# build_odd [FLAG...]
build_odd() {
    need_x86
    "${CORPUS_CC:-gcc}" -O2 -D_GNU_SOURCE -o odd "$ROOT/corpus/native/odd_module.c" "$@"
}

# crash_odd [FLAG...]: leaves the program as "odd", and the kernel's core of it.
crash_odd() {
    build_odd "$@"
    start_resting ./odd
    kernel_core
}

edit_module() {
    "$ROOT/tests/lib/elfedit.py" "$@"
}

# assert_noted TEXT: the stack is whole, and --explain says that about the program.
assert_noted() {
    assert_equal "$(chains core)" "$WHOLE"
    run report '.modules[] | select(.path | endswith("/odd")).detail' --explain core
    assert_output --partial "$1"
}

# run_measured ARGUMENT...: leaves report.json, which took less than 5 s of CPU time and 1 GiB.
run_measured() {
    /usr/bin/time -q -o usage -f '%U %S %M' "$BUILD/corestack" --format json "$@" >report.json
    # shellcheck disable=SC2016 # They are awk's variables.
    grep -q libasan "$BUILD/corestack" || assert awk '{ exit !($1 + $2 < 5 && $3 < 1048576) }' usage
}

detail_of_odd() {
    jq -r '.modules[] | select(.path | endswith("/odd")).detail' report.json
}

odd_name() {
    report '.threads[0].frames[2].function' core
}

@test "unwind data that would fault, exhaust or mislead libdw is passed over, with an index or not" {
    local flag index
    local deref_size='.cfi_escape 0xf,4,0x77,0,0x94,4'
    local overflowing_division='.cfi_escape 0xf,12,0xf,0,0,0,0,0,0,0,0x80,0x11,0x7f,0x1b'
    for flag in "CFI=\"$deref_size\"" "CFI=\"$overflowing_division\"" 'START="simple"' \
        'CFI=".cfi_undefined 20000000; .cfi_remember_state; .cfi_remember_state"' \
        'CFI=".cfi_undefined 200; .rept 200000; .cfi_remember_state; .endr"'; do
        for index in --eh-frame-hdr --no-eh-frame-hdr; do
            crash_odd "-D$flag" "-Wl,$index"
            assert_equal "$flag $(chains core)" "$flag $WHOLE"
            assert_equal "$(report '[.threads[0].frames[2, 3].trust] | join(" ")' core)" "cfi frame-pointer"
        done
    done
}

@test "unwind data that names the wrong register for the return address repeats no frame" {
    crash_odd '-DCFI=".cfi_return_column %r12; .cfi_same_value %r12"'
    run chains core
    assert_output --regexp '^lost c_rest c_odd( main)?$'
}

@test "a function without a size has the extent of its FDE" {
    local flag flags=(-pie -static '-DCFI=".fill 5000,1,0x90"' '-DCFI=".cfi_sections .debug_frame"')
    for flag in "${flags[@]}"; do
        crash_odd -DUNSIZED -fno-asynchronous-unwind-tables "$flag"
        assert_equal "$flag $(odd_name)" "$flag c_odd"
    done
    crash_odd -DUNSIZED '-DCFI=".globl c_odd"' -rdynamic -s
    assert_equal "$(odd_name)" c_odd
}

@test "a name that would take the demangler for ever stays mangled" {
    local name=_Z1fDpFv1AIiiE i digits=0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ
    for ((i = 0; i < 35; i++)); do
        name+="S_IS${digits:i:1}_S${digits:i:1}_S${digits:i:1}_E"
    done
    for name in "${name}E" _RNvMINvC1a1bFGzzzzzzzzzz_EuEu1c; do
        crash_odd "-DNAME=\"$name\""
        assert_equal "$(odd_name)" "$name"
    done
}

@test "a name that is too long is cut and marked" {
    crash_odd "-DNAME=\"$(printf 'a%.0s' {1..5000})\""
    assert_equal "$(odd_name)" "$(printf 'a%.0s' {1..4096})…"
}

@test "no FIFO is opened that a dwz file or a split unit names" {
    need dwz
    crash_odd -g
    cp odd twin
    dwz -m common -M "$PWD/common" odd twin
    mv common whole
    mkfifo common
    assert_noted "common is not a readable, regular file"
    # libdw also takes this spelling for the link.
    objcopy --rename-section .gnu_debugaltlink=.zgnu_debugaltlink odd
    assert_equal "$(chains core)" "$WHOLE"
    crash_odd -g -gsplit-dwarf
    rm ./*.dwo
    mkfifo odd-odd_module.dwo odd.dwp
    assert_noted "no lines without the .dwo files"
    # The line table alone would give c_rest the line of the call that is inlined in it.
    assert_equal "$(report '.threads[0].frames[1] | "\(.function) \(.line > 0)"' core)" "c_rest false"
}

@test "split DWARF gives the same lines and inlined calls as whole DWARF" {
    local places='[.threads[0].frames[] | "\(.function):\(.line)"] | join(" ")' whole version
    crash_odd -g
    whole=$(report "$places" core)
    assert_regex "$whole" 'wait_for_a_signal:[0-9]+ c_rest:[0-9]+'
    for version in 4 5; do
        crash_odd "-gdwarf-$version" -gsplit-dwarf
        assert_equal "$(report "$places" core)" "$whole"
    done
}

@test "DWARF past a limit costs only that module's lines, and little time and memory" {
    crash_odd -gdwarf-4
    cp odd whole
    local edit edits=("inflate .debug_info 1000" "slow_entries ranges")
    # The sanitizer serves small blocks from memory that it has reserved, where no limit sees them.
    grep -q libasan "$BUILD/corestack" || edits+=("many_rows 24" "many_files 100000 10000")
    [[ -z ${LONG:-} ]] || edits+=("many_units 100000" "slow_entries attributes")
    for edit in "${edits[@]}"; do
        cp whole odd
        # shellcheck disable=SC2086 # An edit is several words.
        edit_module odd $edit
        run_measured --lines --explain core
        assert_regex "$edit $(detail_of_odd)" "its DWARF is past the limit on (memory|time)"
        assert_equal "$(jq -c '[.threads[0] | .end, (.frames[0, 1] | .function, .line > 0)]' report.json)" \
            '["complete","pause",true,"c_rest",false]'
    done
}

@test "MiniDebugInfo or a symbol table past the limit costs only names" {
    crash_odd
    mv odd whole
    head -c 40M /dev/zero | xz -0 >zeros.xz
    objcopy --strip-all --add-section .gnu_debugdata=zeros.xz whole odd
    WHOLE=complete assert_noted ".gnu_debugdata is past the limit on memory"
    cp whole odd
    edit_module odd stretch_section .symtab 2000
    run_measured --explain core
    assert_regex "$(detail_of_odd)" "a symbol table is past the limit on memory"
    assert_equal "$(jq -c '.threads[0] | [.end, .frames[0].function]' report.json)" '["complete","pause"]'
}

@test "MiniDebugInfo is unpacked once, however often it was packed" {
    crash_odd
    mv odd whole
    # An empty stream, then terabytes of the padding that may follow one.
    { xz </dev/null | xz | xz && head -c 16M /dev/zero | xz -0 | repeat 2000 | xz -0 | repeat 100; } >nested.xz
    objcopy --strip-all --add-section .gnu_debugdata=nested.xz whole odd
    assert_equal "$(chains core)" complete
}

@test "a module is rebuilt from memory up to the limit, and past it there is a warning" {
    build_odd
    start_resting ./odd
    kernel_core 0x3f
    mv odd gone
    local trust='.threads[0] | "\(.end) \(.frames[2].trust)"'
    edit_module core stretch gone 190
    assert_equal "$(MEBIBYTES=448 report "$trust" core)" "complete cfi"
    edit_module core stretch gone 193
    MEBIBYTES=160 assert_warning "odd is past the limit of 192 MiB" core
    assert_equal "$(report '.threads[0].frames[0].function' core)" pause
    assert_equal "$(chains --exe gone core)" "$WHOLE"
}

@test "a module that is cut while it is read gets one line" {
    need gdb
    crash_odd -static
    run gdb -nx -batch -ex 'handle SIGBUS nostop noprint' -ex 'tbreak symbols_find' -ex run \
        -ex 'shell truncate -s 1 odd' -ex continue --args "$BUILD/corestack" core
    assert_output --regexp 'cut short while it was being read.*exited with code 02'
}

@test "a debug file from eu-strip is not taken for the program" {
    need eu-strip
    crash_odd -g3
    eu-strip -f odd.debug odd
    assert_warning "only a debug file" --exe odd.debug core
    assert_equal "$(chains --exe odd.debug core)" "$WHOLE"
}

@test "a program without section headers unwinds, and has its exported names" {
    build_odd -rdynamic
    edit_module odd drop_sections
    start_resting ./odd
    kernel_core
    assert_equal "$(chains core)" "complete c_rest main"
}

@test "the parent's side of musl's clone is not a thread's start" {
    need musl-gcc
    CORPUS_CC=musl-gcc build_odd -static
    [[ $(</proc/sys/kernel/core_pattern) == core ]] || skip "core_pattern sends cores elsewhere"
    ulimit -Sc "$(ulimit -Hc)"
    start ./odd clone
    # The parent takes the signal when the child is gone, before it leaves clone.
    kill -ABRT "$PID"
    kill -KILL "$(<"/proc/$PID/task/$PID/children")"
    wait "$PID" || true
    assert_equal "$(chains core)" "complete c_clone main"
}
