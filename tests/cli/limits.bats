#!/usr/bin/env bats
# Past each limit in doc/limits.md comes a refusal or a marked cut, in bounded time and memory.
load ../lib/common
load ../lib/capped
load ../lib/cores
load ../lib/report

small_capture() {
    relay_library plain
    start_relay
    capture "$@"
}

@test "too many segments or threads are refused" {
    small_capture --stacks
    cp core threads
    edit_core core claim_segments 4194305
    assert_refused "the limit is 4194304" core
    edit_core threads add_threads 262144
    assert_refused "more than 262144 threads" threads
}

@test "a note that is too large is skipped" {
    small_capture --stacks
    edit_core core claim_note $((1024 ** 3 + 4))
    truncate -s +1025M core
    MEBIBYTES=1536 assert_warning "notes are damaged" core
    MEBIBYTES=1536 assert_relay_whole core
}

@test "scraps that are out of order are left out" {
    small_capture --stacks
    edit_core core add_scraps 4
    edit_core core add_scraps 4
    assert_warning "notes are damaged" core
    assert_relay_whole core
}

@test "an archive that is too large, has too many files or is nested too deep is refused" {
    small_capture --stacks
    touch empty
    tar cf one.tar empty
    head -c 512 one.tar | repeat 100001 | zstd -1 >many
    assert_refused "100000 files" many
    truncate -s 1025G empty
    tar cSf large empty
    assert_refused "limit of 1024 GiB" large
    cp core layer0
    for i in 1 2 3 4 5; do tar cf "layer$i" "layer$((i - 1))"; done
    assert_relay_whole layer4
    assert_refused "limit of 4 layers" layer5
    gzip -1 <core | zstd -1 | lz4 -1 | xz -0 >packed4
    assert_relay_whole packed4
    gzip <packed4 >packed5
    assert_refused "limit of 4 layers" packed5
}

@test "compression of compression cannot make a small file take long" {
    # Skippable frames: petabytes to read, and no byte comes of them.
    printf '\x50\x2a\x4d\x18\0\0\0\0' | repeat 1000000 | zstd | repeat 10000 | zstd |
        repeat 10000 | zstd >bomb
    assert_refused "limit of 65536 times its size" bomb
    assert_refused "limit of 65536 times its size" - < <(cat bomb)
}

@test "a small file is refused after 4 s of work, however slow its decompressor" {
    # Empty gzip members take a microsecond each, and stay within the limit on the ratio.
    { gzip </dev/null | repeat 500000 | zstd | repeat 1000 | zstd && head -c 1000K /dev/zero; } >slow
    assert_refused "limit of 4 s of work" slow
}

@test "a small file cannot fill memory, through a dictionary or a temporary folder" {
    [[ -n ${LONG:-} ]] || skip "it takes 768 MiB; set LONG=1"
    small_capture --stacks
    "$ROOT/tests/lib/elfedit.py" core claim_more 1000
    { cat core && head -c 1000M /dev/zero; } | xz --lzma2=preset=0,dict=1024MiB >wide
    MEBIBYTES=2048 assert_refused "limit of 768 MiB of memory" wide
    { cat core && yes | head -c 1000M; } | zstd >dense
    TMPDIR=/dev/shm assert_refused "set TMPDIR to a folder on disk" dense
}

@test "a core that is nearly all zeros opens" {
    small_capture --stacks
    "$ROOT/tests/lib/elfedit.py" core claim_more 2048
    { zstd <core && head -c 64M /dev/zero | zstd | repeat 32; } >zeros.zst
    assert_relay_whole zeros.zst
}

@test "text that all threads share is not multiplied by their number" {
    small_capture --stacks
    edit_core core add_threads 20000
    tar xf core.meta snapcore-sidecar.json
    jq -c '.kernel_stacks = [["first"] + [range(255) | "k" * 8000]] | .threads =
        ([range(4194304; 4214304)] | {tid: ., kernel_stack: map(0)})' snapcore-sidecar.json >manifest
    tar cf core.meta manifest --transform s/manifest/snapcore-sidecar.json/
    run jq -c '.threads[-1].kernel' < <(corestack --format json core)
    assert_output '["first"]'
}

@test "a manifest that is too large sets the sidecar aside" {
    small_capture
    tar xf core.meta snapcore-sidecar.json
    head -c 32M /dev/zero | tr '\0' ' ' >>snapcore-sidecar.json
    tar cf core.meta snapcore-sidecar.json
    assert_warning "core.meta) was set aside: its manifest is past the limit" core
    assert_relay_whole core
}

@test "a stack that is too deep ends as truncated" {
    start "$(native_build excess excess.c)" frames
    MEBIBYTES=2048 run -1 corestack -p "$PID"
    assert_output --partial "stack truncated: the limit on frames was reached"
}

@test "too many modules get a warning" {
    relay_library plain
    start "$(native_build excess excess.c)" modules app/librelay.so
    MEBIBYTES=2048 assert_warning "limit of 16384 modules" -p "$PID"
}

@test "too many modules without their headers get a warning" {
    relay_library plain
    ulimit -Sc "$(ulimit -Hc)"
    start /usr/bin/python3 -c 'import ctypes, shutil, signal
for i in range(1030): ctypes.CDLL(shutil.copy("app/librelay.so", f"./{i}.so"))
print("ready", flush=True)
signal.pause()'
    kernel_core 0x3
    assert_warning "past the first 1024 modules" core
}

@test "a name that is too long is cut and marked" {
    use_jdk debian
    start_locks verbose
    snapcore --stacks "$PID"
    run jq -r '.threads[].name | select(startswith("000")) | "\(length) \(.[-1:])"' \
        < <(corestack --format json "core.$PID")
    assert_output "4097 …"
}

@test "no member of an archive is written out, followed or waited for" {
    small_capture --stacks
    mkdir -p work/spool
    mkfifo fifo
    ln -s "$PWD/fifo" link.meta
    tar cPf bundle.tar fifo link.meta /dev/zero core core.meta \
        --transform "s|^core\$|../escaped|;s|^core.meta\$|$PWD/absolute|"
    cd work
    TMPDIR=$PWD/spool assert_relay_whole ../bundle.tar
    assert_equal "$(find . -mindepth 1)" ./spool
    [[ ! -e ../escaped && ! -e ../absolute ]]
}

@test "a FIFO or a device that is named like a sidecar is passed over" {
    small_capture
    mv core.meta renamed.meta
    mkfifo core.meta core.meta.gz other.meta
    ln -s /dev/zero core.meta.zst
    assert_relay_whole core
}

@test "a stack that the pause left stale or missing is lost, and the report says why" {
    small_capture
    local range
    range=$(awk '/\[stack\]/ { print $1 }' "/proc/$PID/maps")
    for kind in "stale:before the pause" "missing:could not be captured"; do
        cp core part
        edit_core part cut_pause "${kind%:*}" "${range%-*}" "${range#*-}"
        run -1 corestack part
        assert_output --partial "${kind#*:}"
        assert_line --regexp '!! stack lost.*--max-pause'
        refute_output --partial first_leg
        assert_output --partial second_leg
    done
}

@test "options that cannot be meant are refused" {
    run -64 corestack --pack - core
    run -64 corestack --debug-dir absent core
    assert_output --partial "no such folder"
}
