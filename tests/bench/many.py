#!/usr/bin/python3
"""Captures and reports of very many threads and classes, beside the full core and jcmd."""

import argparse
import re
import tempfile
from contextlib import chdir
from pathlib import Path

import harness
from harness import CORESTACK, SNAPCORE, Command


def add_row(name: str, command: Command, proof: str = "", dump: Path | None = None) -> None:
    """One run, whose output, or else the dump that it writes, must have the proof."""
    run = harness.run(command)
    # corestack exits with 1 if it caught a thread where it cannot finish the stack.
    allowed = (0, int(command[0] == CORESTACK))
    if run.status not in allowed or proof.encode() not in (dump.read_bytes() if dump else run.output):
        raise SystemExit(f"{name} did not do the work: {run.errors[-500:]}")
    pause = re.search(r"paused ([0-9.]+) ms", run.errors)
    harness.print_row(name, float(pause[1]) if pause else "", run.wall_ms, run.cpu_ms, run.peak_mib)


def run_case(title: str, program: Command, proof: str, peer: list[str], scratch: str) -> None:
    """`proof` is in the report, and `peer` is a command of jcmd, or empty."""
    harness.print_header(title, "pause ms", "wall ms", "CPU ms", "peak MiB")
    with tempfile.TemporaryDirectory(dir=scratch) as folder, chdir(folder):
        with harness.running(program) as jvm:
            pid, dump = str(jvm.pid), Path(folder, "dump.txt")
            add_row("snapcore", [SNAPCORE, pid])
            add_row("snapcore --stacks", [SNAPCORE, "--stacks", "-o", "small", pid])
            add_row("corestack -p", [CORESTACK, "-p", pid], proof)
            if peer:
                jcmd: Command = [Path(program[0]).with_name("jcmd"), pid, *peer, dump]
                add_row(f"jcmd {peer[0]}", jcmd, "Multitude.descend", dump)
        add_row("corestack, of the full core", [CORESTACK, f"core.{pid}"], proof)
        add_row("corestack, of the --stacks core", [CORESTACK, f"small.{pid}"], proof)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--virtual", type=int, default=1_000_000, metavar="THREADS")
    parser.add_argument("--only", choices=["virtual", "busy", "platform", "classes"])
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on a disk")
    options = parser.parse_args()
    heap = ["-XX:+UseG1GC", "-Xms4g", "-Xmx4g"]
    count, tenth = options.virtual, options.virtual // 10
    cases = {
        "virtual": (
            f"{count:,} virtual threads",
            harness.java("25", "Multitude", str(count), "10", options=heap),
            "1 deadlock",
            ["Thread.dump_to_file"],
        ),
        "busy": (
            f"{tenth:,}, and 20,000 tasks a second",
            harness.java("25", "Multitude", str(tenth), "10", "busy", options=heap),
            "1 deadlock",
            [],
        ),
        "platform": (
            "10,000 threads of 200 frames",
            harness.java("25", "Multitude", "10000", "200", "platform", options=heap),
            "1 deadlock",
            [],
        ),
        "classes": ("100,000 classes", harness.java("17", "Loaders", "100000"), "Link.run", []),
    }
    for name, case in cases.items():
        if options.only in (None, name):
            run_case(*case, options.scratch)


if __name__ == "__main__":
    main()
