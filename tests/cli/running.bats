# Threads that are stopped at any instruction. SAMPLES=2000 BURSTS=100 gives the long form.
# shellcheck disable=SC2030,SC2031 # Each test sets PID anew.
load ../lib/common
load ../lib/jetty

SAMPLES=${SAMPLES:-25}
BURSTS=${BURSTS:-4}
SEED=${SEED:-1}

# The classes of $JDK itself, as calls.py takes them.
jdk_classes() {
    if [[ -f $JDK/jre/lib/rt.jar ]]; then
        echo "$JDK/jre/lib/rt.jar" "$JDK/lib/tools.jar"
    else
        echo "$JDK"/jmods/{java.base,jdk.compiler}.jmod
    fi
}

# check_calls OPTION_OR_CLASS_PATH...: judges the reports on standard input.
check_calls() {
    local result status=0
    # shellcheck disable=SC2046 # One word for each archive.
    result=$("$ROOT/tests/lib/calls.py" "$@" $(jdk_classes)) || status=$?
    echo "$result"
    echo "# ${result##*$'\n'}" >&3
    return $status
}

# sample COUNT: reports of $PID at seeded intervals, for as long as it lives.
sample() {
    local i
    RANDOM=$SEED
    for ((i = 0; i < $1; i++)); do
        sleep "0.0$((RANDOM % 2))$((RANDOM % 10))"
        corestack --no-watch --format json --signatures -p "$PID" || (($? == 1)) || break
    done
}

# samples_and_steps JDK [OPTION...]
samples_and_steps() {
    use_jdk "$1"
    start_java "${@:2}" Busy
    sample "$SAMPLES" | check_calls --threads busy- --min-samples $((2 * SAMPLES)) "$(java_classes Busy)"
    local tid
    tid=$(corestack --no-watch --format json --thread busy-0 -p "$PID" | jq '.threads[0].tid')
    "$BUILD/tests/tools/stepper" "$PID" "$tid" "$SEED" "$BURSTS" 4000 |
        check_calls --min-samples 100 "$(java_classes Busy)"
}

@test "a busy program on JDK 8" { samples_and_steps 8; }
@test "a busy program on JDK 11" { samples_and_steps 11; }
@test "a busy program on JDK 17" { samples_and_steps 17; }
@test "a busy program on JDK 21" { samples_and_steps 21; }
@test "a busy program on JDK 25" { samples_and_steps 25; }
@test "a busy program on the newest JDK" { samples_and_steps newest; }
@test "a busy program in the interpreter" { samples_and_steps 21 -Xint; }
@test "a busy program in C1 code" { samples_and_steps 11 -XX:TieredStopAtLevel=1; }
@test "a busy program with ZGC's barriers" { samples_and_steps 25 -XX:+UseZGC; }

@test "Jetty under load" {
    start_jetty
    sample "$SAMPLES" | check_calls --threads qtp --min-samples "$SAMPLES" "${JETTY_JARS[@]}"
}

is_compiling() {
    corestack --format folded -p "$PID" 2>/dev/null | grep -q com.sun.tools.javac ||
        ! kill -0 "$PID" 2>/dev/null
}

@test "javac" {
    use_jdk debian
    local taken=0
    while ((taken < SAMPLES)); do
        "$JDK/bin/javac" -nowarn -encoding UTF-8 -d classes "$ROOT"/corpus/java/{Busy,Resting,Shop}.java \
            >/dev/null 2>&1 3>&- &
        PID=$!
        track "$PID"
        wait_for is_compiling
        SEED=$((SEED + taken)) sample $((SAMPLES - taken)) 2>/dev/null >>reports
        stop_started
        taken=$(grep -c '"name":"main"' reports || true)
    done
    check_calls --threads main --min-samples "$SAMPLES" <reports
}
