#!/usr/bin/python3
"""Measures what each capture tool costs a JVM, side by side in one batch, and against our targets."""

import argparse
import mmap
import os
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

import harness
from harness import CORESTACK, SNAPCORE

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
GCORE = Path(os.environ.get("CORESTACK_TOOLS", CACHE / "corestack-tests"), "gdb18/bin/gcore")
THREADS = 200
MIB = 1 << 20
LOADS = ["idle", "allocate", "halves", "map"]
# The targets are for this much live heap.
LARGE_MIB = 2048


@dataclass(frozen=True)
class Tool:
    name: str
    command: list[str]  # The pid is put in for "{}".
    result: str  # The file that it writes. Its standard output is "stdout".
    peer: str
    is_text: bool = False
    has_heap: bool = True
    compresses: bool = False


@dataclass(frozen=True)
class Sample:
    stall_ms: float
    wall_ms: float
    disk_mib: float
    peak_disk_mib: float
    growth_mib: float
    rss_mib: float


@dataclass(frozen=True)
class Goal:
    """A bound on one figure divided by another. Each is a tool's name, and what to take from it."""

    name: str
    above: tuple[str, Callable[[Sample], float]]
    below: tuple[str, Callable[[Sample], float]]
    bound: float
    is_ceiling: bool = False


STALL, WALL = attrgetter("stall_ms"), attrgetter("wall_ms")
DISK, PEAK_DISK = attrgetter("disk_mib"), attrgetter("peak_disk_mib")
GOALS = [
    Goal("Wall ms: gcore / snapcore", ("gcore", WALL), ("snapcore", WALL), 2),
    Goal("Wall ms: gcore + zstd / -z", ("gcore + zstd", WALL), ("-z", WALL), 2),
    Goal("MiB: -z / gcore + zstd", ("-z", DISK), ("gcore + zstd", DISK), 1.1, True),
    Goal("MiB of -z: most disk / result", ("-z", PEAK_DISK), ("-z", DISK), 1.5, True),
    Goal("The same with --stdout", ("-z --stdout", PEAK_DISK), ("-z --stdout", DISK), 1.5, True),
    Goal("Stall ms: gcore / snapcore", ("gcore", STALL), ("snapcore", STALL), 12),
]


def list_tools(jdk: str) -> list[Tool]:
    snapcore, corestack = str(SNAPCORE), str(CORESTACK)
    jcmd = [str(harness.helper("jdk_home", jdk) / "bin/jcmd"), "{}", "Thread.print"]
    both = '"$0" "$1" && zstd -q --rm -1 -T0 "core.$1"'
    # The peers are last, because they make the target grow for good.
    return [
        Tool("snapcore", [snapcore, "{}"], "core.{}", "gcore"),
        Tool("--track-writes", [snapcore, "--track-writes", "{}"], "core.{}", "gcore"),
        Tool("-z", [snapcore, "-z", "{}"], "core.{}.zst", "gcore + zstd", compresses=True),
        Tool("-z --stdout", [snapcore, "-z", "--stdout", "{}"], "stdout", "gcore + zstd", compresses=True),
        Tool("--stdout", [snapcore, "--stdout", "{}"], "stdout", "gcore"),
        Tool("--stacks", [snapcore, "--stacks", "{}"], "core.{}", "jcmd", has_heap=False),
        Tool("corestack -p", [corestack, "--format=jstack", "-p", "{}"], "stdout", "jcmd", True),
        Tool("jcmd", jcmd, "stdout", "jcmd", True),
        Tool("gcore", [str(GCORE), "{}"], "core.{}", "gcore"),
        Tool("gcore + zstd", ["sh", "-c", both, str(GCORE), "{}"], "core.{}.zst", "", compresses=True),
    ]


class Target:
    """A running Stall.java."""

    def __init__(self, process: "subprocess.Popen[str]", live_mib: int) -> None:
        self.process, self.live_mib = process, live_mib
        self.take_stall_ms()
        size = 0.0
        # Until the JVM has nearly stopped growing by itself. One that allocates creeps on for a minute.
        while self.memory_mib() > size + max(1, live_mib / 200):
            size = self.memory_mib()
            time.sleep(3)

    def take_stall_ms(self) -> float:
        assert self.process.stdin and self.process.stdout
        time.sleep(0.05)  # The meter reports a stall only once it has run again.
        print(file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline()) / 1e6

    def memory_mib(self) -> float:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return sum(int(x.split()[1]) for x in lines if x.startswith(("VmRSS", "VmPTE"))) / 1024


def check_work(tool: Tool, result: Path, live_mib: int) -> None:
    if tool.is_text:
        text = result.read_text()
    else:
        text = harness.run([CORESTACK, "--format=jstack", result]).output.decode()
        if tool.has_heap and not tool.compresses and result.stat().st_blocks * 512 < live_mib * MIB:
            raise SystemExit(f"{tool.name} wrote less than the live heap")
    if text.count('"worker-') < THREADS or text.count("Stall.rest") < THREADS * 40:
        raise SystemExit(f"the output of {tool.name} lacks the workers' stacks")


