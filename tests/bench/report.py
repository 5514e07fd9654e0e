#!/usr/bin/python3
"""Times corestack's reports beside jhsdb and gdb, in one batch, on Debian's JDK 17.

Each ratio stands beside its target, if it has one, and a miss is marked with "!"."""

import argparse
import os
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from functools import partial
from pathlib import Path

import harness
from harness import CORESTACK, SNAPCORE, Command, Run

THREADS = 200
FLAGS = ["-XX:+UseG1GC", "-Xmx1g"]
CRASH_JDK = os.environ.get("CRASH_JDK", "debian")
Check = Callable[[Run], bool]

# As multiples of the plain report's time.
FORMAT_TARGET, VALUES_TARGET = 3, 2
# Of the time for each item, as an input grows.
LINEAR_TARGET = 1.2
CRASH_TARGET_MS = 200
# One run of a peer takes as long as a hundred of ours.
PEER_RUNS, SHORT_RUNS = 3, 21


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


def judged(figure: float, at_most: float = 0, at_least: float = 0) -> list[str]:
    """The cells of a figure and its target."""
    missed = figure < at_least or figure > at_most > 0
    target = f">= {at_least}" if at_least else f"<= {at_most}" if at_most else ""
    return [f"{figure:,.2f}", f"{'! ' if missed else ''}{target}"]


class Table:
    """Each row is compared with the first, after dividing both by their sizes."""

    def __init__(self, title: str, runs: int) -> None:
        self.runs, self.first_ms = runs, 0.0
        harness.print_header(title, "wall ms", "/ first", "target", "CPU ms", "peak MiB")

    def show(
        self, name: str, run: Run, size: int = 1, at_most: float = 0, at_least: float = 0
    ) -> None:
        self.first_ms = self.first_ms or run.wall_ms / size
        ratio = judged(run.wall_ms / size / self.first_ms, at_most, at_least)
        harness.print_row(name, run.wall_ms, *ratio, run.cpu_ms, run.peak_mib)

    def add(
        self, name: str, command: Command, check: Check, at_most: float = 0, size: int = 1
    ) -> None:
        self.show(name, harness.measure(command, check, self.runs), size, at_most)

    def add_peer(self, name: str, command: Command, check: Check, at_least: float) -> None:
        self.show(name, harness.measure(command, check, PEER_RUNS), at_least=at_least)


def resting(threads: int, *flags: str) -> Command:
    return harness.java("debian", "Resting", str(threads), options=[*FLAGS, *flags])


WORKERS = shows("Resting.recurse")


def bench_peers(runs: int) -> None:
    core = capture(resting(THREADS), "core")
    jdk = harness.helper("jdk_home", "debian")
    jhsdb: Command = ["--exe", jdk / "bin/java", "--core", core]
    table = Table(f"Peers, {THREADS} threads", max(runs, SHORT_RUNS))
    table.add("corestack", [CORESTACK, core], WORKERS)
    jstack: Command = [jdk / "bin/jhsdb", "jstack", *jhsdb]
    table.add_peer("jhsdb jstack", jstack, shows("Resting.recurse", 47 * THREADS), 100)
    gdb: Command = ["gdb", "-nx", "-batch", "-ex", "thread apply all bt", jdk / "bin/java", core]
    table.add_peer("gdb, native frames only", gdb, shows("JVM_Sleep", THREADS), 20)
    table = Table(f"Flags and properties, {THREADS} threads", max(runs, SHORT_RUNS))
    table.add("corestack info --values", [CORESTACK, "info", "--values", core], shows("java.home"))
    table.add_peer("jhsdb jinfo", [jdk / "bin/jhsdb", "jinfo", *jhsdb], shows("java.home"), 50)


def bench_formats(runs: int) -> None:
    core = capture(resting(THREADS), "core")
    table = Table(f"Formats and options, {THREADS} threads", runs)
    table.add("text", [CORESTACK, core], WORKERS)
    for name, times in (("json", THREADS), ("jstack", THREADS), ("folded", 1), ("html", 1)):
        command: Command = [CORESTACK, "--format", name, core]
        table.add(name, command, shows("Resting.recurse", times), FORMAT_TARGET)
    every = shows("Resting.recurse", THREADS)
    table.add("--full", [CORESTACK, "--full", core], every, FORMAT_TARGET)
    table.add("--explain", [CORESTACK, "--explain", core], shows("sidecar"), FORMAT_TARGET)
    table.add("--lines", [CORESTACK, "--lines", core], WORKERS)
    table.add("--pack", [CORESTACK, "--pack", "bug.tar.gz", core], shows(""))
    table.add("a pack, opened", [CORESTACK, "bug.tar.gz"], WORKERS)


