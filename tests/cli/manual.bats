#!/usr/bin/env bats
# The manual keeps step with itself and with the programs.
load ../lib/common

# The names that a renderer of Markdown gives to the headings of a page.
anchors() {
    sed -n 's/^#\+ //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'
}

@test "every link leads to a file, and to a heading in it" {
    local page link target count=0
    for page in "$ROOT"/{README,CHANGELOG}.md "$ROOT"/doc/{,internals/}*.md; do
        while read -r link; do
            target=${page%/*}/${link%#*}
            [[ $link != \#* ]] || target=$page
            [[ -f $target ]] || fail "$page: no file for $link"
            [[ $link != *\#* ]] || grep -qxF -- "${link#*#}" <(anchors "$target") ||
                fail "$page: no heading for $link"
            count=$((count + 1))
        done < <(grep -Po '\]\(\K[^):]+(?=\))' "$page")
    done
    ((count > 100))
}

@test "the README lists every page, and the code names only pages that exist" {
    local page
    cd "$ROOT"
    for page in doc/{,internals/}*.md; do
        grep -qF "($page)" README.md || fail "the README lacks $page"
    done
    while read -r page; do
        [[ -f $page ]] || fail "there is no $page"
    done < <(grep -rhoIE '\bdoc/[a-z/-]+\.md' configure.ac lib src tests | sort -u)
}

@test "the man pages have the release and every option of every command" {
    local command option page words
    for command in snapcore corestack 'corestack '{compare,heap,info}; do
        read -ra words <<<"$command"
        page=$ROOT/doc/${words[0]}.1
        assert grep -qF "\"$(corestack --version)\"" "$page"
        for option in $("${words[@]}" --help | grep -Po '^ +(-., )?\K--(?!usage)[a-z-]+'); do
            grep -qF -- "${option//-/\\-}" "$page" || fail "$page lacks $option of $command"
        done
    done
}
