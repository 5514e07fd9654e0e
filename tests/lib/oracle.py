#!/usr/bin/python3
"""Compares a corestack report with the JVM's own thread dump, and prints each difference.

The report is JSON or --format jstack. The dump is the text of `jcmd Thread.print`, or for virtual
threads the JSON of `jcmd Thread.dump_to_file`. Every thread in the dump must be at rest.
"""
import argparse
import difflib
import json
import re
import sys
from dataclasses import dataclass, field

HEADER = re.compile(r'"(?P<name>.*)" #(?P<id>\d+) (?:\[(?P<tid>\d+)\] )?(?P<daemon>daemon )?prio=')
FRAME = re.compile(r"(?P<function>[^(]+)\((?:[^/]*/)?(?P<place>.*)\)$")
LOCK = re.compile(r"\t- (?P<verb>.*?) +<(?P<address>.*)>(?: \(a (?P<type>.*)\))?$")
CLASS_WAIT = "waiting on the Class initialization monitor for "
ACTIONS = {
    "waiting to lock": "waiting-to-lock",
    "waiting on": "waiting-on",
    "parking to wait for": "parking",
}
# Thread.dump_to_file leaves out the frames that a stack trace hides.
HIDDEN = re.compile(
    r".*\$\$Lambda|java\.lang\.invoke\.|jdk\.internal\.vm\.(Continuation|ScopedValueContainer)\."
    r"|java\.lang\.(\w*Thread\.runWith|VirtualThread(\.yieldContinuation|\$VThreadContinuation))"
)
# Attaching starts the first; the others come and go by themselves.
TRANSIENT = re.compile(r"Attach Listener|C[12] CompilerThread\d+")


@dataclass
class Thread:
    name: str
    id: int
    tid: int = None
    daemon: bool = None
    state: str = None
    complete: bool = True
    lines: list = field(default_factory=list)


def frame_line(function, file, line):
    return f"at {function}({file or ''}:{line or ''})"


def parse_frame(text):
    match = FRAME.match(text)
    if match["place"] == "Native Method":
        return frame_line(match["function"], "native", None)
    file, _, line = match["place"].replace("Unknown Source", "").partition(":")
    return frame_line(match["function"], file, line)


def lock_line(action, address, type_name):
    return f"- {action} {address and hex(int(address, 16))} {type_name}"


def parse_lock(match):
    address = match["address"] if match["address"].startswith("0x") else None
    return lock_line(match["verb"], address, match["type"])


def threads_of_text(text):
    threads, thread = [], None
    # Until JDK 17, the line about a lock whose object was never allocated has no end.
    text = text.replace(")\t", ")\n\t")
    for line in text.split("\nFound one Java-level deadlock")[0].split("\n"):
        if header := HEADER.match(line):
            nid = re.search(r" nid=(\w+)", line)
            tid = int(nid[1], 0) if nid else int(header["tid"])
            thread = Thread(header["name"], int(header["id"]), tid, bool(header["daemon"]))
            threads.append(thread)
        elif not line or line.startswith("   Mounted virtual thread"):
            thread = None
        elif thread and line.startswith("   java.lang.Thread.State: "):
            thread.state = line.split(": ")[1]
        elif thread and line.startswith("\tat "):
            thread.lines.append(parse_frame(line[4:]))
        elif thread and line.startswith(f"\t- {CLASS_WAIT}"):
            thread.lines.append(line[1:])
        elif thread and (lock := LOCK.match(line)):
            thread.lines.append(parse_lock(lock))
    return threads


def lines_of_frame(frame):
    if frame["mode"] == "native":
        yield frame_line(frame["function"], "native", None)
    else:
        yield frame_line(frame["function"], frame["file"], frame["line"])
    for lock in frame.get("locks") or []:
        if lock.get("class_initialization"):
            yield f"- {CLASS_WAIT}{lock['mirror_of']}".replace("waiting on", "waiting-on")
            continue
        mirror = f" for {lock['mirror_of']}" if lock.get("mirror_of") else ""
        yield lock_line(lock["action"], lock["address"], f"{lock['class']}{mirror}")


def threads_of_report(report):
    return [
        Thread(
            thread["name"],
            thread["java"]["id"],
            thread["tid"],
            thread["java"]["daemon"],
            thread["java"]["state"],
            thread["end"] == "complete",
            [line for f in thread["frames"] if f["kind"] == "java" for line in lines_of_frame(f)],
        )
        for thread in report["threads"]
        if thread.get("java")
    ]