@contextmanager
def watching_disk(used_mib: list[float]) -> Iterator[None]:
    """Appends how much more of the current folder's disk is in use, every 20 ms."""
    free = shutil.disk_usage(".").free
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            used_mib.append((free - shutil.disk_usage(".").free) / MIB)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def wake_free_memory(mib: int) -> None:
    """A virtual machine may give free memory back to its host within seconds, and whichever tool
    first fills page cache with it then takes twice as long. So each starts with some that was just used."""
    mmap.mmap(-1, mib * MIB, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()


def run_once(tool: Tool, target: Target, scratch: str, is_first: bool) -> Sample:
    pid = target.process.pid
    with tempfile.TemporaryDirectory(dir=scratch) as folder, chdir(folder):
        command = ["sh", "-c", 'exec "$@" >stdout', "sh", *(x.format(pid) for x in tool.command)]
        before = target.memory_mib()
        if tool.has_heap and not tool.is_text:
            wake_free_memory(int(before * 1.5))
        target.take_stall_ms()
        used: list[float] = []
        with watching_disk(used):
            run = harness.run(command)
        stall, growth = target.take_stall_ms(), target.memory_mib() - before
        # corestack exits with 1 if it caught a thread where it cannot finish the stack.
        if run.status not in (0, int(tool.name == "corestack -p")):
            raise SystemExit(f"{tool.name} failed: {run.errors}")
        if is_first or tool.name != "gcore + zstd":  # To unpack that file takes as long as to make it.
            check_work(tool, Path(tool.result.format(pid)), target.live_mib)
        disk = sum(file.stat().st_blocks for file in Path().iterdir()) * 512 / MIB
    return Sample(stall, run.wall_ms, disk, max([disk, *used]), growth, run.peak_mib)


def measure(tool: Tool, target: Target, scratch: str, runs: int) -> Sample:
    """The first run is the one that can make the target grow. Unless it is long, it only warms up."""
    count = runs + (not tool.compresses)
    first, *samples = [run_once(tool, target, scratch, i == 0) for i in range(count)]
    if tool.compresses:
        samples.append(first)
    return Sample(
        statistics.median(each.stall_ms for each in samples),
        statistics.median(each.wall_ms for each in samples),
        statistics.median(each.disk_mib for each in samples),
        statistics.median(each.peak_disk_mib for each in samples),
        first.growth_mib,
        max(each.rss_mib for each in samples),
    )


def run_case(tools: list[Tool], live_mib: int, load: str, options: argparse.Namespace) -> dict[str, Sample]:
    heap = max(256, live_mib * 3 // 2)
    flags = ["-XX:+UseG1GC", f"-Xms{heap}m", f"-Xmx{heap}m"]
    command = harness.java(options.jdk, "Stall", str(THREADS), str(live_mib), load, options=flags)
    with harness.running(command) as jvm:
        target = Target(jvm, live_mib)
        results = {x.name: measure(x, target, options.scratch, options.runs) for x in tools}
    titles = ("stall ms", "peer / it", "wall ms", "peer / it", "disk MiB", "at most", "growth MiB", "RSS MiB")
    harness.print_header(f"{THREADS} threads, {live_mib} MiB live, {load}", *titles)
    for tool in tools:
        it, peer = results[tool.name], results.get(tool.peer)
        ratio = f"{peer.stall_ms / it.stall_ms:.1f} {tool.peer}" if peer and peer is not it else ""
        wall_ratio = f"{peer.wall_ms / it.wall_ms:.1f}" if peer and peer is not it else ""
        sizes = (it.disk_mib, it.peak_disk_mib, it.growth_mib, it.rss_mib)
        harness.print_row(tool.name, it.stall_ms, ratio, it.wall_ms, wall_ratio, *sizes)
    return results


def print_goals(cases: dict[str, dict[str, Sample]]) -> None:
    harness.print_header(f"{LARGE_MIB} MiB live", "load", "this", "/ that", "ratio", "target", "")
    for goal in GOALS:
        for load, results in cases.items():
            if goal.above[0] not in results or goal.below[0] not in results:
                continue
            above, below = (figure(results[tool]) for tool, figure in (goal.above, goal.below))
            ratio = above / below
            met = ratio <= goal.bound if goal.is_ceiling else ratio >= goal.bound
            target = f"{'<=' if goal.is_ceiling else '>='} {goal.bound}"
            verdict = "met" if met else "MISSED"
            harness.print_row(goal.name, load, above, below, f"{ratio:.2f}", target, verdict)


def choose_tools(tools: list[Tool], live_mib: int, load: str, only: str | None) -> list[Tool]:
    """Unless the user names some, those that the case says something about."""
    if only:
        names = set(only.split(","))
    elif load == "map":
        names = {"--track-writes", "--stacks", "corestack -p", "jcmd"}
    elif load == "idle" and live_mib < LARGE_MIB:
        names = {tool.name for tool in tools if not tool.compresses}
    else:
        names = {tool for goal in GOALS for tool, _ in (goal.above, goal.below)}
        names |= set() if load == "halves" else {"--track-writes"}
    return [tool for tool in tools if tool.name in names]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jdk", default="17", help="a release, \"debian\" or a path")
    parser.add_argument("--live", type=int, nargs="+", metavar="MIB", help=f"{LARGE_MIB}, and 16 if idle")
    parser.add_argument("--load", nargs="+", choices=LOADS, default=LOADS)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", help="tools from the first column, with commas between")
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on a disk")
    options = parser.parse_args()
    tools = list_tools(options.jdk)
    large: dict[str, dict[str, Sample]] = {}
    for load in options.load:
        for live_mib in options.live or ([16, LARGE_MIB] if load == "idle" else [LARGE_MIB]):
            results = run_case(choose_tools(tools, live_mib, load, options.only), live_mib, load, options)
            if live_mib == LARGE_MIB:
                large[load] = results
    if large:
        print_goals(large)


if __name__ == "__main__":
    main()
