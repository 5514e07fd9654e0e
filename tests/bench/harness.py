"""What the benchmarks share: starting the programs in corpus, timing commands, printing tables."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build")).resolve()
SNAPCORE = BUILD / "snapcore"
CORESTACK = BUILD / "corestack"

Command = Sequence[str | Path]


def helper(*words: str) -> Path:
    """The path that a function of the tests' common.bash prints, such as jdk_home."""
    script = 'bats_require_minimum_version() { :; }; bats_load_library() { :; }; . "$0"; "$@"'
    environment = {**os.environ, "BUILD": str(BUILD), "BATS_TEST_DIRNAME": f"{ROOT}/tests/bench"}
    command = ["bash", "-c", script, str(ROOT / "tests/lib/common.bash"), *words]
    return Path(subprocess.check_output(command, env=environment, text=True).strip())


def java(jdk: str, program: str, *arguments: str, options: Sequence[str] = ()) -> Command:
    """The command that runs corpus/java/PROGRAM.java."""
    launcher = helper("jdk_home", jdk) / "bin/java"
    return [launcher, *options, "-cp", helper("java_classes", program), program, *arguments]


class Program(subprocess.Popen[str]):
    greeting = ""  # What it printed after "ready".


@contextmanager
def running(command: Command) -> Iterator[Program]:
    """The process, once it has printed "ready". Its standard input and output are pipes."""
    pipe = subprocess.PIPE
    with Program(command, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            assert process.stdout
            said = ""
            while not (line := process.stdout.readline()).startswith("ready"):
                if not line:
                    raise RuntimeError(f"{command[0]} ended before it was ready: {said[-500:]}")
                said += line
            process.greeting = line.removeprefix("ready").strip()
            yield process
        finally:
            process.kill()


@dataclass
class Run:
    wall_ms: float
    cpu_ms: float
    peak_mib: float
    status: int
    output: bytes
    errors: str


def run(command: Command, with_peak: bool = True) -> Run:
    # Our own child would report our peak memory as its own, so GNU time stands in between.
    with tempfile.TemporaryDirectory() as folder:
        peak, output, errors = (Path(folder, name) for name in ("peak", "output", "errors"))
        timer: Command = ["/usr/bin/time", "-q", "-f", "%M", "-o", peak] if with_peak else []
        words = [*timer, *command]
        with output.open("wb") as stdout, errors.open("wb") as stderr:
            files = [(os.POSIX_SPAWN_DUP2, stdout.fileno(), 1)]
            files += [(os.POSIX_SPAWN_DUP2, stderr.fileno(), 2)]
            began = time.perf_counter()
            child = os.posix_spawnp(words[0], words, os.environ, file_actions=files)
            _, status, usage = os.wait4(child, 0)
            wall = time.perf_counter() - began
        return Run(
            wall * 1000,
            (usage.ru_utime + usage.ru_stime) * 1000,
            int(peak.read_text()) / 1024 if with_peak else 0,
            os.waitstatus_to_exitcode(status),
            output.read_bytes(),
            errors.read_text(errors="replace"),
        )


def measure(
    command: Command,
    did_the_work: Callable[[Run], bool],
    repeats: int,
    before: Callable[[], None] = lambda: None,
) -> Run:
    """The medians of several runs, after one to warm up. Each run has to pass the check.

    Only the first gives the peak memory, since GNU time adds a millisecond."""
    runs: list[Run] = []
    for _ in range(repeats + 1):
        before()
        result = run(command, with_peak=not runs)
        if not did_the_work(result):
            words = " ".join(map(str, command))
            raise RuntimeError(f"{words} did not do the work: {result.errors[-500:]}")
        result.output = b""
        runs.append(result)
    result.wall_ms = statistics.median(each.wall_ms for each in runs[1:])
    result.cpu_ms = statistics.median(each.cpu_ms for each in runs[1:])
    result.peak_mib = runs[0].peak_mib
    return result


def print_row(*cells: str | float) -> None:
    """One line of a Markdown table."""
    texts = [cell if isinstance(cell, str) else f"{cell:,.1f}" for cell in cells]
    print(f"| {texts[0]:<44} |", *(f"{text:>10} |" for text in texts[1:]), flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row("---", *["---:"] * (len(titles) - 1))
