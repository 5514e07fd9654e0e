#!/usr/bin/env bats
# Cores that others wrote, and which files on this machine are trusted for their modules.
load ../lib/common
load ../lib/cores

# refute_named NAME [OPTION...] CORE
refute_named() {
    run relay_frames "${@:2}"
    assert_output --partial " rest"
    refute_output --partial "$1"
}

@test "gcore's core opens, and a cut one says what it lost" {
    local gcore=$TOOLS/gdb18/bin/gcore
    [[ -x $gcore ]] || skip "gdb 18 is not installed"
    relay_library plain
    start_relay
    for gcore in "$gcore" gcore; do
        "$gcore" "$PID" >/dev/null 2>&1
        assert_relay_whole "core.$PID"
        assert_equal "$(corestack --format json "core.$PID" | jq .crash)" null
    done
    truncate -s 100000 "core.$PID"
    assert_refused "gcore writes those last" "core.$PID"
}

@test "segments may be unaligned, out of order and more than 65,535" {
    relay_library plain
    start_relay
    kernel_core
    edit_core core splinter
    assert_relay_whole core
    truncate -s -64 core # Their count is lost.
    assert_relay_whole core
}

@test "a 32-bit process opens from the kernel's core, and from a sidecar alone" {
    cc -m32 -x c -o probe - <<<'int main(void) {}' 2>/dev/null && ./probe ||
        skip "cannot build and run 32-bit programs"
    relay_library 32 -m32
    start_relay 32 -m32
    capture --stacks
    mv core small
    kernel_core
    assert_relay_whole core
    rm -r app
    assert_relay_whole small
}

@test "with no list of files, modules come from the dynamic linker" {
    relay_library plain
    start_relay
    kernel_core
    edit_core core drop_notes files
    assert_relay_whole core
    edit_core core drop_headers
    assert_relay_whole core
    assert_warning "not fully verified" core
}

@test "with no headers in the core, a file is used only if it fits and is not newer" {
    relay_library plain
    start_relay
    kernel_core 0x3
    assert_relay_whole core
    relay_library renamed -Dhand_over=take_away
    refute_named take_away core
}

@test "moved files are found by --exe, by --sysroot and beside the core" {
    relay_library plain
    start_relay
    kernel_core
    mv app moved
    run corestack --explain core
    assert_output --partial "app/relay: No such file"
    assert_relay_whole --exe moved/relay core
    mkdir -p "root$PWD"
    cp -r moved "root$PWD/app"
    assert_relay_whole --sysroot root core
    mv core moved
    assert_relay_whole moved/core
    assert_warning "--exe /bin/sh was not used" --exe /bin/sh moved/core
}

@test "a module may have a relative path, which starts at the core's folder" {
    relay_library plain
    start_relay
    kernel_core
    mv core absolute
    mkdir elsewhere
    local top=$PWD prefix
    for prefix in app/ ./app/ "" "[app]/"; do
        cp absolute core
        edit_core core rename_files "$top/app/" "$prefix"
        cd elsewhere
        [[ $prefix != *app/ ]] || assert_relay_whole ../core
        assert_relay_whole --exe ../app/relay ../core
        run corestack --exe ../app/relay --pack pack.tar.gz ../core
        assert_relay_whole pack.tar.gz
        cd "$top"
    done
}

@test "another build at the same path gives no names" {
    relay_library plain
    start_relay
    kernel_core
    relay_library other -DOTHER_CODE -Dhand_over=take_away
    refute_named take_away core
    run corestack --explain core
    assert_output --partial "build id differs"
}

@test "nor does it without a build id, even with the same code" {
    for filter in 0x33 0x3f; do
        relay_without_id plain
        start_relay
        kernel_core "$filter"
        assert_relay_whole core
        relay_without_id renamed -Dhand_over=take_away
        refute_named take_away core
        relay_without_id longer -Dhand_over=take_away_and_give_back_again
        refute_named take_away --sysroot / core
        rm core
    done
}

@test "dumped code is compared, and a sidecar's hash" {
    relay_without_id plain
    start_relay
    capture
    mv core captured
    kernel_core 0x3f
    relay_without_id other -DOTHER_CODE -Dhand_over=take_away
    refute_named take_away --sysroot / core
    # With its copy damaged, only the hash stands between the sidecar and the file.
    sed 's/hand_over/hand_OVER/' core.meta >captured.meta
    relay_without_id renamed -Dhand_over=take_away
    refute_named take_away --sysroot / captured
    relay_without_id plain
    assert_relay_whole captured
}

@test "a FIFO or a device at a module's path is not opened" {
    relay_library plain
    start_relay
    kernel_core
    rm app/librelay.so
    mkfifo app/librelay.so
    ln -s /dev/zero librelay.so
    run -1 timeout 60 corestack --explain core
    assert_output --partial "not a regular file"
}

@test "with no files at all, a core that holds the code still unwinds" {
    relay_library sysv -Wl,--hash-style=sysv
    start_relay
    kernel_core 0x3f
    rm -r app
    assert_equal "$(relay_frames core)" "complete relay
complete relay"
}

@test "a sidecar brings the names from the debug files that were installed" {
    unshare --mount true || skip "cannot create a mount namespace"
    relay_library plain
    start_relay
    capture
    rm core.meta
    [[ $(stacks core) == *start_thread* ]] || skip "libc6-dbg is not installed"
    capture --stacks
    run -0 unshare --mount sh -c 'mount -t tmpfs none /usr/lib/debug && corestack --full core'
    assert_output --partial start_thread
}

@test "a sidecar has the library that was mapped, with its lines, though it was replaced" {
    relay_without_id debug -g
    start_relay
    relay_without_id renamed -Dhand_over=take_away
    for option in --stacks -a; do
        capture "$option"
        assert_relay_whole core
        run stacks core
        assert_output --partial "hand_over:9 relay:15"
    done
}
