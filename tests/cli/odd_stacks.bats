#!/usr/bin/env bats
# What a stacks-only core and a pack keep of stacks that are hard to delimit.
load ../lib/common
load ../lib/snapshot

setup() {
    common_setup
    PROGRAM=$(native_build odd_stacks odd_stacks.c -fno-optimize-sibling-calls)
    PASSWORD=EnVvEnVvEnVvEnVv start "$PROGRAM" ArGgArGgArGgArGg
}

@test "alternate, overflowed, wedged and coroutine stacks agree with the full core" {
    snapcore -a -o full "$PID"
    snapcore -a --stacks -o small "$PID"
    findings "full.$PID" >full.json
    same_findings full.json "small.$PID"
    same_findings full.json -p "$PID"
    assert_regex "$(functions_of signalled <full.json)" \
        'on_signal.*on_signal.* signalled .*complete$'
    assert_regex "$(functions_of overflowed <full.json)" 'on_signal.*descend overflowed .*complete$'
    assert_regex "$(functions_of odd_stacks <full.json)" 'main .*complete$'
    assert_regex "$(functions_of coroutine <full.json)" 'rest on_coroutine'
}

@test "gdb follows a stacks-only core across the alternate stack" {
    snapcore --stacks "$PID"
    run gdb -nx -batch -ex 'thread apply all bt' "$PROGRAM" "core.$PID"
    assert_output --regexp 'signal handler called.* in signalled'
    assert_output --partial ' in overflowed'
    assert_output --partial ' in main'
}

@test "a stacks-only core has no data, and with -a nothing from beside the stacks" {
    snapcore -a -o full "$PID"
    assert_equal "$(planted "full.$PID")" "HeAp EnVv ArGg DuMp ReGs"
    snapcore --stacks "$PID"
    assert_equal "$(planted "core.$PID" "core.$PID.meta")" ""
    assert_regex "$(findings "core.$PID" | functions_of undumpable)" 'lost$'
    snapcore -a --stacks "$PID"
    assert_equal "$(planted "core.$PID")" "EnVv DuMp ReGs"
}

@test "a pack has no local variables, nor data from registers" {
    snapcore -a "$PID"
    corestack --pack bug.tar.gz "core.$PID" || (($? == 1))
    assert_equal "$(planted bug.tar.gz)" ""
    findings "core.$PID" >full.json
    same_findings full.json bug.tar.gz
}

@test "memory that was not kept is missing in gdb, not zeros" {
    snapcore --stacks "$PID"
    run gdb -nx -batch -ex "x/gx \$sp" -ex "x/gx \$sp - 1024" "$PROGRAM" "core.$PID"
    assert_equal "$(grep -c 'Cannot access memory' <<<"$output")" 1
}

@test "untouched pages of a live stack stay untouched" {
    snapcore --stacks "$PID"
    corestack -p "$PID" >/dev/null || (($? == 1))
    kill -HUP "$PID"
    wait_for grep -q resident "$OUT"
    assert_equal "$(tail -1 "$OUT")" "resident 0"
}

@test "a pack of a kernel core has the crash, but no command line" {
    [[ $(</proc/sys/kernel/core_pattern) == core ]] || skip "core_pattern sends cores elsewhere"
    prlimit --pid "$PID" --core=unlimited || skip "core files are not allowed"
    kill -ABRT "$PID"
    wait "$PID" || true
    mv core* kernel
    assert_regex "$(planted kernel)" 'EnVv ArGg'
    corestack --pack bug.tar.gz kernel || (($? == 1))
    assert_equal "$(planted bug.tar.gz)" ""
    findings kernel >full.json
    same_findings full.json bug.tar.gz
    assert_equal "$(jq -r .crash.signal found.json)" SIGABRT
}

@test "a pack that cannot be written is an error, and leaves nothing" {
    run -2 corestack --pack missing/bug.tar.gz -p "$PID"
    assert_output --partial missing/bug.tar.gz
    assert [ ! -e missing ]
}

# assert_spared FILE COMMAND...
assert_spared() {
    cp "$1" before
    run "${@:2}"
    assert_failure
    assert_output --partial "would be lost"
    cmp before "$1"
}

@test "a pack replaces an earlier pack by any name, and nothing else" {
    snapcore -a --stacks "$PID"
    local core=core.$PID file
    echo notes >report.txt
    tar czf core.tar.gz "$core"
    tar czf lookalike.tar.gz report.txt "$core" "$core.meta"
    for file in "$core" "$core.meta" report.txt core.tar.gz lookalike.tar.gz; do
        assert_spared "$file" corestack --pack "$file" -p "$PID"
    done
    assert_spared core.tar.gz corestack --pack core.tar.gz core.tar.gz
    for _ in 1 2; do
        run corestack --pack bug "$core"
        assert_line "bug holds:"
    done
    ln -s bug link
    assert_spared bug corestack --pack bug link
    assert_spared bug sh -c 'corestack --pack bug - <bug'
}

@test "snapcore replaces an earlier core and sidecar, and nothing else" {
    for _ in 1 2; do
        snapcore --stacks "$PID"
        snapcore --stacks -z "$PID"
    done
    echo log | tee "a.$PID" "b.$PID.meta" | zstd >"c.$PID.zst"
    assert_spared "a.$PID" snapcore -o a "$PID"
    assert_spared "b.$PID.meta" snapcore --stacks -o b "$PID"
    assert_spared "c.$PID.zst" snapcore -z -o c "$PID"
}

@test "--stacks --stdout needs no writable disk" {
    unshare -m true || skip "no mount namespaces"
    # shellcheck disable=SC2016 # The inner shell expands it.
    unshare -m sh -c 'for m in $(findmnt -rno TARGET); do mount -o remount,bind,ro "$m"; done
        cd "$PWD" && ! touch probe /tmp/probe && snapcore --stacks --stdout "$0"' "$PID" | cat >dump
    assert_regex "$(findings dump | functions_of wedged)" 'rest wedged .*complete$'
}
