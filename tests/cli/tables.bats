#!/usr/bin/env bats
# A JVM whose tables differ from those that we know.
# shellcheck disable=SC2030,SC2031 # Each test sets its output anew.
load ../lib/common
load ../lib/objects

# without_name NAME: report.json of a real core in which no table entry has that name any more.
without_name() {
    use_jdk debian
    start_java Shop
    snapcore "$PID"
    rm "core.$PID.meta"
    LC_ALL=C sed -i "s/$1\\x00/?${1#?}\\x00/g" "core.$PID"
    run -1 corestack --format json "core.$PID"
    echo "$output" >report.json
}

@test "a missing field costs only what needs it, and the report names it" {
    without_name _source_file_name_index
    holds 'any(.warnings[]; contains("_source_file_name_index"))'
    holds 'all(.threads[]; .end == "complete") and (.deadlocks | length == 1)'
    holds 'any(.threads[].frames[]; .function == "Shop.restock" and .file == null and .line > 0)'
}

@test "without a field that every Java frame needs, stacks are lost and none is invented" {
    without_name _constMethod
    holds 'any(.warnings[]; contains("Method::_constMethod"))'
    holds 'all(.threads[].frames[]; .kind != "java")'
    holds '.threads[] | select(.name == "orders") | .end == "lost"'
}

@test "the sidecar has the address of libjvm's unexported variables, as nm gives it" {
    use_jdk debian
    start_java Shop
    snapcore --stacks "$PID"
    read -r range _ _ _ _ libjvm < <(grep 'libjvm.so$' "/proc/$PID/maps")
    offset=$(nm "$libjvm" | awk '$3 == "_ZN6Events5_logsE" { print $1 }')
    tar xOf "core.$PID.meta" jvm-tables.txt >tables
    grep -Fx "Y_ZN6Events5_logsE	$((16#${range%-*} + 16#$offset))	8" tables
    grep '^V.*	VM_G1CollectFull$' tables
}

# without_constant STATUS NAME [OTHER]: report.json of `changed`, a copy of the core whose tables
# lack that constant. With OTHER, a longer name, they give NAME the value of that one.
without_constant() {
    # shellcheck disable=SC2016 # These are Perl's variables.
    NAME=$2 OTHER=${3:-} perl -0777 -pe 's/\Q$ENV{NAME}\E\0/"?" x length($ENV{NAME}) . "\0"/ge;
        $ENV{OTHER} and s/\Q$ENV{OTHER}\E\0/pack "Z" . length($&), $ENV{NAME}/ge' "core.$PID" >changed
    run "-$1" corestack --format json changed
    echo "$output" >report.json
}

@test "the newest JDK has its deadlock found, and one that differs from it gives less, and says so" {
    use_jdk newest
    start_java Shop
    snapcore "$PID"
    corestack --format json "core.$PID" >report.json
    holds '(.deadlocks | length == 1) and .warnings == []'
    run -0 corestack heap --histogram "core.$PID"
    rm "core.$PID.meta"
    local restocks='any(.threads[].frames[]; .function == "Shop.restock")'

    # A flag that brings a value is one that we do not know.
    without_constant 1 FieldInfo::FieldFlags::_ff_initialized
    holds 'any(.warnings[]; contains("tables of fields")) and .deadlocks == []'
    holds "$restocks"' and all(.threads[]; .java.state == null)'
    run -1 corestack changed
    assert_line --partial 'could not check Java monitors'
    run ! corestack heap changed
    assert_output --partial 'needs a newer corestack'

    # One that brings none does no harm.
    without_constant 0 FieldInfo::FieldFlags::_ff_stable
    holds '(.deadlocks | length == 1) and .warnings == []'

    without_constant 1 _thread_blocked
    holds 'any(.warnings[]; contains("thread states")) and (.deadlocks | length == 1)'

    without_constant 1 markWord::monitor_value markWord::age_mask_in_place
    holds 'any(.warnings[]; contains("object headers")) and '"$restocks"
    run ! corestack heap changed
    assert_output --partial 'needs a newer corestack'

    without_constant 1 frame::interpreter_frame_last_sp_offset frame::interpreter_frame_sender_sp_offset
    holds 'any(.warnings[]; contains("frames are")) and all(.threads[].frames[]; .kind != "java")'
}
