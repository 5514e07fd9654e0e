#!/usr/bin/env bats
# Packs that were made on an emulated aarch64 machine, by `make corpus-aarch64`.
load ../lib/common
load ../lib/cpus

# each_pack NAME COMMAND...: for each page size, runs it beside report.json and the pack's files.
each_pack() {
    local pages
    for pages in 4k 16k 64k; do
        cp "$ROOT/corpus/aarch64/$pages"/* .
        corestack --format json "$1.tar.gz" >report.json
        holds '.process.arch == "aarch64"'
        "${@:2}"
    done
}

@test "leaf frames and signal frames" { each_pack chains-plain has_known_chains; }
@test "signed return addresses" { each_pack chains-signed has_known_chains; }
@test "frame pointers, no CFI and no build id" { each_pack chains-no-cfi has_known_chains; }
@test "resting Java threads equal the JVM's own dump" { each_pack resting equals_saved_dump .; }

@test "running Java threads" {
    each_pack busy holds '[.threads[] | select(.name // "" | startswith("busy-"))] | length == 2 and
        all(.end == "complete" and any(.frames[]; .function // "" | endswith("Worker.run")))'
}

# tests/emulated/stack-ends makes this one.
@test "stripped musl is whole, also with a return address just past the end of the program" {
    corestack --format json "$ROOT/corpus/aarch64/stack-ends.tar.gz" >report.json
    holds '[.threads[].end] == ["complete", "complete"]'
    holds '.threads[1].frames[-3].pc == (.modules[] | select(.path | endswith("/stack-ends")).end)'
}
