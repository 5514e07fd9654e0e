#!/usr/bin/python3
"""Times corestack heap beside jcmd GC.heap_dump, in one batch, on Debian's JDK 17."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import harness
from harness import CORESTACK, SNAPCORE, Run

# Leaking's map has seven objects for each entry.
OBJECTS_PER_ITEM = {"map": 7, "chain": 1, "indexed": 1}
SHAPES = {"map": "a map", "chain": "a linked list", "indexed": "a list and an array"}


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


def bench(shape: str, objects: int, runs: int, with_peer: bool) -> None:
    flags = ["-XX:+UseG1GC", f"-Xmx{objects // 10_000 + 256}m"]
    count = str(objects // OBJECTS_PER_ITEM[shape])
    name = f"{objects // 1_000_000} M in {SHAPES[shape]}"
    peer = None
    dump = Path("dump.hprof").resolve()
    with harness.running(harness.java("debian", "Leaking", count, shape, options=flags)) as jvm:
        subprocess.run([SNAPCORE, str(jvm.pid)], check=True, stderr=subprocess.DEVNULL)
        if with_peer:
            jcmd = harness.helper("jdk_home", "debian") / "bin/jcmd"
            peer = harness.measure(
                [jcmd, str(jvm.pid), "GC.heap_dump", dump],
                lambda run: b"created" in run.output,
                runs,
                lambda: dump.unlink(missing_ok=True),
            )
            dump.unlink()
            harness.print_row(f"{name}: jcmd GC.heap_dump", peer.wall_ms, "", "", "")
    core = Path(f"core.{jvm.pid}")
    for options in ([], ["--histogram"]):
        command: harness.Command = [CORESTACK, "heap", "-f", "json", *options, core]
        ours = harness.measure(command, counted(objects), runs)
        harness.print_row(
            " ".join([f"{name}: heap", *options]),
            ours.wall_ms,
            ours.cpu_ms,
            own_bytes(command) / objects,
            f"{peer.wall_ms / ours.wall_ms:.1f}x" if peer else "",
        )
    if peer:
        ours = harness.measure(
            [CORESTACK, "heap", "--hprof", dump, core],
            lambda run: run.status == 0 and dump.stat().st_size > 16 * objects,
            runs,
            lambda: dump.unlink(missing_ok=True),
        )
        faster = f"{peer.wall_ms / ours.wall_ms:.1f}x"
        harness.print_row(f"{name}: heap --hprof", ours.wall_ms, ours.cpu_ms, "", faster)
    core.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=10, help="of objects")
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-peer", action="store_true", help="leave out jcmd")
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on a disk")
    options = parser.parse_args()
    harness.print_header("Objects", "Wall, ms", "CPU, ms", "B/object", "Faster")
    for shape in options.only:
        with tempfile.TemporaryDirectory(dir=options.scratch) as folder, chdir(folder):
            with_peer = shape == "map" and not options.no_peer
            bench(shape, options.millions * 1_000_000, options.runs, with_peer)


if __name__ == "__main__":
    main()
