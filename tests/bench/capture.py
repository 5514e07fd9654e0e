#!/usr/bin/python3
"""Measures the stall that a JVM feels under each capture tool, side by side in one batch."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
TOOLS = Path(os.environ.get("CORESTACK_TOOLS", CACHE / "corestack-tests"))
THREADS = 200
MIB = 1 << 20


@dataclass(frozen=True)
class Tool:
    name: str
    command: list[str]  # The pid is put in for "{}".
    result: str  # The file that it writes. Its standard output is "stdout".
    peer: str
    is_text: bool = False
    has_heap: bool = True


@dataclass(frozen=True)
class Sample:
    stall_ms: float
    wall_ms: float
    disk_mib: float
    growth_mib: float
    rss_mib: float


def list_tools(jdk: Path) -> list[Tool]:
    snapcore, corestack = str(BUILD / "snapcore"), str(BUILD / "corestack")
    jcmd = [str(jdk / "bin/jcmd"), "{}", "Thread.print"]
    # The peers are last, because they make the target grow for good.
    return [
        Tool("snapcore", [snapcore, "{}"], "core.{}", "gcore"),
        Tool("-z", [snapcore, "-z", "{}"], "core.{}.zst", "gcore", has_heap=False),
        Tool("--stdout", [snapcore, "--stdout", "{}"], "stdout", "gcore"),
        Tool("--stacks", [snapcore, "--stacks", "{}"], "core.{}", "jcmd", has_heap=False),
        Tool("corestack -p", [corestack, "--format=jstack", "-p", "{}"], "stdout", "jcmd", True),
        Tool("jcmd", jcmd, "stdout", "jcmd", True),
        Tool("gcore", [str(TOOLS / "gdb18/bin/gcore"), "{}"], "core.{}", "gcore"),
    ]


class Target:
    """A running Stall.java."""

    def __init__(self, process: "subprocess.Popen[str]", live_mib: int) -> None:
        self.process, self.live_mib = process, live_mib

    def take_stall_ms(self) -> float:
        assert self.process.stdin and self.process.stdout
        time.sleep(0.05)  # The meter reports a stall only once it has run again.
        print(file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline()) / 1e6

    def memory_mib(self) -> float:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return sum(int(x.split()[1]) for x in lines if x.startswith(("VmRSS", "VmPTE"))) / 1024


@contextmanager
def running(jdk: Path, classes: Path, live_mib: int, load: str) -> Iterator[Target]:
    heap = max(256, live_mib * 3 // 2)
    command = [str(jdk / "bin/java"), "-XX:+UseG1GC", f"-Xms{heap}m", f"-Xmx{heap}m"]
    command += ["-cp", str(classes), "Stall", str(THREADS), str(live_mib), load]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as jvm:
        try:
            assert jvm.stdout and jvm.stdout.readline() == "ready\n"
            target = Target(jvm, live_mib)
            target.take_stall_ms()
            time.sleep(3)  # For the compilers and the young generation to settle.
            yield target
        finally:
            jvm.kill()


def check_work(tool: Tool, result: Path, live_mib: int) -> None:
    if tool.is_text:
        text = result.read_text()
    else:
        command = [str(BUILD / "corestack"), "--format=jstack", str(result)]
        text = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        if tool.has_heap and result.stat().st_blocks * 512 < live_mib * MIB:
            raise SystemExit(f"{tool.name} wrote less than the live heap")
    if text.count('"worker-') < THREADS or text.count("Stall.rest") < THREADS * 40:
        raise SystemExit(f"the output of {tool.name} lacks the workers' stacks")


def run_once(tool: Tool, target: Target, scratch: Path) -> Sample:
    pid = target.process.pid
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        folder = Path(name)
        command = [word.format(pid) for word in tool.command]
        with open(folder / "stdout", "wb") as out, open(folder / "stderr", "wb") as err:
            before = target.memory_mib()
            target.take_stall_ms()
            started = time.monotonic()
            process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=err)
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.monotonic() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        stall, growth = target.take_stall_ms(), target.memory_mib() - before
        # corestack exits with 1 if it caught a thread where it cannot finish the stack.
        if process.returncode > (tool.name == "corestack -p"):
            raise SystemExit(f"{tool.name} failed: {(folder / 'stderr').read_text()}")
        check_work(tool, folder / tool.result.format(pid), target.live_mib)
        disk = sum(file.stat().st_blocks for file in folder.iterdir()) * 512 / MIB
    return Sample(stall, wall * 1e3, disk, growth, usage.ru_maxrss / 1024)


def measure(tool: Tool, target: Target, scratch: Path, runs: int) -> Sample:
    """The first run only warms up, but it is the one that can make the target grow."""
    first, *samples = [run_once(tool, target, scratch) for _ in range(runs + 1)]
    return Sample(
        statistics.median(each.stall_ms for each in samples),
        statistics.median(each.wall_ms for each in samples),
        statistics.median(each.disk_mib for each in samples),
        first.growth_mib,
        max(each.rss_mib for each in samples),
    )


def print_table(tools: list[Tool], results: dict[str, Sample]) -> None:
    print("| Tool | Stall, ms | Peer's / ours | Wall, ms | Disk, MiB | Growth, MiB | RSS, MiB |")
    print("|---|---|---|---|---|---|---|")
    for tool in tools:
        ours, peer = results[tool.name], results.get(tool.peer)
        compared = peer and peer is not ours
        ratio = f"{peer.stall_ms / ours.stall_ms:.1f}x {tool.peer}" if peer and compared else ""
        print(
            f"| {tool.name} | {ours.stall_ms:.1f} | {ratio} | {ours.wall_ms:.0f} "
            f"| {ours.disk_mib:.1f} | {ours.growth_mib:.1f} | {ours.rss_mib:.0f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jdk", type=Path, default=TOOLS / "jdk17")
    parser.add_argument("--live", type=int, nargs="+", default=[16, 2048], metavar="MIB")
    parser.add_argument("--load", nargs="+", default=["idle", "allocate"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", help="tools from the first column, with commas between")
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on a disk")
    options = parser.parse_args()
    tools = list_tools(options.jdk)
    if options.only:
        tools = [tool for tool in tools if tool.name in options.only.split(",")]
    with tempfile.TemporaryDirectory(dir=options.scratch) as name:
        scratch = Path(name)
        source = ROOT / "corpus/java/Stall.java"
        subprocess.run([options.jdk / "bin/javac", "-d", scratch, source], check=True)
        for live_mib in options.live:
            for load in options.load:
                print(f"\n{THREADS} threads, {live_mib} MiB live, {load}\n", flush=True)
                with running(options.jdk, scratch, live_mib, load) as target:
                    results = {x.name: measure(x, target, scratch, options.runs) for x in tools}
                print_table(tools, results)


if __name__ == "__main__":
    main()
