#!/usr/bin/env bats
# corestack's options, formats and exit statuses.
# shellcheck disable=SC2016,SC2154 # Class names have dollars, and `run` sets stderr.
load ../lib/common
load ../lib/report

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    use_jdk 17
    # The JVM gives one waiter of a monitor a timed sleep, so eleven shoppers have equal stacks.
    start_locks -Xint mixed contention
    snapcore --stacks -o locks "$PID"
    export CORE=$PWD/locks.$PID
    start_java Hostile
    snapcore --stacks -o hostile "$PID"
    export HOSTILE=$PWD/hostile.$PID
    stop_started
}

json() {
    corestack --format json "${@:2}" "$CORE" | jq -rc "$1"
}

own_names() {
    sed -n 's/^"\(.*\)" os_prio=.*/\1/p' "$1" | sort
}

@test "jstack: states, frames and lock lines equal the JVM's own on five JDKs" {
    for jdk in 8 11 17 21 25; do
        use_jdk $jdk
        start_java -XX:+UseG1GC Resting
        corestack --format jstack -p "$PID" >ours
        LC_ALL=C.UTF-8 thread_dump >theirs
        stop_started
        "$ROOT/tests/lib/oracle.py" ours theirs
        "$ROOT/tests/lib/strict_dump.py" ours
        # The JVM's own threads have their whole names.
        assert_equal "$(comm -13 <(own_names ours) <(own_names theirs) | grep '.\{16\}')" ''
        # The oracle passes over module names.
        assert_equal "$(grep -m 1 'at java.lang.Thread.run(' ours)" \
            "$(grep -m 1 'at java.lang.Thread.run(' theirs)"
    done
}

@test "jstack: has what thread dump analysers look for" {
    run -0 corestack --format jstack "$CORE"
    assert_line --index 1 --regexp '^Full thread dump OpenJDK .*\(17.*\):$'
    assert_equal "$(grep -c '^".*prio=[0-9].* tid=0x[0-9a-f]* nid=0x[0-9a-f]* [a-z]' <<<"$output")" \
        "$(json '.threads | length')"
    assert_output --regexp $'Locked ownable synchronizers:\n\t- <0x[0-9a-f]{16}> \\(a java.util.conc'
    assert_output --regexp $'"VM Periodic Task Thread" [^\n]*\n+Found one Java-level deadlock:\n=+\n"mixed-'
    assert_line 'Found 1 deadlock.'
    "$ROOT/tests/lib/strict_dump.py" - <<<"$output"
    refute_output --partial libjvm
    run -0 corestack --format jstack --frames all "$CORE"
    assert_line --regexp $'^\tat Java_Locks_lockMutex\\(libmutexes.so\\+0x[0-9a-f]+\\)$'
}

@test "text: groups, folds, puts busy threads first and idle ones in a line" {
    run -0 corestack "$CORE"
    assert_line --index 0 --regexp '^Process +[0-9]+ java, parent [0-9]+, 0 children, .*captured 20'
    assert_line --index 1 --regexp '^JVM +OpenJDK .* 17\..* collector, up '
    assert_line --regexp '^12 threads "shopper-.* and 9 more: BLOCKED .*\[whole stack\]$'
    assert_line '  + recursion: these 2 frames 60 times'
    assert_line --regexp '^    libmutexes.so`Java_Locks_lockMutex\+0x[0-9a-f]+$'
    assert_output --regexp $'Ledger.hold\\([^\n]*\n      - waiting to lock <0x[0-9a-f]+> \\(a Locks'
    assert_output --regexp $'\n"mixed-1" .*\n"auditor" .*\n12 threads '
    assert_output --regexp $'\n[0-9]+ idle JVM threads .*Finalizer'
    assert_equal "$(sed -n '/ idle JVM threads /,$p' <<<"$output" | awk 'length > 100')" ""
    refute_output --partial $'\e'
}

@test "text: a summary comes before the stacks, and frames are left out only where they repeat" {
    run -0 corestack "$CORE"
    assert_output --regexp '
SUMMARY: [^
]*
 +1 "mixed-1" +deadlocked +in ReentrantLock.lock, at Locks.Stock.acquire.Locks.java:[0-9]+.
.* 1 "auditor" +sleeping +in Thread.sleep, at Locks.writeSlowly[^
]*
 +12 "shopper-\*" +blocked +at Locks.Ledger.hold[^
]*
 +[0-9]+ of the JVM +idle

"mixed-1" '
    assert_line --regexp '^    \.\.\. 12[0-9] more frames, as in "mixed-1" above$'
    refute_output --regexp 'call_stub|start_thread'
    for whole in --full --thread=mixed-2; do
        run -0 corestack $whole "$CORE"
        assert_output --regexp 'Thread.run.*call_stub.*start_thread'
        refute_output --partial 'more frames'
    done
    assert_equal "$(json '[.summary[].count] | add')" "$(json '.threads | length')"
    assert_equal "$(json '.summary[4] | [.count, .names, .doing, .idle, .frame.function]')" \
        '[12,"shopper-*","blocked",false,"Locks$Ledger.hold"]'
}

@test "--full prints every thread and every frame" {
    run -0 corestack --full "$CORE"
    assert_equal "$(grep -c '^".*\[whole stack\]$' <<<"$output")" "$(json '.threads | length')"
    assert_equal "$(grep -c '^    Locks.relay(' <<<"$output")" $((16 * 60))
}

