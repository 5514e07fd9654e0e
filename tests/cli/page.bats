#!/usr/bin/env bats
# The HTML pages in Chromium. browse.py has the steps; SCREENSHOTS names a folder for pictures.
load ../lib/common

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    command -v chromedriver >/dev/null || skip "chromium-driver is not installed"
    use_jdk 17
    start_java -Xint -XX:+UseSerialGC Throng
    local throng=$PID
    snapcore --stacks -o first "$PID"
    snapcore --stacks -o second "$PID"
    corestack -f html "first.$PID" >throng.html
    corestack -f html --thread z-worker-7 "first.$PID" >selected.html
    corestack compare -f html "first.$PID" "second.$PID" >compare.html
    start_java Hostile
    snapcore --stacks "$PID"
    corestack -f html "first.$throng" "core.$PID" >two.html
    start_java Leaking 20000 map list
    corestack heap -f html -p "$PID" >heap.html
    corestack info -f html -p "$PID" >info.html
    stop_started
    "$ROOT/tests/lib/browse.py" ${SCREENSHOTS:+"$SCREENSHOTS"} >results 2>&1 3>&-
}

teardown_file() {
    stop_started
}

passed() {
    local name
    run cat "$BATS_FILE_TMPDIR/results"
    for name; do
        assert_line "ok $name"
    done
}

@test "search finds a thread, a function and a finding, also from the address" {
    passed search_shows_one_thread_of_a_group address_is_followed_in_an_open_tab \
        search_looks_in_findings_and_highlights_every_group comparison_can_be_searched
}

@test "a name leads to its stack, which one click copies, and Back returns" {
    passed name_leads_to_its_stack_and_back
}

@test "the graphs zoom, with the mouse and the keyboard" {
    passed zoom_keeps_the_frame_and_its_callers_in_view tab_reaches_the_diagram_and_the_graph \
        heap_picture_zooms
}

@test "the diagram says what the findings say, also with --thread" {
    passed diagram_agrees_with_the_findings
}

@test "every command's page fits a phone" {
    passed pages_fit_a_phone
}

@test "hostile names stay text" {
    passed hostile_names_stay_text_in_a_page_of_two_processes
}
