#!/usr/bin/python3
"""Captures and reports of very many threads and classes, beside the full core and jcmd."""

import argparse
import re
import statistics
import tempfile
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import CORESTACK, SNAPCORE, Command

CAPTURE_MIB, REPORT_MIB, REPORT_MS = 256, 512, 2000


@dataclass
class Case:
    title: str
    program: Command
    proof: str  # It is in the report.
    is_virtual: bool = False


def measure(command: Command, runs: int, proof: str = "", dump: Path | None = None) -> list[float]:
    """The medians of pause, wall, CPU and peak. The output, or else the dump, must have the proof."""
    samples = []
    for _ in range(runs):
        run = harness.run(command)
        # corestack exits with 1 if it caught a thread where it cannot finish the stack.
        allowed = (0, int(command[0] == CORESTACK))
        output = dump.read_bytes() if dump else run.output
        if run.status not in allowed or proof.encode() not in output:
            raise SystemExit(f"{command} did not do the work: {run.errors[-500:]}")
        pause = re.search(r"paused ([0-9.]+) ms", run.errors)
        samples.append((float(pause[1]) if pause else 0, run.wall_ms, run.cpu_ms, run.peak_mib))
    return [statistics.median(column) for column in zip(*samples)]


def add_row(name: str, figures: list[float], target: str = "") -> None:
    harness.print_row(name, *(figure or "" for figure in figures), target)


def run_case(case: Case, runs: int, scratch: str) -> None:
    harness.print_header(case.title, "pause ms", "wall ms", "CPU ms", "peak MiB", "target")
    with tempfile.TemporaryDirectory(dir=scratch) as folder, chdir(folder):
        with harness.running(case.program) as jvm:
            pid, dump = str(jvm.pid), Path(folder, "dump.txt")
            full = measure([SNAPCORE, "--no-watch", pid], runs)
            add_row("snapcore", full)
            small = measure([SNAPCORE, "--no-watch", "--stacks", "-o", "small", pid], runs)
            pause = f"{full[0]:.1f} ms, " if case.is_virtual else ""
            add_row("snapcore --stacks", small, f"{pause}{CAPTURE_MIB} MiB")
            live = measure([CORESTACK, "--no-watch", "-p", pid], 1, case.proof)
            add_row("corestack -p", live, f"{CAPTURE_MIB} MiB" if case.is_virtual else "")
            if case.is_virtual:
                jcmd = Path(case.program[0]).with_name("jcmd")
                peer: Command = [jcmd, pid, "Thread.dump_to_file", dump]
                add_row("jcmd Thread.dump_to_file", measure(peer, 1, "Multitude.descend", dump)[:2] + [0, 0])
        target = f"{REPORT_MS} ms, {REPORT_MIB} MiB" if case.is_virtual else ""
        for name, core in ("full", f"core.{pid}"), ("--stacks", f"small.{pid}"):
            add_row(f"corestack, of the {name} core", measure([CORESTACK, core], runs, case.proof), target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--virtual", type=int, default=1_000_000, metavar="THREADS")
    parser.add_argument("--only", choices=["virtual", "busy", "platform", "classes"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on a disk")
    options = parser.parse_args()

    def multitude(count: int, *arguments: str) -> Command:
        heap = ["-XX:+UseG1GC", "-Xms4g", "-Xmx4g"]
        return harness.java("25", "Multitude", str(count), *arguments, options=heap)

    count, fewer, found = options.virtual, options.virtual * 3 // 10, "1 deadlock"
    cases = {
        "virtual": Case(f"{count:,} virtual threads", multitude(count, "10"), found, True),
        "busy": Case(f"{fewer:,}, and 20,000 tasks a second", multitude(fewer, "10", "busy"), found, True),
        "platform": Case("10,000 threads of 200 frames", multitude(10000, "200", "platform"), found),
        "classes": Case("100,000 classes", harness.java("17", "Loaders", "100000"), "Link.run"),
    }
    for name, case in cases.items():
        if options.only in (None, name):
            run_case(case, options.runs, options.scratch)


if __name__ == "__main__":
    main()
