#!/usr/bin/env bats
# The first screen of a real Tomcat with 200 workers names the cause of each common hang, and none
# while the server is healthy. See corpus/java/WebShop.java. The tests share one server, and the
# last one ruins it.
load ../lib/common
load ../lib/report

JARS=(tomcat10-{catalina,coyote,util,util-scan,juli,api,servlet-api,annotations-api,jaspic-api,jni}
    HikariCP slf4j-api slf4j-nop h2)
WORKERS='"http-nio-[^"]*-exec-\*"'

start_shop() {
    start "$JDK/bin/java" -XX:TieredStopAtLevel=1 -XX:+UseG1GC -Xmx96m WebShop "$@"
    PORT=$(sed -n 's/^ready //p' "$OUT")
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    use_jdk "${SERVER_JDK:-debian}"
    export CLASSPATH=
    for jar in "${JARS[@]}"; do
        [[ -f /usr/share/java/$jar.jar ]] || skip "$jar is not installed"
        CLASSPATH+=/usr/share/java/$jar.jar:
    done
    CLASSPATH+=$(java_classes WebShop)
    start_shop database
    start_shop shop "$PORT"
    export PID PORT
}

teardown_file() {
    stop_started
}

get() {
    /usr/bin/python3 -c 'import http.client, sys
server = http.client.HTTPConnection("127.0.0.1", sys.argv[1], timeout=120)
server.request("GET", sys.argv[2])
assert server.getresponse().status == 200' "$PORT" "$1"
}

# clients COUNT PATH: they ask again and again, until the test ends.
clients() {
    wrk -t1 -c"$1" -d600s --timeout 600s "http://127.0.0.1:$PORT$2" >/dev/null 3>&- &
    track $!
}

# The report is left in $output.
capture() {
    snapcore --stacks -o shop "$PID" 2>/dev/null
    first_screen "shop.$PID"
}

# shows PATTERN...: each matches a line of the first screen.
shows() {
    capture
    for pattern; do grep -qE "$pattern" <<<"$output" || return; done
}

# comes_to_show PATTERN...: and so does a pack.
comes_to_show() {
    wait_for shows "$@" || fail "$output"
    [[ -z ${KEEP_REPORTS-} ]] || cp .report "$KEEP_REPORTS/web-$BATS_TEST_NUMBER"
    stop_started
    corestack --pack pack.tar.gz "shop.$PID" >/dev/null || (($? == 1))
    first_screen pack.tar.gz
    for pattern; do assert_line --regexp "$pattern"; done
}

mend() {
    get /mend
    wait_for shows "^ +200 $WORKERS +idle"
}

serves_unhindered() {
    shows 'at WebShop.countOrders' "^ +[0-9]+ $WORKERS +idle" && ! grep -q ^CONTENTION <<<"$output"
}

# While classes load and the pool grows, threads do wait for each other.
@test "healthy under load: no cause" {
    local i contended=0
    get /orders
    clients 8 /orders
    wait_for serves_unhindered
    for ((i = 0; i < ${HEALTHY_CAPTURES:-3}; i++)); do
        refute_line --regexp '^(OUT OF MEMORY|GC|DEADLOCK|STARVATION|EXIT|CPU|IO):'
        capture
        ! grep -A 4 ^CONTENTION <<<"$output" || contended=$((contended + 1))
    done
    ((contended * 10 <= i + 30)) || fail "$contended of $i captures show contention"
    [[ -z ${HEALTHY_CAPTURES-} ]] || echo "# contention in $contended of $i captures" >&3
}

@test "an exhausted connection pool" {
    get /export
    clients 190 /orders
    comes_to_show '^CONTENTION: 190 threads wait for an exhausted HikariCP connection pool' \
        "^ +190 $WORKERS .* in HikariDataSource.getConnection, at WebShop.countOrders"
    assert_line --regexp '^190 threads "[^"]*" and 189 more: '
    corestack "shop.$PID" >report
    assert grep -q 'more frames, all in libraries, from jakarta.servlet.http.HttpServlet.service' report
    refute grep -q ApplicationFilterChain report
    mend
}

@test "a pool whose workers wait for its own queue" {
    clients 190 /quote
    comes_to_show '^STARVATION: all 8 workers of pool "pool-[0-9]+-thread-\*"' \
        '^ +8 "pool-[0-9]+-thread-\*" .* in FutureTask.get, at WebShop.priceBasket' \
        "^ +190 $WORKERS .* in FutureTask.get, at WebShop.quote"
    mend
}

@test "a silent peer" {
    clients 190 /pay
    comes_to_show '^IO: 190 threads ' "^ +190 $WORKERS .* at WebShop.pay"
    mend
}

@test "a request that spins, among others that do not" {
    clients 1 /search
    clients 2 /orders
    comes_to_show '^CPU: "http-nio' '^      at WebShop.search' 'running +at WebShop.search'
    mend
}

@test "a full heap" {
    clients 1 /remember
    comes_to_show '^Found +out of memory' '^OUT OF MEMORY: the Java heap is full'
}
