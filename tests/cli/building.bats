#!/usr/bin/env bats
# configure, and the runner of these tests.
load ../lib/common

# run_file [VARIABLE=VALUE...] -- BODY...: runs a file that has a test with each body.
run_file() {
    local variables=() body number=0
    while [[ $1 != -- ]]; do
        variables+=("$1")
        shift
    done
    for body in "${@:2}"; do
        printf '@%s "case %d" {\n%s\n}\n' test $((++number)) "$body"
    done >inner.bats
    run env -i PATH="${PATH//"$BATS_LIBEXEC":/}" BUILD="$PWD" "${variables[@]}" "$ROOT/tests/run" inner.bats 3>&-
}

@test "a run in which every test is skipped fails" {
    run_file -- 'skip "needs root"'
    assert_failure
    assert_equal "${lines[-1]}" "0 passed, 0 failed, 1 skipped"
}

@test "in CI, a skip fails unless its reason is expected" {
    run_file -- true 'skip "needs root"'
    assert_success
    run_file CI=true -- true 'skip "needs root"' 'skip "it is slow; set LONG=1"'
    assert_failure
    assert_equal "${lines[-1]}" "1 passed, 1 failed, 1 skipped"
}

# Copies pkg-config's files here, for the test to change.
copy_package_files() {
    local folder
    for folder in $(pkg-config --variable pc_path pkg-config | tr : ' '); do
        cp -n "$folder"/*.pc . 2>/dev/null || true
    done
}

@test "Check can be installed after configure has run" {
    copy_package_files
    rm check.pc
    PKG_CONFIG_LIBDIR=$PWD "$ROOT/configure" --quiet --disable-dependency-tracking
    # shellcheck disable=SC2016 # make expands it.
    run -0 env -u MAKEFLAGS make -s --eval 'libraries: ; @echo $(LDADD)' libraries
    assert_output --partial -lcheck
}

@test "configure names the static libraries that are missing" {
    copy_package_files
    sed -i 's/^Libs.private:.*/Libs.private: -labsent -lm -lgone/' libarchive.pc
    PKG_CONFIG_LIBDIR=$PWD run -1 "$ROOT/configure" --quiet --enable-static-tools
    assert_output --regexp "missing:.* libabsent.a.* libgone.a"
    refute_output --partial libelf.a
}
