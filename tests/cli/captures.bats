#!/usr/bin/env bats
# What an earlier release wrote still opens, whole.
load ../lib/common

V1=$ROOT/corpus/captures/v1

# opens_whole FILE: with no warning, and with names from its sidecar.
opens_whole() {
    corestack --format json "$1" >report.json
    assert_equal "$(jq -c '[.warnings, ([.threads[].end] | unique)]' report.json)" '[[],["complete"]]'
    assert_equal "$(jq 'any(.modules[]; .symbols == "sidecar")' report.json)" true
}

# The launcher's thread is left out: its names depend on the debug packages that are installed.
is_shop() {
    opens_whole "$1"
    assert_equal "$(jq -c '.deadlock_threads | map(map(.name) | sort)' report.json)" \
        '[["orders","supplies"]]'
    corestack --format folded --thread orders --thread supplies --thread main --thread 'pool-*' "$1" |
        diff - "$V1/shop.folded"
}

@test "version 1: a stacks-only core and its sidecar" {
    is_shop "$V1/shop.core.zst"
    assert_equal "$(jq .pools report.json)" null
    corestack "$V1/shop.core.zst" | grep -q '^Checked .*; could not check thread pools, CPU use, sockets$'
}

@test "version 1: a pack" {
    is_shop "$V1/shop.tar.gz"
}

@test "version 1: a full core and its sidecar" {
    opens_whole "$V1/nap.core.zst"
    corestack --format folded "$V1/nap.core.zst" | diff - "$V1/nap.folded"
}

@test "version 1: packs of JDK 8, 11, 21 and 25 say what each JVM said" {
    local release
    for release in 8 11 21 25; do
        opens_whole "$V1/jdk$release.tar.gz"
        "$ROOT/tests/lib/oracle.py" report.json "$V1/jdk$release.txt"
        assert_equal "$(jq '[.threads[] | select(.java.virtual)] | length' report.json)" \
            $((release < 21 ? 0 : 33))
    done
}
