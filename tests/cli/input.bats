#!/usr/bin/env bats
# Cores as people have them, and what they hand over by mistake.
load ../lib/common
load ../lib/cores

setup() {
    common_setup
    relay_library plain
    start_relay
}

@test "each compression opens under any name, on standard input, and leaves nothing behind" {
    kernel_core
    mkdir spool
    export TMPDIR=$PWD/spool
    for tool in gzip zstd pzstd xz lz4 'lz4 -l' bzip2; do
        $tool -1 -c core >"attachment.txt"
        assert_relay_whole attachment.txt
        assert_relay_whole - <attachment.txt
        assert_relay_whole - < <(cat attachment.txt)
    done
    assert_relay_whole - < <(zstd -1 --long=31 <core | cat)
    assert_relay_whole - <core
    assert_relay_whole <(cat core)
    assert_equal "$(ls -A spool)" ""
}

@test "a zip file or a folder brings its sidecar too" {
    capture
    rm -r app
    mkdir ticket
    mv core core.meta ticket
    echo "see attached" >ticket/a-note
    zip -qr1 attachment.zip ticket
    assert_relay_whole attachment.zip
    assert_relay_whole - < <(zip -qr0 - ticket | cat)
    assert_relay_whole ticket
    bzip2 -1 ticket/core ticket/core.meta
    assert_relay_whole ticket/
    mv attachment.zip ticket
    assert_refused "holds more than one capture" ticket
}

@test "archives are read by content, also nested, and bring their sidecar" {
    snapcore --stdout "$PID" >dump 2>/dev/null
    capture
    rm -r app
    assert_relay_whole dump
    assert_relay_whole - < <(gzip -1 <dump)
    mkdir ticket
    echo "see attached" >ticket/a-note
    zstd -qc core >ticket/b
    xz -0 -c core.meta >ticket/c
    rm core core.meta
    tar czf ticket.tgz ticket
    assert_relay_whole ticket.tgz
    assert_no_warning ticket.tgz
    cp ticket/b ticket/d
    tar cf two.tar ticket
    assert_warning "holds 2 cores" two.tar
}

@test "a sidecar is found when it is compressed too, or the core is renamed" {
    capture
    snapcore -z "$PID" 2>/dev/null
    rm -r app
    assert_relay_whole "core.$PID.zst"
    mv "core.$PID.zst" incident
    assert_relay_whole incident
    assert_relay_whole - <incident
    mkdir links
    ln -s ../core links/latest
    assert_relay_whole links/latest
    gzip core core.meta
    assert_relay_whole core.gz
}

@test "a renamed core finds its sidecar among hundreds, in a folder or an archive" {
    capture --stacks
    mv core.meta other
    capture --stacks
    rm -r app
    for ((i = 0; i < 300; i++)); do ln other "other$i.meta"; done
    tar cf all.tar --hard-dereference other?.meta other??.meta core core.meta
    assert_no_warning all.tar
    assert_relay_whole all.tar
    mv core incident
    assert_no_warning incident
    gzip core.meta
    assert_no_warning incident
    assert_relay_whole incident
}

@test "zeros take no room when a core is unpacked" {
    unshare --mount true || skip "cannot create a mount namespace"
    kernel_core
    edit_core core inflate 1
    truncate -s +1G core
    zstd -q -1 core
    mkdir small
    run -0 unshare --mount sh -c \
        'mount -t tmpfs -o size=4m none small && TMPDIR=small corestack --full core.zst'
    assert_output --partial second_leg
    run -2 unshare --mount sh -c \
        'mount -t tmpfs -o size=16k none small && TMPDIR=small corestack core.zst'
    assert_output --partial "set TMPDIR"
}

@test "past the limit on unpacked size, the refusal comes at once" {
    kernel_core
    edit_core core inflate 2048
    assert_refused "limit of 1024 GiB" - < <(cat core /dev/zero)
    assert_refused "has no ELF header" - < <(gzip -1 </dev/zero)
}

