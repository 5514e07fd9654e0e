# A real server under load, on Debian's JDK.

JETTY_JARS=(/usr/share/java/{jetty9-{server,util,http,io,xml},servlet-api}.jar)

# start_jetty: sets PID. Requests keep coming until the test ends.
start_jetty() {
    local port
    use_jdk debian
    [[ -f ${JETTY_JARS[0]} && $(command -v wrk) ]] || skip "libjetty9-java or wrk is not installed"
    "$JDK/bin/java" -Xmx128m -cp "$(IFS=: && echo "${JETTY_JARS[*]}")" -Dpages="$ROOT/doc" \
        org.eclipse.jetty.xml.XmlConfiguration "$ROOT/corpus/jetty.xml" >jetty.log 2>&1 3>&- &
    PID=$!
    track "$PID"
    wait_for grep -q 'Started ServerConnector' jetty.log
    port=$(sed -n 's/.*Started ServerConnector.*127.0.0.1:\([0-9]*\).*/\1/p' jetty.log)
    wrk -t 1 -c 8 -d 600 "http://127.0.0.1:$port/capturing.md" >/dev/null 3>&- &
    track $!
}
