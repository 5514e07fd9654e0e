# The shape of the source tree.
load ../lib/common

@test "a folder includes only the folders that Makefile.am lists before it" {
    local allowed="" folder
    while read -r folder; do
        allowed+="|$folder"
        run grep -rnP "#include \"(?!(${allowed#|})/)[a-z]+/" "$ROOT/lib/$folder"
        assert_output ""
    done < <(sed -n 's|^include lib/\(.*\)/Makefile.inc|\1|p' "$ROOT/Makefile.am")
    assert_equal "$(tr '|' '\n' <<<"${allowed#|}" | sort)" "$(ls "$ROOT/lib")"
}

@test "only lib/native/dw uses libdw, and snapcore links without it" {
    run grep -rlE '#include <(elfutils/libdw|dwarf)' "$ROOT/lib" "$ROOT/src" --exclude-dir=dw
    assert_output ""
    run readelf -d "$BUILD/snapcore"
    refute_output --partial libdw
}
