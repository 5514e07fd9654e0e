#!/usr/bin/env bats
# A stored core's memory as plain pointers.
load ../lib/common
load ../lib/cores

setup() {
    common_setup
    PATH=$BUILD/tests/tools:$PATH
    relay_library plain
    start_relay
}

# The bytes that the core's program headers say it holds.
dumped() {
    readelf -lW "$1" | awk '$1 == "LOAD" { printf "%s+", $5 } END { print 0 }' | {
        read -r sum
        echo $((sum))
    }
}

@test "direct memory has every dumped byte of any writer's core, compressed or not" {
    capture
    snapcore -z "$PID" 2>/dev/null
    zstd -qd "core.$PID.zst" -o unpacked
    gzip -1k core
    gcore -o gcore "$PID" >/dev/null 2>&1
    for pair in "core core" "core.gz core" "core.$PID.zst unpacked" "gcore.$PID gcore.$PID"; do
        run -0 direct "${pair% *}"
        assert_output "$(dumped "${pair#* }")"
    done
    rm core
    kernel_core
    run -0 direct core
    assert_output "$(dumped core)"
    local whole=$output
    truncate -s -4096 core
    run -0 direct core
    assert_output $((whole - 4096))
}

@test "direct memory leaves out a damaged frame of snapcore -z" {
    use_jdk debian
    start_java -Xmx16m -XX:+UseSerialGC Resting 1
    snapcore -z "$PID" 2>/dev/null
    run -0 direct "core.$PID.zst"
    local whole=$output
    printf damage | dd of="core.$PID.zst" bs=1 conv=notrunc status=none \
        seek=$(($(stat -c %s "core.$PID.zst") / 2))
    run -0 direct "core.$PID.zst"
    ((output < whole && output > whole / 2))
}

@test "a small core and a pack offer no direct memory" {
    capture --stacks
    corestack --pack pack.tar.gz core >/dev/null
    for file in core pack.tar.gz; do
        run -2 direct "$file"
        assert_output --partial "needs a full core"
    done
}
