#!/usr/bin/env bats
# A JVM whose tables differ from those that we know.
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
