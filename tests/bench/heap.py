#!/usr/bin/python3
"""Times corestack heap beside jcmd GC.heap_dump, in one batch, on Debian's JDK 17."""

import argparse
import json
import resource
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import CORESTACK, SNAPCORE, Run


@dataclass
class Shape:
    name: str
    objects_per_item: int
    heap_per_object: int


# The kinds of corpus/java/Leaking.java.
SHAPES = {
    "map": Shape("a map", 7, 65),
    "chain": Shape("a linked list", 1, 24),
    "indexed": Shape("an indexed list", 1, 30),
    "web": Shape("a random graph", 1, 50),
}
# How many times faster than jcmd each form must be.
TARGETS = {"": 1.5, "--histogram": 6, "--hprof": 2}
MOST_BYTES = 24


def counted(objects: int) -> Callable[[Run], bool]:
    return lambda run: run.status == 0 and json.loads(run.output)["objects"] >= objects * 0.99


def own_bytes(command: harness.Command) -> int:
    """The peak of anonymous memory, which leaves out the mapped core."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while True:
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = max([peak] + [int(line.split()[1]) for line in lines if "RssAnon" in line])
            try:
                process.wait(0.002)
                return peak * 1024
            except subprocess.TimeoutExpired:
                pass


def user_seconds() -> float:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime


def time_jcmd(pid: int, dump: Path, runs: int) -> Run:
    jcmd = harness.helper("jdk_home", "debian") / "bin/jcmd"
    peer = harness.measure(
        [jcmd, str(pid), "GC.heap_dump", dump],
        lambda run: b"created" in run.output,
        runs,
        lambda: dump.unlink(missing_ok=True),
    )
    dump.unlink()
    return peer


def print_times(name: str, option: str, ours: Run, memory: str, peer: Run | None) -> None:
    faster = f"{peer.wall_ms / ours.wall_ms:.1f}x ({TARGETS[option]}x)" if peer else ""
    harness.print_row(f"{name}: heap {option}", ours.wall_ms, ours.cpu_ms, memory, faster)


def bench(kind: str, objects: int, runs: int, with_peer: bool) -> tuple[float, float]:
    """Returns the CPU time of the whole answer for each object, and the user time alone."""
    shape = SHAPES[kind]
    flags = ["-XX:+UseG1GC", f"-Xmx{objects * shape.heap_per_object // 1_000_000 + 600}m"]
    count = str(objects // shape.objects_per_item)
    name = f"{objects // 1_000_000} M in {shape.name}"
    dump = Path("dump.hprof").resolve()
    with harness.running(harness.java("debian", "Leaking", count, kind, options=flags)) as jvm:
        subprocess.run([SNAPCORE, str(jvm.pid)], check=True, stderr=subprocess.DEVNULL)
        peer = time_jcmd(jvm.pid, dump, runs) if with_peer else None
    if peer:
        harness.print_row(f"{name}: jcmd GC.heap_dump", peer.wall_ms, "", "", "")
    core = Path(f"core.{jvm.pid}")
    costs = []
    for option in ("", "--histogram"):
        command: harness.Command = [CORESTACK, "heap", "-f", "json", *option.split(), core]
        before = user_seconds()
        ours = harness.measure(command, counted(objects), runs)
        costs.append((ours.cpu_ms / objects, (user_seconds() - before) / objects))
        memory = f"{own_bytes(command) / objects:.1f} ({MOST_BYTES})"
        print_times(name, option, ours, memory, peer)
    if peer:
        export = harness.measure(
            [CORESTACK, "heap", "--hprof", dump, core],
            lambda run: run.status == 0 and dump.stat().st_size > 16 * objects,
            runs,
            lambda: dump.unlink(missing_ok=True),
        )
        print_times(name, "--hprof", export, "", peer)
    return costs[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, nargs="+", default=[10], help="of objects")
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=["map", "chain", "indexed"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-peer", action="store_true", help="leave out jcmd")
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on a disk")
    options = parser.parse_args()
    harness.print_header("Objects (target)", "Wall, ms", "CPU, ms", "B/object", "Faster")
    for kind in options.only:
        with_peer = kind == "map" and not options.no_peer
        costs = []
        for millions in options.millions:
            with tempfile.TemporaryDirectory(dir=options.scratch) as folder, chdir(folder):
                costs.append(bench(kind, millions * 1_000_000, options.runs, with_peer))
        for name, first, last in zip(("CPU", "User"), costs[0], costs[-1]):
            if len(costs) > 1:
                title = f"{name} time for an object, last over first"
                harness.print_row(title, "", f"{last / first:.2f}x (1x)", "", "")


if __name__ == "__main__":
    main()
