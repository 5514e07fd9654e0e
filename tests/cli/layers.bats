# The shape of the source tree.
load ../lib/common

@test "a folder includes only what tests/layers allows it" {
    local folder allowed
    while read -r folder allowed; do
        run grep -nP "#include \"(?!(base|$folder|${allowed// /|})/[^/]+\")" "$ROOT/lib/$folder"/*.[ch]
        assert_output ""
    done < <(grep -v '^#' "$ROOT/tests/layers")
}

@test "tests/layers lists every folder, and none has more than 20 sources" {
    run bash -c "find '$ROOT/lib' -name '*.c' -not -name page_files.c -printf '%P\n' | xargs dirname | sort | uniq -c"
    assert_equal "$(awk '{ print $2 }' <<<"$output")" "$(awk '!/^#/ { print $1 }' "$ROOT/tests/layers" | sort)"
    assert_equal "$(awk '$1 > 20' <<<"$output")" ""
}

@test "only lib/native/dw uses libdw, and snapcore links without it" {
    run grep -rlE '#include <(elfutils/libdw|dwarf)' "$ROOT/lib" "$ROOT/src" --exclude-dir=dw
    assert_output ""
    run readelf -d "$BUILD/snapcore"
    refute_output --partial libdw
}
