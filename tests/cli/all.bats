#!/usr/bin/env bats
# corestack --all, always in a pid namespace of its own.
load ../lib/common

# in_namespace SCRIPT ARGUMENT...: everything that the script starts ends with it.
in_namespace() {
    unshare --pid --fork --kill-child --mount-proc true || skip "no pid namespaces"
    timeout 120 unshare --pid --fork --kill-child --mount-proc bash -c "$@" 3>&-
}

# shellcheck disable=SC2016 # The inner shell expands it.
@test "--all reports JVMs of two versions and the reader of its own output, but not itself" {
    use_jdk 8
    local old=$JDK
    use_jdk 25
    in_namespace '
        for jdk in "$1" "$2"; do
            read -r _ < <(exec "$jdk/bin/java" -Xmx64m -cp "$0" Resting 20)
        done
        corestack --all --format json | cat >all.json; true' "$(java_classes Resting)" "$old" "$JDK"
    assert_equal "$(jq -r .process.name all.json | sort | xargs)" "bash cat java java"
    assert_regex "$(jq -r '.jvm.version // empty' all.json | xargs)" '^(1\.8|25\.[0-9]+-b).* 25'
    assert_equal "$(jq -s '[.[].threads[] | select(.name == "worker-1") | .end]' -c all.json)" \
        '["complete","complete"]'
    # More than a pipe holds was written, so the reader had to run meanwhile.
    assert [ "$(stat -c %s all.json)" -gt 200000 ]
}

# shellcheck disable=SC2016 # The inner shell expands it.
@test "--all skips zombies and the processes of other users" {
    ((EUID == 0)) || skip "changing the user needs root"
    in_namespace '
        as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
        read -r _ < <(exec "${as_nobody[@]}" /usr/bin/python3 -c "$1")
        "${as_nobody[@]}" /proc/self/fd/4 --all --format json 4<"$0" >all.json 2>errors; true' \
        "$BUILD/corestack" 'import os, signal
os.waitid(os.P_PID, os.fork() or os._exit(0), os.WEXITED | os.WNOWAIT)
print(flush=True)
signal.pause()'
    assert_equal "$(jq -r .process.name all.json)" python3
    assert_equal "$(cat errors)" ""
}