@test "json: follows its schema, with one line for each core" {
    corestack --format json --explain "$CORE" "$HOSTILE" >report.json
    assert_equal "$(assert_valid_json report.json)" "2 valid"
    assert_equal "$(json '.contention[0] | [.kind, .owner.name, .waiters]')" '["monitor","auditor",12]'
}

@test "folded: the outermost frame first, and counts that add up" {
    run -0 corestack --format folded --frames java "$CORE"
    assert_line --regexp '^java.lang.Thread.run;.*;Locks.Ledger.hold 12$'
    assert_equal "$(corestack --format folded "$CORE" | awk '{ sum += $NF } END { print sum }')" \
        "$(json '.threads | length')"
}

@test "--frames, --signatures and --depth" {
    assert_equal "$(json '[.threads[].frames[].kind] | unique')" '["java","native","stub"]'
    assert_equal "$(json '[.threads[].frames[].kind] | unique' --frames java)" '["java"]'
    assert_equal "$(json '[.threads[].frames[].kind] | unique' --frames native)" '["native"]'
    run -0 corestack --signatures "$CORE"
    assert_line --partial 'Locks.lockMutex(I)V (Native Method)'
    assert_equal "$(json '.threads | map([(.frames | length), .end]) | unique' --depth 2)" \
        '[[2,"truncated"]]'
    run -0 corestack --depth 2 "$CORE"
    assert_line 'Stacks    all whole'
    assert_line '    ... more frames, past --depth'
    refute_output --partial 'not whole'
    for format in json jstack folded html; do
        run -0 corestack --depth 2 --format $format "$CORE"
    done
}

@test "--thread selects by id, name or pattern" {
    local tid
    tid=$(json '.threads[] | select(.name == "mixed-2").tid')
    assert_equal "$(json '[.threads[].name]' --thread "$tid" --thread auditor)" '["mixed-2","auditor"]'
    assert_equal "$(json '.threads | length' --thread 'shopper-1?')" 3
    run -0 corestack --thread Finalizer "$CORE"
    assert_line --partial 'Finalizer.java'
    refute_output --partial shopper
    run -2 --separate-stderr corestack --thread nobody "$CORE"
    assert_output ''
    assert_regex "$stderr" '^corestack: no thread matches'
}

@test "--explain covers the JVM, the sidecar and each module" {
    run -0 corestack --explain "$CORE"
    assert_line --regexp '^  jvm: '
    assert_line --regexp '^  sidecar: '
    assert_line --regexp '/libmutexes.so: [a-z]+'
}

@test "colour only on a terminal, and not with NO_COLOR" {
    TERM=xterm NO_COLOR='' run -0 script -qec "corestack $CORE" /dev/null
    assert_output --partial $'\e[1;31mDEADLOCK'
    TERM=xterm NO_COLOR=1 run -0 script -qec "corestack $CORE" /dev/null
    refute_output --partial $'\e'
}

@test "a closed pipe ends it quietly; a failed write is an error" {
    run -0 bash -c "set -o pipefail; corestack --format json '$CORE' | head -c 1"
    assert_output '{'
    for format in text json jstack folded html; do
        run -2 bash -c "corestack --format $format '$CORE' >/dev/full"
        assert_output --regexp '^corestack: cannot write the report: No space left'
    done
}

@test "wrong usage is 64, no report 2, and one bad core of several 1" {
    for arguments in '' '--format xml x' '--frames c x' '--depth 0 x' '-p x' '-p 1 x' '--pack p x y'; do
        # shellcheck disable=SC2086 # They are several words.
        run -64 corestack $arguments
    done
    run -2 corestack 1234
    assert_output --partial 'use -p 1234'
    run -1 corestack $'missing\e[2J' "$CORE"
    assert_line --partial 'missing\u001b[2J'
    assert_line --partial DEADLOCK
}

@test "hostile thread names stay text in every format" {
    for format in text json jstack folded html; do
        corestack --format $format "$HOSTILE" >report
        LC_ALL=C run -1 grep -P '[\x00-\x08\x0b-\x1f]|\xc2\x9b|\xe2\x80\xae|^"forged' report
    done
    assert_equal "$(corestack --format json "$HOSTILE" | jq '.threads[].name | select(test("forged"))
        | startswith("esc\u001b]0;title\u0007\u001b[2J\u009b31m\u202e\r\n")')" true
}

@test "--help and bash completion know the same options" {
    # shellcheck source=/dev/null
    . "$ROOT/src/completion.bash"
    run -0 corestack --version
    assert_output --regexp '^corestack [0-9]+\.[0-9]+'
    for tool in corestack snapcore; do
        local options
        options=$($tool --help | grep -Po '^ +(-., )?\K--[a-z-]+' | sort)
        COMP_WORDS=("$tool" --) COMP_CWORD=1 _corestack_complete "$tool" -- "$tool"
        assert_equal "$(printf '%s\n' "${COMPREPLY[@]}" | sort)" "$options"
    done
    COMP_WORDS=(corestack --format js) COMP_CWORD=2 _corestack_complete corestack js --format
    assert_equal "${COMPREPLY[*]}" "json jstack"
    COMP_WORDS=(corestack heap -f js) COMP_CWORD=3
    _corestack_complete corestack js -f
    assert_equal "${COMPREPLY[*]}" json
    COMP_WORDS=(corestack heap --hp) COMP_CWORD=2
    _corestack_complete corestack --hp heap
    assert_equal "${COMPREPLY[*]}" --hprof
}
