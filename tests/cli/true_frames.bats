#!/usr/bin/env bats
# Places where the nearest record or the CFI would give a frame that is not on the stack.
# shellcheck disable=SC2030,SC2031 # Each test sets PID anew.
load ../lib/common

# report FILTER ARGUMENT...: a part of the JSON report, which need not be whole.
report() {
    { corestack --format json "${@:2}" || (($? == 1)); } | jq -r "$1"
}

JAVA_FRAMES='[.threads[] | select(.name == "main") | .frames[] | select(.kind == "java")]'
STACKS='.threads[] | "\(.name) \([.frames[].function] | join(" ")) \(.end): \(.end_reason)"'

line_of() {
    grep -nF "$1" "$ROOT/corpus/java/Inlining.java" | cut -d: -f1
}

@test "a crash in a stub shows no inlined call that had returned" {
    [[ $(</proc/sys/kernel/core_pattern) == core ]] || skip "core_pattern sends cores elsewhere"
    use_jdk 11
    run prlimit --core=unlimited "$JDK/bin/java" -Xmx16m -XX:+UseSerialGC -Xbatch \
        -XX:-TieredCompilation -cp "$(java_classes Inlining)" Inlining crash
    run report "$JAVA_FRAMES"'[] | "\(.function):\(.line) \(.mode)"' core*
    assert_line --regexp "^Inlining.copy:(null|$(line_of unsafe.copyMemory)) c2$"
    refute_output --regexp '[cC]heck|getComponentType'
}

@test "an inlined call is shown only while the program says that it is under way" {
    use_jdk 25
    start_java -Xbatch -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Marking::notInlined Marking
    is_stopped() { ! grep -qs '^State:.[^T]' /proc/"$PID"/task/*/status; }
    local i shown
    for ((i = 0; i < ${SAMPLES:-15}; i++)); do
        kill -STOP "$PID"
        wait_for is_stopped
        shown=$(report "$JAVA_FRAMES"'[].function | select(test("^Marking.[abc]$"))' --thread main -p "$PID")
        [[ -z $shown ]] || assert_equal "$shown" "Marking.$(<mark)"
        kill -CONT "$PID"
        sleep 0.01
    done
}

# names_the_loop JDK [OPTION...]
names_the_loop() {
    use_jdk "$1"
    start_java -Xbatch "${@:2}" Inlining spin
    local calls="$JAVA_FRAMES"' | .[:2] | map("\(.function):\(.line)") | join(" ")' i
    in_loop() { [[ $(report "$calls" -p "$PID") == Inlining.loop* ]]; }
    wait_for in_loop
    for i in 1 2 3; do
        snapcore --stacks -o "core$i" "$PID" 2>/dev/null
        assert_regex "$(report "$calls" "core$i.$PID")" \
            "^Inlining.loop:(null|$(line_of 'while (endless')) Inlining.checkAndLoop:$(line_of 'loop(3)')$"
    done
    stop_started
}

@test "an endless loop in an inlined method is named, with no line that may be false" {
    names_the_loop 11 -XX:-TieredCompilation
    names_the_loop 25 -XX:-TieredCompilation
    names_the_loop 21 -XX:TieredStopAtLevel=1
}

@test "stacks are whole in adapters from an AOT cache" {
    use_jdk 25
    "$JDK/bin/jar" -J-XX:TieredStopAtLevel=1 cf app.jar -C "$(java_classes Inlining)" .
    local java=("$JDK/bin/java" -Xmx64m -XX:CompileCommand=quiet
        '-XX:CompileCommand=exclude,Inlining::interpreted' -cp app.jar) tid
    "${java[@]}" -XX:AOTCacheOutput=app.aot Inlining training >training.log 2>&1
    start "${java[@]}" -XX:AOTMode=on -XX:AOTCache=app.aot Inlining adapters
    tid=$(report '.threads[0].tid' --thread main -p "$PID")
    "$BUILD/tests/tools/stepper" "$PID" "$tid" 1 1 2000 >reports
    assert_equal "$(jq -sc '[.[].threads[0].end] | unique' reports)" '["complete"]'
    assert_equal "$(jq -s 'map(select(.threads[0].frames[0].function == "I2C/C2I adapters"))
        | length > 20' reports)" true
}

@test "a coroutine's base is not called damage, and CFI is followed from stack to stack" {
    [[ $(uname -m) == x86_64 ]] || skip "the program is for x86-64"
    start "$(native_build switchers switchers.c -fno-optimize-sibling-calls)"
    snapcore "$PID"
    run report "$STACKS" "core.$PID"
    refute_output --regexp 'damage|overwritten'
    assert_line --regexp '^zero-base .* coroutine lost: .*coroutine'
    assert_line --regexp '^data-base .* coroutine lost: .*coroutine'
    assert_line --regexp '^called-low .* coroutine call_on_stack caller .* complete'
    assert_line --regexp '^called-high .* coroutine call_on_stack caller .* complete'
}

# Leaves the stacks in $output.
guests_rest() {
    run report "$STACKS" -p "$PID"
    [[ $(grep -c ' syscall.Pause \|_Cfunc_pause ' <<<"$output") == 4 && $output == *"mcall Guest.sleepInGo"* ]]
}

@test "a stack in Go ends where Go switched to it, and is not called damaged" {
    command -v go >/dev/null || skip "Go is not installed"
    use_jdk 17
    local library=$CACHE/native/guest.so source=$ROOT/corpus/go/guest.go
    GOCACHE=$CACHE/go cached "$library" "$source" go build -buildmode=c-shared -o "$library" "$source"
    start_java Guest "$library"
    wait_for guests_rest
    refute_output --regexp 'damage|overwritten'
    assert_line --regexp '^guest-sleeps .* runtime.mcall Guest.sleepInGo .*coroutine'
    assert_line --regexp '^guest-in-c .* runtime.asmcgocall(.abi0)? Guest.pauseInC .*Go switches stacks'
    assert_line --regexp '^guest-in-go .* runtime.cgocallback(.abi0)? Guest.pauseInGo '
    assert_line --regexp ' syscall.Pause .* runtime.goexit(.abi0)? complete'
    refute_line --regexp 'runtime.mcall (runtime|main)\.'
}
