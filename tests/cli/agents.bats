#!/usr/bin/env bats
# Classes that an agent has redefined while threads run in them. The JVM's own dump gives no file or
# line for such frames, and on JDK 8 it crashes, so the source is the oracle.
# shellcheck disable=SC2016 # These are jq's variables.
load ../lib/common
load ../lib/objects

# check JDK OLD_FILE: what the frames of replaced versions say that their file is, as JSON.
check() {
    use_jdk "$1"
    printf '%s\n' 'Premain-Class: Redefined' Can-{Redefine,Retransform}'-Classes: true' >manifest
    "$(jdk_home debian)/bin/jar" -J-XX:TieredStopAtLevel=1 cfm agent.jar manifest
    start_java -javaagent:agent.jar Redefined Elsewhere.java
    capture
    local lines
    mapfile -t lines < <(grep -n '^ \{16\}parkForever' "$ROOT/corpus/java/Redefined.java" | cut -d: -f1)
    holds '[thread("first", "second", "third").frames[] | select(.function == "Redefined$Version1.rest") |
        [.file, .line, .locks[0].class]] == [[$old, $one, "java.lang.Thread"],
        [$old, $two, "java.lang.StringBuilder"], ["Elsewhere.java", $two, "java.lang.StringBuilder"]]' \
        --argjson old "$2" --argjson one "${lines[0]}" --argjson two "${lines[1]}"
    holds 'all(thread("first", "third").frames[] | select(.function == "java.lang.Thread.run");
        .file == "Thread.java" and .line > 0)'
    holds 'all(.threads[]; .end == "complete") and .warnings == []'
}

@test "JDK 8 forgets the file of a replaced version, and none is invented" {
    check 8 null
}

@test "JDK 21: each version has its own file and lines, and virtual threads are still found" {
    check 21 '"Redefined.java"'
    holds 'thread("virtual").java.virtual'
}
