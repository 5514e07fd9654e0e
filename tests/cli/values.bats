#!/usr/bin/env bats
# --values, against programs whose variables are known.
load ../lib/common
load ../lib/report

H2=/usr/share/java/h2.jar

# start_working CLASSES: C2 compiles one method, as soon as it is hot.
start_working() {
    start "$JDK/bin/java" -Xmx64m -XX:CompileCommand=quiet -XX:-BackgroundCompilation \
        -XX:-TieredCompilation -XX:CompileCommand=compileonly,Working::deoptimized \
        -cp "$1:$H2" Working "${@:2}"
}

# without_names CLASS: its class path, compiled as plain javac does.
without_names() {
    local source=$ROOT/corpus/java/$1.java out=$CACHE/java/$1-nameless
    cached "$out/$1.class" "$source" "$(jdk_home debian)/bin/javac" -J-XX:TieredStopAtLevel=1 \
        -nowarn --release 8 -d "$out" "$source" && echo "$out"
}

# values_of METHOD: those of its innermost frame in report.json, as "type name=value".
values_of() {
    jq -r --arg name "Working.$1" '[.threads[].frames[] | select(.function == $name)][0].values[]
        | "\(.type) \(.name)=\(.value | tojson | .[:110])"' report.json
}

# known_values_show [jdbc]
known_values_show() {
    start_working "$(java_classes Working)" "$@"
    snapcore "$PID"
    corestack --values -f json "core.$PID" >report.json
    assert_valid_json report.json
    run values_of kinds
    assert_output "$(cat <<'END'
Working this="Working{}"
java.lang.String secret="the-password"
long wide="-9223372036854775808"
Working$Order order="Working$Order{id=4711, customer=\"Ann \\\"A\\\"\", unit=DAYS, lines=ArrayList{…}, price=9.5, grid=int[3][], n
boolean flag="false"
char letter="'\\u00e9'"
short small="-2"
float part="1.0E10"
double tiny="0.001"
java.lang.Long box="-1099511627776"
java.lang.Class type="class Working$Order"
java.lang.Object nothing="null"
java.lang.String hostile="a\n\u001b[2J<script>€"
char[] many="char[5000]{'x', 'x', 'x', 'x', 'x', 'x', 'x', 'x', …}"
END
        printf 'java.lang.String lengthy="%s' "$(printf 'x%.0s' {1..109})")"
    run jq -r '.. | objects | select(.name == "lengthy").value | "\(length) \(.[-2:])"' report.json
    assert_output "2001 x…"
    # Deoptimization has put zeros in place of the first two.
    run values_of deoptimized
    assert_output $'int dropped=null\njava.lang.String alsoDropped=null\nint used="13"\nint sum="17"'

    corestack --values -f json -p "$PID" >live.json
    local own='[.threads[].frames[] | select(.function // "" | test("^Working.(kinds|deopt)")).values]'
    diff <(jq "$own" report.json) <(jq "$own" live.json)
    (($#)) || return 0
    run corestack --values -t jdbc "core.$PID"
    assert_output --partial 'sql="UPDATE stock SET amount = amount - 1 WHERE id = ?"'
}

@test "known values and the SQL of a JDBC call show, in a core and with -p" {
    [[ -f $H2 ]] || skip "H2 is not installed"
    for version in ${LONG:+8 11 17 21} 25; do
        use_jdk "$version"
        # Debian's H2 needs Java 11.
        if ((version == 8)); then known_values_show; else known_values_show jdbc; fi
        stop_started
        rm core.*
    done
}

@test "the SQL shows after the driver has been compiled" {
    [[ ${LONG:-} ]] || skip "set LONG=1"
    for version in 11 25; do
        use_jdk $version
        start "$JDK/bin/java" -Xmx256m -DwarmUp=5000 -cp "$(java_classes Working):$H2" Working jdbc
        run corestack --values -t jdbc -p "$PID"
        stop_started
        assert_line --regexp 'Command.executeUpdate.* \[c[12]'
        assert_output --partial '"UPDATE stock SET amount = amount - 1 WHERE id = ?"'
    done
}

@test "a class without names shows its slots, but not one that may hold a stale pointer" {
    use_jdk 8
    start_working "$(without_names Working)"
    corestack --values -f json -p "$PID" >report.json
    run values_of stale
    assert_output 'int arg0="1"'
    run values_of kinds
    assert_line 'java.lang.String arg0="the-password"'
    assert_line 'long arg1="-9223372036854775808"'
    assert_line 'double local9="0.001"'
    assert_line 'java.lang.Object local11="-1099511627776"'
}

@test "text and page keep unlike values apart and harmless, and nothing has them unasked" {
    use_jdk 17
    start_working "$(java_classes Working)"
    snapcore "$PID"
    run -0 corestack --values "core.$PID"
    assert_line '      secret = "the-password"'
    assert_line '      hostile = "a\n\u001b[2J<script>€"'
    assert_line '      optimized out: dropped, alsoDropped'
    assert_equal "$(grep -c '^      depth = [1-9]$' <<<"$output")" 9
    run -0 corestack --values --frames java --depth 3 -t 'job-*' "core.$PID"
    assert_equal "$(grep 'job = ' <<<"$output")" $'      job = "sweep"\n      job = "paint"'
    # Only the chosen threads are read, by name or by id, and none of them lacks anything.
    local jobs='.threads[] | select(.name | startswith("job-"))' by_id
    corestack --values -f json "core.$PID" >all.json
    mapfile -t by_id < <(jq -r "$jobs"' | "-t\(.tid)"' all.json)
    jobs+=' | .frames[].values'
    for input in "core.$PID" "--pid=$PID"; do
        diff <(jq "$jobs" all.json) <(corestack --values -f json -t 'job-*' "$input" | jq "$jobs")
        diff <(jq "$jobs" all.json) <(corestack --values -f json "${by_id[@]}" "$input" | jq "$jobs")
    done
    run -0 corestack --values -f html "core.$PID"
    assert_output --partial '[2J&lt;script&gt;€'
    refute_output --partial '[2J<script>'
    for format in text json html; do
        run -0 corestack --full -f $format "core.$PID"
        refute_output --regexp 'the-password|"values"|optimized out'
    done
    run -64 corestack --values -f jstack "core.$PID"

    for input in "core.$PID" "--pid=$PID"; do
        run -0 corestack --values --pack bug.tar.gz "$input"
        assert_output --partial the-password
        run grep -caE 'the-password|optimized out' <(zcat bug.tar.gz)
        assert_output 0
    done
    snapcore --stacks -a -o small "$PID"
    for input in bug.tar.gz "small.$PID"; do
        run -1 corestack --values "$input"
        assert_output --partial 'holds no values'
        assert_output --partial 'snapcore PID'
        refute_output --partial 'optimized out'
    done
}

# sample COUNT CLASSES [OPTION...]: fails if a value is wrong, and adds to the file "counts".
sample() {
    start "$JDK/bin/java" -Xmx64m -XX:+UnlockExperimentalVMOptions "${@:3}" -cp "$2" Variables
    /usr/bin/python3 "$ROOT/tests/lib/variables.py" "$PID" "$1" >sampled || fail "$(cat sampled)"
    stop_started
    cat sampled >>counts
}

# assert_seen KIND...: each had right values in some sample.
assert_seen() {
    echo "# $JDK: $(jq -sc 'map(to_entries[]) | group_by(.key)
        | map({(.[0].key): map(.value) | add}) | add' counts)" >&3
    for kind; do
        jq -se --arg kind "$kind" 'any(.[$kind] > 0)' counts >/dev/null || fail "no $kind values"
    done
    rm counts
}

@test "the values of a busy program are right or optimized out" {
    use_jdk 25
    sample 20 "$(java_classes Variables)" -XX:+UseZGC
    assert_seen virtual
}

@test "they are so in 1,000 samples on each JDK, however it compiles and collects" {
    [[ ${LONG:-} ]] || skip "set LONG=1"
    local named nameless version
    named=$(java_classes Variables) nameless=$(without_names Variables)
    for version in 8 11 17 21 25; do
        use_jdk $version
        local concurrent=(-XX:+UseZGC) other=(-XX:+UseShenandoahGC) kinds=(interpreted c1 c2)
        ((version != 8)) || concurrent=(-XX:+UseConcMarkSweepGC)
        ((version != 21)) || concurrent+=(-XX:+ZGenerational)
        ((version < 21)) || kinds+=(virtual)
        "$JDK/bin/java" -XX:+UnlockExperimentalVMOptions "${other[@]}" -version 2>/dev/null ||
            other=(-XX:+UseG1GC -XX:-UseCompressedOops)
        sample 250 "$named" -XX:+UseG1GC
        sample 250 "$named" "${concurrent[@]}"
        sample 100 "$nameless" "${concurrent[@]}" -Xint
        sample 100 "$nameless" -XX:+UseSerialGC -Xmn2m -Xint
        sample 150 "$named" -XX:+UseParallelGC -XX:TieredStopAtLevel=1
        sample 150 "$named" "${other[@]}"
        assert_seen "${kinds[@]}"
    done
}