def threads_of_dump_file(dump):
    """Its frames begin with the module: java.base/java.lang.Object.wait(Object.java:1)."""
    return [
        Thread(
            thread["name"],
            int(thread["tid"]),
            state=thread.get("state"),
            lines=[parse_frame(re.sub(r"^[\w.]+/", "", frame)) for frame in thread["stack"]],
        )
        for container in dump["threadDump"]["threadContainers"]
        for thread in container["threads"]
    ]


def in_json_terms(thread):
    """The JSON report has fewer words than a dump for states and for locks."""
    thread.state = thread.state and thread.state.split()[0]
    thread.lines = [line for line in thread.lines if not line.startswith("- eliminated ")]
    for index, line in enumerate(thread.lines):
        # Under a caller of wait(), JDK 9 to 11 say this where all others say "locked".
        relock = "waiting-to-lock" if index == 1 else "locked"
        for verb, action in {**ACTIONS, "waiting to re-lock in wait()": relock}.items():
            line = line.replace(f"- {verb} ", f"- {action} ")
        thread.lines[index] = line


def same_text(ours, theirs):
    """jcmd mangles surrogate pairs, and any character that straddles the end of its buffer."""
    if "\ufffd" not in theirs:
        return ours == theirs
    pattern = "[^\0-\x7f]+".join(map(re.escape, re.split("\ufffd+", theirs)))
    return bool(re.fullmatch(pattern, ours or ""))


def same_line(ours, theirs, addresses):
    # Where wait() is compiled, the JVM no longer knows the object.
    if theirs.endswith(" None None"):
        return ours.startswith(theirs[: -len("None None")])
    # Until JDK 10 the suffix is a hash, which the dump itself may be the first to ask for.
    if "/" not in ours:
        theirs = re.sub(r"/\d+\b", "", theirs)
    if not addresses:
        ours, theirs = (re.sub(r" 0x\w+ ", " ", line) for line in (ours, theirs))
    return same_text(ours, theirs)


def differences(ours, theirs, addresses):
    if not same_text(ours.name, theirs.name):
        yield f"name is {ours.name!r}"
    for key in ("tid", "daemon", "state"):
        if getattr(theirs, key) not in (None, getattr(ours, key)):
            yield f"{key} is {getattr(ours, key)}, not {getattr(theirs, key)}"
    if len(ours.lines) != len(theirs.lines) or not all(
        same_line(*pair, addresses) for pair in zip(ours.lines, theirs.lines)
    ):
        diff = difflib.unified_diff(theirs.lines, ours.lines, "JVM", "corestack", lineterm="", n=1)
        yield "stack differs\n" + "\n".join(list(diff)[:24])


def compare(ours, theirs, addresses=True):
    """Yields a line or a short diff for each fault."""
    by_id = {thread.id: thread for thread in ours}
    if not theirs:
        yield "the dump has no threads to compare"
    for expected in theirs:
        if TRANSIENT.fullmatch(expected.name):
            continue
        found = by_id.get(expected.id)
        for fault in differences(found, expected, addresses) if found else ["is missing"]:
            yield f'"{expected.name}" {fault}'
    yield from (f'"{thread.name}" has no whole stack' for thread in ours if not thread.complete)


def without_hidden(thread):
    thread.lines = [l for l in thread.lines if l.startswith("at ") and not HIDDEN.match(l[3:])]
    return thread


def load(report_text, dump_text):
    """Both sides as lists of threads, in the same terms."""
    if not report_text.startswith("{"):
        return threads_of_text(report_text), threads_of_text(dump_text)
    ours = threads_of_report(json.loads(report_text))
    if not dump_text.startswith("{"):
        theirs = threads_of_text(dump_text)
        for thread in theirs:
            in_json_terms(thread)
        return ours, theirs
    platform = {thread.id for thread in ours if thread.tid}
    theirs = [t for t in threads_of_dump_file(json.loads(dump_text)) if t.id not in platform]
    return [without_hidden(t) for t in ours], [without_hidden(t) for t in theirs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=argparse.FileType(encoding="utf-8"))
    parser.add_argument("dump", type=argparse.FileType(encoding="utf-8", errors="replace"))
    parser.add_argument("--moved", action="store_true", help="a collection ran between the two")
    options = parser.parse_args()
    ours, theirs = load(options.report.read(), options.dump.read())
    faults = list(compare(ours, theirs, addresses=not options.moved))
    lines = sum(len(thread.lines) for thread in theirs)
    print(*faults[:20], f"{len(theirs)} threads, {lines} lines, {len(faults)} differences", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
