# Assertions on the frames of a JSON report.

# functions_of FILE FILTER: the functions of the first thread that the jq filter selects, one a line.
functions_of() {
    jq -r "first(.threads[] | select($2)) | .frames[] | .function // \"?\"" "$1"
}

# assert_chain TEXT PATTERN...: lines that match the patterns come in this order. A pattern that
# starts with + must match the very next line.
assert_chain() {
    local text=$1 line
    shift
    while (($#)) && read -r line; do
        if [[ $line =~ ${1#+} ]]; then
            shift
        elif [[ $1 == +* ]]; then
            break
        fi
    done <<<"$text"
    (($# == 0)) || fail "no frame matches '$1' at its place in: $text"
}