def bench_values(runs: int) -> None:
    for title, program, variable, count in (
        ("threads", resting(THREADS), "depth", THREADS),
        ("virtual threads", virtuals(10_000), "yielded", 10_000),
    ):
        core = capture(program, "core")
        for name in ("text", "json"):
            table = Table(f"Values as {name}, {count:,} {title}", runs)
            command: Command = [CORESTACK, "--format", name, core]
            table.add("plain", command, shows("main"))
            most = shows(variable, count // 2)
            table.add("--values", [*command, "--values"], most, VALUES_TARGET)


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


@contextmanager
def stuck_server(workers: int) -> Iterator[tuple[str, Callable[[], None]]]:
    """A Tomcat whose workers wait for a connection pool: its pid, and a way to crash it."""
    tomcat = "catalina coyote util util-scan juli api servlet-api annotations-api jaspic-api jni"
    jars = [f"tomcat10-{name}" for name in tomcat.split()] + ["HikariCP", "slf4j-api", "h2"]
    os.environ["CLASSPATH"] = ":".join(f"/usr/share/java/{jar}.jar" for jar in [*jars, "slf4j-nop"])
    classes = harness.helper("java_classes", "WebShop")
    path = f"{os.environ.pop('CLASSPATH')}:{classes}:{harness.helper('java_classes', 'Faulting')}"
    hook = f"-XX:OnError={SNAPCORE} --no-watch -o crash %p 2>/dev/null"
    quiet = "-Djava.util.logging.config.file=/dev/null"
    launcher = harness.helper("jdk_home", "debian") / "bin/java"
    java: Command = [launcher, *FLAGS, "-XX:-CreateCoredumpOnCrash", hook, quiet, "-cp", path]
    with ExitStack() as stack:
        database = stack.enter_context(harness.running([*java, "WebShop", "database"]))
        shop: Command = [*java, f"-Dworkers={workers}", "WebShop", "shop", database.greeting]
        server = stack.enter_context(harness.running(shop))

        def ask(page: str) -> socket.socket:
            client = socket.create_connection(("127.0.0.1", int(server.greeting)))
            stack.enter_context(client).sendall(f"GET {page} HTTP/1.0\r\n\r\n".encode())
            return client

        def crash() -> None:
            ask("/crash")
            server.wait()

        ask("/export").recv(1)
        for _ in range(workers - 10):
            ask("/orders")
        look: Command = [CORESTACK, "--no-watch", "-p", str(server.pid)]
        while not shows(f"CONTENTION: {workers - 10} threads")(harness.run(look)):
            time.sleep(0.5)
        yield str(server.pid), crash


# Each row's name and time, the row that it is compared with, and its target.
Rows = Iterator[tuple[str, float, str, float]]


def time_server(workers: int, runs: int) -> Rows:
    cause, memory, crashed = shows("HikariCP connection pool"), shows("malloc"), shows("SIGSEGV")

    def wall(check: Check, *arguments: str) -> float:
        return harness.measure([CORESTACK, *arguments], check, runs).wall_ms

    def formats(base: str, check: Check, *arguments: str) -> Rows:
        yield base, wall(check, *arguments), "report", 0
        for name in ("json", "html"):
            yield f"{base}, {name}", wall(check, *arguments, "-f", name), base, FORMAT_TARGET

    with stuck_server(workers) as (pid, crash):
        series = ["--stacks", "--count", "3", "--interval", "0.1", "-o", "series"]
        for options in (["-o", "core"], ["-z", "-o", "z"], series):
            subprocess.run([SNAPCORE, "--no-watch", *options, pid], check=True, capture_output=True)
        core, packed = f"core.{pid}", f"z.{pid}.zst"
        small = [f"series.{pid}.{number}" for number in (1, 2, 3)]
        yield from formats("report", cause, core)
        for name in ("jstack", "folded"):
            took = wall(shows("WebShop"), core, "-f", name)
            yield f"report, {name}", took, "report", FORMAT_TARGET
        took = wall(shows("sidecar"), core, "--explain")
        yield "report, --explain", took, "report", FORMAT_TARGET
        yield "report, --stacks core", wall(cause, small[0]), "report", 0
        yield "report, -z", wall(cause, packed), "report", 0
        yield "report, -p", wall(cause, "--no-watch", "-p", pid), "report", 0
        yield "--pack", wall(shows(""), "--pack", "bug.tar.gz", core), "report", 0
        yield "report, pack", wall(cause, "bug.tar.gz"), "report", 0
        for name, arguments in (
            ("", [core]),
            (", json", [core, "-f", "json"]),
            (", html", [core, "-f", "html"]),
            (", -z", [packed]),
            (", -p", ["--no-watch", "-p", pid]),
        ):
            took = wall(shows("database=HikariDataSource", workers - 10), "--values", *arguments)
            yield f"--values{name}", took, f"report{name}", VALUES_TARGET
        took = wall(shows("database=HikariDataSource"), "--values", "-t", "*-exec-2?", core)
        yield "--values, ten threads", took, "report", VALUES_TARGET
        yield from formats("compare", shows("stuck"), "compare", *small)
        yield from formats("info", memory, "info", core)
        yield "info, -z", wall(memory, "info", packed), "info", 0
        yield "info, -p", wall(memory, "info", "-p", pid), "info", 0
        crash()
    yield from formats("crash", crashed, f"crash.{pid}")
    yield "crash, --pack", wall(shows(""), "--pack", "crash.tar.gz", f"crash.{pid}"), "crash", 0
    yield "crash, pack", wall(crashed, "crash.tar.gz"), "crash", 0


def bench_server(runs: int) -> None:
    """Every feature through every interface, at the usual size and at ten times that."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    usual: dict[str, float] = {}
    for workers in (THREADS, 10 * THREADS):
        title = f"Tomcat, {workers:,} stuck workers"
        harness.print_header(title, "wall ms", "beside", "ratio", "target", "growth", "target")
        times: dict[str, float] = {}
        for name, took, base, target in time_server(workers, min(runs, 3)):
            times[name] = took
            growth = judged(took / usual[name], 10 * LINEAR_TARGET) if usual else ["", ""]
            harness.print_row(name, took, base, *judged(took / times[base], target), *growth)
        usual = times


def bench_scale(runs: int) -> None:
    """The ratio is of the time for each item, so 1 or less is linear."""
    shapes = harness.helper("native_build", "shapes", "shapes.c")
    cases: list[tuple[str, list[int], Callable[[int], Command], str]] = [
        ("threads", [2000, 20_000], parked, '"worker-'),
        ("virtual threads", [10_000, 100_000], virtuals, '"extra-'),
        ("frames", [10_000, 100_000], deep, "Deep.descend"),
        ("mappings", [6000, 60_000], lambda count: [shapes, "mappings", str(count)], ""),
    ]
    for unit, counts, program, item in cases:
        table = Table(f"Scale: {unit}", min(runs, 3))
        for count in counts:
            core = capture(program(count), "core", ["--stacks", "-o", "stacks"])
            every = shows(item, count) if item else shows('"main"')
            small: Command = [CORESTACK, f"stacks{core.suffix}"]
            table.add(f"{count:,}", [CORESTACK, core], shows("Process"), LINEAR_TARGET, count)
            table.add(f"{count:,}, json", [CORESTACK, "--format=json", core], every, size=count)
            table.add(f"{count:,}, --stacks core", small, shows("Process"), size=count)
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
        before = partial(evict, core, Path(f"{core}.meta"))
        table.show(name, harness.measure([CORESTACK, core], shows("Stall.rest"), runs, before))
        core.unlink()


def bench_crash(runs: int, debug_dir: str) -> None:
    """libjvm's debug file is that of openjdk-17-dbg, installed or unpacked with dpkg -x."""
    hook = f"-XX:OnError={SNAPCORE} -o crash %p"
    flags = [*FLAGS, "-XX:-CreateCoredumpOnCrash", hook]
    subprocess.run(harness.java(CRASH_JDK, "Faulting", options=flags), capture_output=True)
    command: Command = [CORESTACK, "--debug-dir", debug_dir, min(Path().glob("crash.*"))]
    harness.print_header("A crash, with libjvm's debug package", "wall ms", "target")
    took = harness.measure(command, shows("CRASH: SIGSEGV"), runs).wall_ms
    harness.print_row("text", *judged(took, CRASH_TARGET_MS))
    if b"/unsafe.cpp:" in subprocess.run([*command, "--lines"], capture_output=True).stdout:
        took = harness.measure([*command, "--lines"], shows("/unsafe.cpp:"), runs).wall_ms
        harness.print_row("--lines", *judged(took))
    else:
        print(f"{debug_dir} lacks that package, so the row above was measured without it.")


def main() -> None:
    cases: dict[str, Callable[[int], None]] = {
        "peers": bench_peers,
        "formats": bench_formats,
        "values": bench_values,
        "inputs": bench_inputs,
        "server": bench_server,
        "scale": bench_scale,
        "crash": lambda runs: bench_crash(runs, options.debug_dir),
        "cold": lambda runs: bench_cold(runs, options.heap),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=cases, default=list(cases)[:-1])
    parser.epilog = "Without --only, every case but cold, which writes a core of several GiB."
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--heap", type=int, default=8192, metavar="MIB", help="of the large core")
    parser.add_argument("--debug-dir", default=os.environ.get("DEBUG_DIR", "/usr/lib/debug"), type=os.path.abspath)
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on a disk")
    options = parser.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory(dir=options.scratch) as folder, chdir(folder):
            cases[name](options.runs)


if __name__ == "__main__":
    main()
