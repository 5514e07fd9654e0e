# What the tests of every CPU ask of corpus/native/cpu_chains.c and corpus/java/Resting.java.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and `run` sets $lines.
load ../lib/frames
load ../lib/objects

# The flags of each way to build cpu_chains.c, by name.
chains_flags() {
    echo -fno-optimize-sibling-calls
    case $1 in
    signed) echo -mbranch-protection=pac-ret+leaf ;;
    no-cfi) echo -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables \
        -Wl,--build-id=none ;;
    esac
}

chain_of() {
    assert_chain "$(functions_of report.json ".name == \"$1\"")" "${@:2}" '+^run$'
}

# has_known_chains: report.json is of cpu_chains.c.
has_known_chains() {
    holds 'all(.threads[]; .end == "complete")'
    holds 'all(.threads[].frames[]; .function // "" | startswith("$") | not)'
    holds 'all(.threads[].frames | map(select(.inlined | not).pc); . as $pcs |
        all(range(1; length); $pcs[.] != $pcs[. - 1]))'
    chain_of leaf '+^spin$' '+^leaf$'
    chain_of clock_reader '^clock_reader$'
    chain_of roomy '^rest$' '+^roomy$'
    chain_of locking pthread_mutex_lock '+^locking$'
    chain_of faulting '^rest$' '+^on_fault$' '+sigreturn' '+^store$' '+^faulting$'
    chain_of signalled '^rest$' '+^on_plain_signal$' '+sigreturn' 'raise|gsignal' \
        '+^on_plain_signal$' '+sigreturn' 'raise|gsignal' '+^signalled$'
    holds '.threads[0].tid as $main | thread("locking").wait.owner.tid == $main'
}

# reads_kernel_core CORE [OPTION...]: of cpu_chains.c after SIGABRT. It is read as it is, and as a
# kernel from before NT_FILE would have written it.
reads_kernel_core() {
    local core
    LC_ALL=C sed 's/ELIFCORE/????CORE/' "$1" >old.core
    run -1 cmp -s "$1" old.core
    for core in "$1" old.core; do
        corestack --format json "${@:2}" "$core" >report.json
        holds 'all(.threads[]; .end == "complete") and .crash.signal == "SIGABRT"'
        assert_chain "$(functions_of report.json 'any(.frames[]; .function == "faulting")')" \
            '^on_fault$' '+sigreturn' '+^store$' '+^faulting$' '+^run$'
    done
}

# has_every_mode: report.json is of Resting.java, and its compiled cases were compiled.
has_every_mode() {
    holds 'any(thread("c1").frames[]; .function == "Resting.warm" and .mode == "c1")'
    holds 'any(thread("c2").frames[]; .function == "Resting.inlinedOnce" and .inlined and .locks)'
    holds 'any(thread("sleep").frames[]; .mode == "interpreted")'
    holds 'all(.threads[]; .end == "complete") and .warnings == []'
    waits_for c2-blocked monitor owner
}

# equals_saved_dump FOLDER: the JVM's own dump is resting.txt there.
equals_saved_dump() {
    "$ORACLE" report.json "$1/resting.txt"
    has_every_mode
}

# explains_leaks CORE: a full core of `Leaking 25000 map frame`, with -Xmx32m.
explains_leaks() {
    corestack heap --format json "$1" >report.json
    holds 'first(.suspects[] | select(.piles[0].class == "Leaking$Order")) |
        .piles[0].count == 25000 and [.path[].field] == ["REGISTRY", "orders", null]'
    holds 'first(.suspects[] | select(.piles[0].class == "Leaking$Session")) |
        .piles[0].count == 25000 and .root.function == "Leaking.collectSessions"'
    holds '.warnings == []'
    corestack info --format json "$1" >report.json
    holds '([.memory[].resident] | add) == .resident and .warnings == []'
    holds 'first(.memory[] | select(.kind == "other")).resident < .resident * 0.05'
    corestack info "$1" | grep -E "^  MaxHeapSize = $((32 << 20)) +command line"
    corestack --values --thread collector "$1" | grep -x ' *count = 25000'
}

# explains_fault CORE HS-ERR [OPTION...]: of Faulting.java.
explains_fault() {
    corestack --format json --full --values "${@:3}" "$1" >report.json
    holds '.crash.signal == "SIGSEGV" and all(.threads[]; .end == "complete")'
    holds 'any(thread("faulting-request-handler").frames[]; .function == "Faulting.store")'
    run -0 "$ROOT/tests/lib/hs_err.py" "$2" report.json
    assert_output --partial 'signal pc address tid thread'
}

# are_possible_calls FILE [OPTION...]: judges reports of Busy.java. The JDK's own classes are not
# checked, since this machine's may be of another build.
are_possible_calls() {
    run "$ROOT/tests/lib/calls.py" "${@:2}" "$(java_classes Busy)" <"$1"
    echo "# ${lines[-1]}" >&3
    assert_success
}