@test "a cut core gives the stacks that survive, and says how much is missing" {
    kernel_core
    # The main thread's stack is the last large segment.
    head -c "$(($(stat -c %s core) - 100 * 1024))" core >part
    run -1 corestack part
    assert_output --partial "cut short: 100.0 KiB of"
    run relay_frames part
    assert_line "complete rest hand_over relay second_leg"
    assert_line --regexp '^lost'
    run -1 corestack --pack part.tar.gz part
    assert_warning "cut short: 100.0 KiB of" part.tar.gz
    gzip <core | head -c -200 >cut.gz
    assert_warning "cut short" cut.gz
    assert_equal "$(relay_frames cut.gz | grep -c second_leg)" 1
    head -c 100 core >part
    assert_refused "cut short" part
}

@test "a cut snapcore core keeps every stack" {
    capture
    truncate -s -4096 core
    assert_relay_whole core
    assert_warning "cut short" core
}

@test "formats with no place for a warning put it on standard error" {
    capture
    truncate -s -4096 core
    for format in jstack folded; do
        corestack --format "$format" core >report 2>warnings || true
        run -1 grep "cut short" report
        grep "^corestack: warning: process $PID: .*cut short" warnings
    done
}

@test "a sidecar of another capture, of a later format, or with damage is set aside" {
    capture
    mv core.meta first
    capture
    mv core.meta own
    cp first core.meta
    assert_warning "belongs to another capture" core
    assert_relay_whole core

    mkdir members
    tar xf own -C members
    jq -c '.version = 2' members/snapcore-sidecar.json >snapcore-sidecar.json
    tar cf core.meta snapcore-sidecar.json
    assert_warning "needs a newer corestack" core

    sed 's/hand_over/hand_OVER/' own >core.meta
    assert_warning "librelay.so is damaged" core
    assert_relay_whole core

    head -c 20000 own >core.meta
    assert_warning "cut short or damaged" core
    assert_relay_whole core

    rm core.meta
    mkfifo core.meta
    assert_relay_whole core
}

@test "a sidecar may gain keys and members" {
    capture
    rm -r app
    mkdir members
    tar xf core.meta -C members
    jq '.later = {"a": [1]} | .modules[].later = 1' members/snapcore-sidecar.json >snapcore-sidecar.json
    tar cf core.meta snapcore-sidecar.json core -C members modules footprint.txt
    assert_relay_whole core
    assert_no_warning core
}

@test "mistaken files are named, each in one line" {
    capture --stacks
    : >empty
    mkfifo fifo
    printf '#\n# A fatal error has been detected by the Java Runtime Environment:\n' >log
    printf 'JAVA PROFILE 1.0.2\0' >heap
    printf 'ProblemType: Crash\n' >apport
    printf '2025-01-01\nFull thread dump OpenJDK\n' >threads
    tar cf logs.tar log
    gzip -k heap
    assert_refused "No such file" absent
    assert_refused "is empty" empty
    assert_refused "is empty" fifo
    assert_refused "is a directory with no core" app
    assert_refused "a device" /dev/zero
    assert_refused "is an executable" app/relay
    assert_refused "is a sidecar" core.meta
    assert_refused "hs_err log" log
    assert_refused "heap dump" ./heap
    assert_refused "heap dump" heap.gz
    assert_refused "apport-unpack" apport
    assert_refused "PowerShell" - < <(head -c 999 core.meta | iconv -f latin1 -t utf-16)
    assert_refused "converted to UTF-8 text" - < <(iconv -f latin1 -t utf-8 core)
    assert_refused "converted to UTF-8 text" - < <(tar c core | iconv -f latin1 -t utf-8)
    assert_refused "converted to UTF-8 text" - < <(gzip <core | iconv -f latin1 -t utf-8)
    assert_refused "is a thread dump" threads
    assert_refused "no core in it" logs.tar
    assert_refused "standard input is text" - <<<"hello"
    assert_refused "must be a regular file" --exe fifo core
    assert_refused "--sysroot absent: No such file" --sysroot absent core
    edit_core core machine 243
    assert_refused "RISC-V" core
    edit_core core machine 22 big
    assert_refused "s390" core
}
