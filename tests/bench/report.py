#!/usr/bin/python3
"""Times corestack's reports beside jhsdb and gdb, in one batch, on Debian's JDK 17."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import harness
from harness import CORESTACK, SNAPCORE, Command, Run

THREADS = 200
FLAGS = ["-XX:+UseG1GC", "-Xmx1g"]
CRASH_JDK = os.environ.get("CRASH_JDK", "debian")
Check = Callable[[Run], bool]


def shows(text: str, times: int = 1) -> Check:
    return lambda run: run.status == 0 and run.output.count(text.encode()) >= times


def capture(command: Command, prefix: str, *more: list[str]) -> Path:
    """A full core of the program, and one under another prefix for each list of options."""
    with harness.running(command) as process:
        for options in (["-o", prefix], *more):
            subprocess.run([SNAPCORE, *options, str(process.pid)], check=True, capture_output=True)
    return Path(f"{prefix}.{process.pid}")


def evict(*files: Path) -> None:
    for file in files:
        with file.open("rb") as stream:
            os.fsync(stream.fileno())
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class Table:
    """Each row is compared with the first, after dividing both by their sizes."""

    def __init__(self, title: str, runs: int) -> None:
        self.runs, self.first_ms = runs, 0.0
        harness.print_header(title, "wall ms", "/ first", "CPU ms", "peak MiB")

    def add(
        self, name: str, command: Command, check: Check, size: int = 1, cold: Path | None = None
    ) -> None:
        files = [cold, Path(f"{cold}.meta")] if cold else []
        run = harness.measure(command, check, self.runs, lambda: evict(*files))
        self.first_ms = self.first_ms or run.wall_ms / size
        ratio = f"{run.wall_ms / size / self.first_ms:.2f}"
        harness.print_row(name, run.wall_ms, ratio, run.cpu_ms, run.peak_mib)


def resting(threads: int, *flags: str) -> Command:
    return harness.java("debian", "Resting", str(threads), options=[*FLAGS, *flags])


WORKERS = shows("Resting.recurse")


def bench_peers(runs: int) -> None:
    core = capture(resting(THREADS), "core")
    jdk = harness.helper("jdk_home", "debian")
    table = Table(f"Peers, {THREADS} threads", runs)
    table.add("corestack", [CORESTACK, core], WORKERS)
    jhsdb: Command = [jdk / "bin/jhsdb", "jstack", "--exe", jdk / "bin/java", "--core", core]
    table.add("jhsdb jstack", jhsdb, shows("Resting.recurse", 47 * THREADS))
    gdb: Command = ["gdb", "-nx", "-batch", "-ex", "thread apply all bt", jdk / "bin/java", core]
    table.add("gdb, native frames only", gdb, shows("JVM_Sleep", THREADS))
    table = Table(f"Flags and properties, {THREADS} threads", runs)
    table.add("corestack info --values", [CORESTACK, "info", "--values", core], shows("java.home"))
    jinfo: Command = [jdk / "bin/jhsdb", "jinfo", "--exe", jdk / "bin/java", "--core", core]
    table.add("jhsdb jinfo", jinfo, shows("java.home"))


def bench_formats(runs: int) -> None:
    core = capture(resting(THREADS), "core")
    table = Table(f"Formats and options, {THREADS} threads", runs)
    table.add("text", [CORESTACK, core], WORKERS)
    for name, times in (("json", THREADS), ("jstack", THREADS), ("folded", 1), ("html", 1)):
        table.add(name, [CORESTACK, "--format", name, core], shows("Resting.recurse", times))
    table.add("--full", [CORESTACK, "--full", core], shows("Resting.recurse", THREADS))
    for name in ("text", "json"):
        command: Command = [CORESTACK, "--values", "--format", name, core]
        table.add(f"--values, {name}", command, shows("depth", THREADS))
    table.add("--explain", [CORESTACK, "--explain", core], shows("sidecar"))
    table.add("--lines", [CORESTACK, "--lines", core], WORKERS)
    table.add("--pack", [CORESTACK, "--pack", "bug.tar.gz", core], lambda run: run.status == 0)
    table.add("a pack, opened", [CORESTACK, "bug.tar.gz"], WORKERS)
    with harness.running(resting(THREADS)) as process:
        table.add("-p", [CORESTACK, "-p", str(process.pid)], WORKERS)
        table.add("-p --values", [CORESTACK, "--values", "-p", str(process.pid)], WORKERS)


def bench_inputs(runs: int) -> None:
    core = capture(resting(THREADS), "core", ["--stacks", "-o", "stacks"], ["-z", "-o", "z"])
    table = Table(f"Inputs, {THREADS} threads", runs)
    table.add("full core", [CORESTACK, core], WORKERS)
    table.add("--stacks", [CORESTACK, f"stacks{core.suffix}"], WORKERS)
    table.add("-z", [CORESTACK, f"z{core.suffix}.zst"], WORKERS)
    os.link(core, "alone")
    table.add("no sidecar", [CORESTACK, "alone"], WORKERS)
    for tool in ("zstd", "lz4", "gzip", "xz"):
        with open(tool, "wb") as output:
            subprocess.run([tool, "-1", "-c", core], stdout=output, check=True)
        table.add(f"{tool}, no sidecar", [CORESTACK, tool], WORKERS)


def bench_scale(runs: int) -> None:
    """The ratio is of the time for each item, so 1 or less is linear."""
    shapes = harness.helper("native_build", "shapes", "shapes.c")
    cases: list[tuple[str, list[int], Callable[[int], Command], str]] = [
        ("threads", [200, 2000, 20_000], parked, '"worker-'),
        ("virtual threads", [1000, 10_000, 100_000], virtuals, '"extra-'),
        ("frames", [1000, 10_000, 100_000], deep, "Deep.descend"),
        ("mappings", [600, 6000, 60_000], lambda count: [shapes, "mappings", str(count)], ""),
    ]
    for unit, counts, program, item in cases:
        table = Table(f"Scale: {unit}", runs)
        for count in counts:
            core = capture(program(count), "core", ["--stacks", "-o", "stacks"])
            every = shows(item, count) if item else shows('"main"')
            table.add(f"{count:,}", [CORESTACK, core], lambda run: run.status == 0, count)
            table.add(f"{count:,}, json", [CORESTACK, "--format=json", core], every, count)
            small: Command = [CORESTACK, f"stacks{core.suffix}"]
            table.add(f"{count:,}, --stacks core", small, lambda run: run.status == 0, count)
            core.unlink()


def parked(threads: int, live_mib: int = 16) -> Command:
    heap = max(256, live_mib * 3 // 2)
    flags = [*FLAGS, f"-Xms{heap}m", f"-Xmx{heap}m"]
    return harness.java("debian", "Stall", str(threads), str(live_mib), options=flags)


def virtuals(count: int) -> Command:
    return harness.java("25", "Virtuals", str(count), options=FLAGS)


def deep(count: int) -> Command:
    return harness.java("debian", "Deep", str(count), options=FLAGS)


def bench_cold(runs: int, heap_mib: int) -> None:
    table = Table("Cold page cache", runs)
    for live_mib in (16, heap_mib * 2 // 3):
        core = capture(parked(THREADS, live_mib), "core")
        name = f"{core.stat().st_blocks // 2048:,} MiB on disk"
        table.add(name, [CORESTACK, core], shows("Stall.rest"), cold=core)
        core.unlink()


def bench_crash(runs: int, debug_dir: str) -> None:
    """libjvm's debug file is that of openjdk-17-dbg, installed or unpacked with dpkg -x."""
    hook = f"-XX:OnError={SNAPCORE} -o crash %p"
    flags = [*FLAGS, "-XX:-CreateCoredumpOnCrash", hook]
    subprocess.run(harness.java(CRASH_JDK, "Faulting", options=flags), capture_output=True)
    command: Command = [CORESTACK, "--debug-dir", debug_dir, min(Path().glob("crash.*"))]
    table = Table("A crash, with libjvm's debug package", runs)
    table.add("text", command, shows("CRASH: SIGSEGV"))
    if b"/unsafe.cpp:" in subprocess.run([*command, "--lines"], capture_output=True).stdout:
        table.add("--lines", [*command, "--lines"], shows("/unsafe.cpp:"))
    else:
        print(f"{debug_dir} lacks that package, so the row above was measured without it.")


def main() -> None:
    cases: dict[str, Callable[[int], None]] = {
        "peers": bench_peers,
        "formats": bench_formats,
        "inputs": bench_inputs,
        "scale": bench_scale,
        "crash": lambda runs: bench_crash(runs, options.debug_dir),
        "cold": lambda runs: bench_cold(runs, options.heap),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--heap", type=int, default=8192, metavar="MIB", help="of the large core")
    parser.add_argument("--debug-dir", default="/usr/lib/debug", type=os.path.abspath)
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on a disk")
    options = parser.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory(dir=options.scratch) as folder, chdir(folder):
            cases[name](options.runs)


if __name__ == "__main__":
    main()
