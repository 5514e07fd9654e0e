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

@test "a return address just past the end of the program" {
    local frames='[.threads[] | [.end, (.frames[] | .pc, .function, .module)]]' end
    tar xf "$ROOT/corpus/aarch64/4k/chains-plain.tar.gz"
    corestack --format json core.*[0-9] >before.json
    # The program is declared to end at the highest return address in it.
    end=$(jq -r '[.threads[].frames[1:][] | select(.module | endswith("chains-plain")).pc] | max' before.json)
    mkdir parts
    tar xvf core.*.meta -C parts >names
    jq --arg at "$end" '(.modules[] | select(.executable)).end = $at' parts/snapcore-sidecar.json >edited
    mv edited parts/snapcore-sidecar.json
    tar cf core.*.meta -C parts -T names
    corestack --format json core.*[0-9] >report.json
    holds "any(.modules[]; .end == \"$end\")"
    assert_equal "$(jq "$frames" report.json)" "$(jq "$frames" before.json)"
}
