# Shared by every CLI test: where things are, and how to start and end the programs in corpus.
# shellcheck disable=SC2034 # The tests read these variables.
bats_require_minimum_version 1.5.0
bats_load_library bats-support
bats_load_library bats-assert

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
BUILD=${BUILD:-$ROOT/build}
CACHE=$BUILD/tests/cache
TOOLS=${CORESTACK_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/corestack-tests}
PATH=$BUILD:$PATH
export PYTHONPATH=$ROOT/tests/lib PYTHONDONTWRITEBYTECODE=1
unset DEBUGINFOD_URLS JAVA_TOOL_OPTIONS

# Each test works in a folder of its own. A file that defines these itself calls common_*.
setup() { common_setup; }
teardown() { common_teardown; }

common_setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

common_teardown() {
    stop_started
    # Cores are large, and bats would keep them until the last test.
    find "$BATS_TEST_TMPDIR" -mindepth 1 -delete
}

# jdk_home NAME: a release that tests/setup has installed, "newest" for the last from Debian's
# unstable suite, "debian" for Debian's 17, or a path.
jdk_home() {
    local java
    case $1 in
    newest)
        jdk_home 28 || jdk_home 27 || jdk_home 26
        return
        ;;
    debian) java=/usr/lib/jvm/java-17-openjdk-$(dpkg --print-architecture)/bin/java ;;
    /*) java=$1/bin/java ;;
    *) java=$TOOLS/jdk$1/bin/java ;;
    esac
    [[ -x $java ]] && dirname "$(dirname "$(readlink -f "$java")")"
}

# use_jdk NAME: sets JDK for the functions below, or skips the test. OTHER_JDK names one to use in
# place of 25, the newest and Debian's.
use_jdk() {
    [[ ! ${OTHER_JDK:-} || $1 != @(25|newest|debian) ]] || set -- "$OTHER_JDK"
    [[ $1 != newest ]] || jdk_home newest >/dev/null || skip "Debian's unstable suite gave no JDK"
    JDK=$(jdk_home "$1") || skip "JDK $1 is not installed"
}

# cached OUTPUT SOURCE COMMAND...: runs the command unless OUTPUT is newer than SOURCE.
cached() {
    mkdir -p "$(dirname "$1")"
    (
        flock 9
        [[ $1 -nt $2 ]] || { "${@:3}" >&2 && touch "$1"; }
    ) 9>"$1.lock"
}

# java_classes CLASS: compiles corpus/java/CLASS.java and prints its class path. It is compiled
# for Java 8, unless its first line is "// release N".
java_classes() {
    local source=$ROOT/corpus/java/$1.java out=$CACHE/java/$1 release compiler=debian
    release=$(sed -n '1s|^// release ||p' "$source")
    ((${release:=8} <= 17)) || compiler=25
    cached "$out/$1.class" "$source" "$(jdk_home $compiler)/bin/javac" -J-XX:TieredStopAtLevel=1 \
        -g -nowarn -encoding UTF-8 --release "$release" -d "$out" "$source" && echo "$out"
}

# native_build OUTPUT SOURCE [FLAG...]: compiles corpus/native/SOURCE and prints the result's path.
native_build() {
    local out=$CACHE/native/$1 source=$ROOT/corpus/native/$2 include
    include=$(jdk_home debian)/include
    cached "$out" "$source" "${CORPUS_CC:-cc}" -O2 -pthread -D_GNU_SOURCE -I"$include" \
        -I"$include/linux" -o "$out" "$source" "${@:3}" && echo "$out"
}

# A pid alone can come to mean another process.
start_time() {
    local stat fields
    read -r stat 2>/dev/null <"/proc/$1/stat" || return 0
    read -ra fields <<<"${stat##*) }"
    echo "${fields[19]}"
}

# track PID: ends that process when the test, or in setup_file the file, is over.
track() {
    echo "$1 $(start_time "$1")" >>"${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/.started"
}

stop_started() {
    local list=${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/.started pid started
    [[ -f $list ]] || return 0
    while read -r pid started; do
        [[ $(start_time "$pid") == "$started" ]] || continue
        kill -KILL "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done <"$list"
    rm "$list"
}

# wait_for COMMAND...: until it succeeds, for at most about two minutes.
wait_for() {
    local deadline=$((SECONDS + 120))
    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $*" || return
        sleep 0.02
    done
}

ready_or_gone() {
    grep -qs '^ready' "$OUT" || ! kill -0 "$PID" 2>/dev/null
}

# start COMMAND...: runs it until it prints "ready". Sets PID, and OUT to the file with its output.
start() {
    OUT=$(mktemp "$PWD/.out.XXXXXX")
    "$@" >"$OUT" 2>&1 </dev/null 3>&- &
    PID=$!
    track "$PID"
    wait_for ready_or_gone
    grep -q '^ready' "$OUT" || fail "$1 ended before it was ready: $(cat "$OUT")"
}

# start_java [-OPTION...] CLASS [ARGUMENT...]: starts a program from corpus/java on $JDK.
start_java() {
    local options=() classes
    while [[ $1 == -* ]]; do
        options+=("$1")
        shift
    done
    classes=$(java_classes "$1")
    start "$JDK/bin/java" -Xmx256m "${options[@]}" -cp "$classes" "$@"
}

# thread_dump [OPTION...]: the JVM's own answer for $PID. Capture first: attaching adds a thread.
thread_dump() {
    "$JDK/bin/jcmd" -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC "$PID" Thread.print "$@"
}
