#!/usr/bin/env bats
# Damage never crashes or hangs corestack, and costs only what it touches.
load ../lib/common
load ../lib/cores

# A JVM's capture as "shop" and "shop.meta", and its report.
stored_jvm() {
    zstd -qdc "$ROOT/corpus/captures/v1/shop.core.zst" >shop
    zstd -qdc "$ROOT/corpus/captures/v1/shop.core.meta.zst" >shop.meta
    stacks shop | sort >whole
    cp shop core
    cp shop.meta core.meta
}

# The threads of "core" whose stacks differ from those of "shop".
changed_threads() {
    stacks core | sort | comm -23 whole - | cut -d ' ' -f 1
}

# survives FILE SEED: leaves the report in $output.
survives() {
    edit_core "damaged/$1" damage "$2"
    run timeout 60 corestack --full "damaged/${1%.meta}"
    [[ $status -le 2 && $output != *Sanitizer* && $output != *"runtime error"* ]] ||
        fail "$1 with seed $2: status $status: $output"
}

@test "a damaged note costs one thread's native frames, and keeps its Java frames" {
    stored_jvm
    local index tid
    read -r index tid < <(corestack --format json shop |
        jq -r '.threads | map(.name) as $names | ($names | index("orders")) as $i | "\($i) \(.[$i].tid)"')
    for fill in zeros noise; do
        cp shop core
        edit_core core spoil_note threads "$index" 0 "$fill"
        assert_equal "$(changed_threads)" "$tid"
        run -1 corestack --thread "$tid" core
        assert_output --partial "notes are damaged"
        assert_output --partial "its registers are missing from the core"
        assert_output --partial "Shop.checkOut"
    done
}

@test "when the crashed thread's note is damaged, no other thread is blamed" {
    relay_library plain
    start_relay
    kernel_core
    edit_core core spoil_note threads 0 0 zeros
    assert_equal "$(corestack --format json core | jq .crash)" null
    assert_equal "$(relay_frames core | grep -c '^complete rest hand_over relay')" 1
    assert_warning "notes are damaged" core
}

@test "a damaged list of files or mappings costs no frame" {
    relay_library plain
    start_relay
    capture
    mv core sound
    for fill in zeros noise; do
        for place in "files 0 100" "files 0 700" "mappings 0 100"; do
            cp sound core
            # shellcheck disable=SC2086 # Three arguments.
            edit_core core spoil_note $place "$fill"
            assert_relay_whole core
        done
    done
    kernel_core
    rm core.meta
    edit_core core spoil_note files 0 700 zeros
    assert_relay_whole core
    assert_warning "notes are damaged" core
}

@test "a damaged capture note costs no frame, and no other process's sidecar is taken" {
    stored_jvm
    edit_core core spoil_note capture 0 24 zeros
    assert_warning "notes are damaged" core
    assert_equal "$(changed_threads)" ""
    zstd -qdc "$ROOT/corpus/captures/v1/nap.core.meta.zst" >core.meta
    assert_warning "belongs to another capture" core
}

@test "a stack that is overwritten is lost, and no other changes" {
    stored_jvm
    for index in 1 8 20 27; do
        cp shop core
        edit_core core spoil_stack "$index" "$index"
        run jq -r ".threads[$index] | .tid, .end" < <(corestack --format json core)
        assert_equal "${lines[*]}" "$(changed_threads) lost"
    done
}

@test "seeded damage to a JVM's core and sidecar never crashes or hangs" {
    stored_jvm
    mkdir damaged
    local reports=0
    for ((seed = 0; seed < ${DAMAGE_ROUNDS:-8} * 3; seed++)); do
        for file in shop shop.meta; do
            cp shop shop.meta damaged
            survives "$file" "$seed"
            [[ $output != *Shop.checkOut* ]] || ((++reports))
        done
    done
    ((reports > 0))
}

@test "seeded damage to native cores, sidecars and archives never crashes or hangs" {
    relay_library plain
    start_relay
    capture --stacks
    snapcore -z -o seekable "$PID" 2>/dev/null
    tar cf both.tar core core.meta
    mv core stacks
    mv core.meta stacks.meta
    kernel_core
    mkdir damaged
    local reports=0
    for ((seed = 0; seed < ${DAMAGE_ROUNDS:-8}; seed++)); do
        for file in core stacks stacks.meta both.tar "seekable.$PID.zst"; do
            cp stacks stacks.meta "$file" damaged 2>/dev/null
            survives "$file" "$seed"
            [[ $output != *second_leg* ]] || ((++reports))
        done
    done
    ((reports > 0))
}
