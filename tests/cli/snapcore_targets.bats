#!/usr/bin/env bats
# Processes of awkward shapes.

load ../lib/common
load ../lib/snapcore

memory_use() {
    grep -E '^(RssAnon|RssShmem|VmPTE)' "/proc/$PID/status"
}

@test "threads that come and go, and mappings that change" {
    start_shape churn 4
    for _ in {1..10}; do
        run -0 snapcore "$PID"
        refute_output --partial warning
    done
    assert_marked heap
    assert_answers
}

@test "a main thread that has exited" {
    start_shape leaderless
    wait_for in_state Z
    run -0 snapcore "$PID"
    refute_output --partial warning
    assert_equal "$(ask tids)" "$(thread_ids | grep -vx "$PID")"
    assert_marked heap
    run -0 corestack --format folded "core.$PID"
    assert_output --regexp 'rest.*pause'
}

@test "60,000 mappings, and more than 65,535 segments" {
    start_shape mappings 60000
    snapcore "$PID"
    assert [ "$(ask segments)" -gt 65535 ]
    assert_marked last
    assert_marked sparse
    assert_equal "$(eu-readelf --segments "core.$PID" | grep -c '^  LOAD ')" $(($(ask segments) - 1))
    run -0 corestack "core.$PID"
}

@test "a 1 TiB reservation takes no room, and no page tables in the target" {
    start_shape reservation 1024
    local before
    before=$(memory_use)
    snapcore "$PID"
    assert_marked middle
    assert [ "$(stat -c %s "core.$PID")" -lt 16000000 ]
    assert_equal "$(memory_use)" "$before"
}

@test "so does a smaller one without PAGEMAP_SCAN" {
    start_shape reservation 32
    without pagemap-scan snapcore "$PID"
    assert_marked middle
    assert [ "$(stat -c %s "core.$PID")" -lt 16000000 ]
}

@test "shared memory is stored once, and what was never touched stays so" {
    need_root
    start_shape shared
    local before blocks
    before=$(memory_use)
    blocks=$(stat -Lc %b "/proc/$PID"/map_files/*)
    snapcore "$PID"
    assert_marked unmapped
    assert_marked second view
    assert_marked third view
    assert [ "$(disk_mib "core.$PID")" -lt 20 ]
    assert_equal "$(memory_use)" "$before"
    assert_equal "$(stat -Lc %b "/proc/$PID"/map_files/*)" "$blocks"
}

@test "transparent huge pages" {
    start_shape huge
    grep -q '^AnonHugePages: *[1-9]' "/proc/$PID/smaps_rollup" || skip "no huge page was granted"
    snapcore "$PID"
    assert_marked huge
    without pagemap-scan snapcore "$PID"
    assert_marked huge
}

@test "pages that are shared with a forked child stay shared" {
    start_shape forked
    snapcore "$PID"
    assert_marked inherited
    assert [ "$(awk '/^Shared_Dirty/ { print $2 }' "/proc/$PID/smaps_rollup")" -ge 32768 ]
}

@test "10,000 threads" {
    start_shape threads 10000
    run -0 snapcore "$PID"
    refute_output --partial warning
    assert_equal "$(ask tids)" "$(thread_ids)"
}

@test "the name of a folder does not get a shared file past coredump_filter" {
    mkdir java_heap_dumps 'old (deleted)'
    echo '<kept out>' | tee java_heap_dumps/a >'old (deleted)/b'
    start_shape files java_heap_dumps/a 'old (deleted)/b'
    snapcore "$PID"
    assert_marked shared0 ""
    assert_marked shared1 ""
    assert_marked written0 written
}

@test "the filter's bit for huge pages does not admit written pages of an ordinary file" {
    echo >file
    start_shape files file
    echo 0x32 >"/proc/$PID/coredump_filter"
    snapcore "$PID"
    assert_marked written0 ""
}

@test "a path with a line break is listed as the kernel lists it" {
    echo | tee $'a\nb' >'c\012d'
    start_shape files $'a\nb' 'c\012d'
    snapcore "$PID"
    run -0 eu-readelf --notes "core.$PID"
    assert_output --partial $'/a\nb'
    assert_output --partial '/c\012d'
}

@test "two files that maps gives one device and inode keep their own contents" {
    need_namespaces
    mkdir a b both
    # shellcheck disable=SC2016 # The inner shell expands it.
    start unshare --mount sh -ec 'for name in a b; do mount -t tmpfs none $name; done
        echo "<b>" >b/b
        for i in 1 2 3 4 5 6; do echo "<a>" >a/$i; done
        mount -t overlay -o lowerdir=a:b,xino=off none both
        exec "$0" read_only both/b both/$(basename $(find a -inum $(stat -c %i b/b)))
        ' "$(native_build shapes shapes.c)" || skip "cannot mount such an overlay"
    snapcore -a "$PID"
    assert_marked read_only0 b
    assert_marked read_only1 a
}

@test "shared memory that becomes MADV_DONTDUMP during the capture is erased from the file" {
    start_shape late_secret
    start_stalled 0 --max-pause 100 "$PID"
    kill -USR2 "$PID"
    wait_for has_answered 0
    rm stalled
    wait "$TOOL"
    refute grep -q '<late>' "core.$PID"
}

@test "a process that runs another program just before the pause is refused" {
    local option
    for option in --all --stacks; do
        start_shape replaced
        run -1 preloaded die_tracing \
            RUN="kill -USR2 $PID; until grep -q answer $OUT; do sleep 0.01; done" \
            snapcore $option "$PID"
        assert_output --partial "ran another program"
        assert_no_files
    done
}

@test "an exec that waits for threads which were just seized is let through" {
    start_shape replaced
    local last
    last=$(find "/proc/$PID/task" -mindepth 1 -maxdepth 1 -printf '%f\n' | tail -n 1)
    run -1 preloaded die_tracing RUN_FOR="$last" \
        RUN="kill -USR2 $PID; until grep -q ^State:.Z /proc/$PID/status; do sleep 0.01; done" \
        snapcore "$PID"
    assert_output --partial "ran another program"
    wait_for has_answered 0
}
