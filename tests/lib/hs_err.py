#!/usr/bin/python3
"""Compares a JSON report of a crash with the JVM's own log of it, and prints the facts compared.

Usage: hs_err.py HS_ERR REPORT
"""

import json
import os
import re
import sys

SI_KERNEL = 128  # Such a fault has no address, for which the JVM prints 0.

log = open(sys.argv[1], errors="replace").read()
report = json.load(open(sys.argv[2]))
crash = report["crash"]
thread = next(thread for thread in report["threads"] if thread["tid"] == crash["tid"])
compared, wrong = [], []


def find(pattern):
    return re.search(pattern, log, re.MULTILINE)


def expect(fact, ours, theirs):
    if fact not in compared:
        compared.append(fact)
    if ours != theirs:
        wrong.append(f"{fact}: {ours!r}, but the JVM says {theirs!r}")


def number(text):
    return text and int(text, 16)


def compare_cause():
    if found := find(r"^#  (SIG\w+) \(0x\w+\) at pc=(\w+)"):
        expect("signal", crash["signal"], found[1])
        expect("pc", number(crash["pc"]), number(found[2]))
    if found := find(r"^siginfo: .*si_code: (\d+) .*si_addr: (\w+)"):
        address = None if int(found[1]) == SI_KERNEL else number(found[2])
        expect("address", (crash["code"], number(crash["address"])), (int(found[1]), address))
    if found := find(r"^#  (?:Internal|Out of Memory) Error \((.*):(\d+)\)"):
        expect("line", (crash["file"], crash["line"]), (os.path.basename(found[1]), int(found[2])))
    if found := find(r"^#  (?:Internal Error|INVALID) .*\n#  (.*)"):
        expect("message", crash["message"].splitlines()[0], found[1])
    if found := find(r"^# Native memory allocation \((\w+)\) failed to \w+ (\d+) bytes"):
        expect("message", crash["message"].split(":")[0], f"{found[1]} of {found[2]} bytes failed")


def compare_thread():
    if found := find(r"^Current thread .*id=(\d+)"):
        expect("tid", crash["tid"], int(found[1]))
    if found := find(r'^Current thread \(\w+\): +\w+ "(.*?)"'):
        expect("thread", thread["name"], found[1])
    found = find(r"^Current CompileTask:\n\w+: *\d+ +(\d+) [ %sbn!\d]*?(\S+)::(\S+)")
    if found or crash["compiling"]:
        ours = (crash["compiling"], (crash["compile_task"] or {}).get("id"))
        expect("compiling", ours, found and (f"{found[2]}.{found[3]}", int(found[1])))


def compare_frame():
    frames = thread["frames"][crash["frame"] or 0 :]
    frame = next(frame for frame in frames if not frame["inlined"])
    if found := find(r"^# Problematic frame:\n# v +~StubRoutines::(\w+)"):
        expect("stub", frame["function"], found[1])
    if found := find(r"^# Problematic frame:\n# [CV] +\[(.*?\+0x\w+)\](?: +(.*)\+0x\w+)?"):
        if crash["signal"]:
            expect("module", crash["instruction"], found[1])
        if found[2]:
            expect("function", frame["function"].split(" [")[0], found[2].split(" [")[0])


def compare_registers():
    section = find(r"^Registers:\n((?:.+\n)+)")
    theirs = dict(re.findall(r"(\w+) ?=(0x\w+)", section[1].lower() if section else ""))
    if "r30" in theirs:  # The JVM's names on aarch64, where it lists no sp.
        theirs = {"x" + name[1:]: value for name, value in theirs.items()}
        theirs["sp"] = find(r"^Stack: .* sp=(0x\w+)")[1]
    for name, value in (crash.get("register_values") or {}).items():
        expect("values", number(value), number(theirs[name]))
    for name, ours in (crash["registers"] or {}).items():
        about = rf"^{name.upper()} ?= ?\n? ?0x\w+ "
        if found := find(about + r"is an oop:?\s+([\w.$]+) *$"):
            expect("object", ours, f"an object of {found[1]}")
        elif find(about + "is pointing into the stack for thread"):
            expect("stack", ours.startswith("the stack of tid"), True)
        elif find(about + "is a thread"):
            expect("thread-register", ours.startswith("the JavaThread of tid"), True)


def compare_events():
    """The JVM goes on after it has written a log, so the older events may be overwritten."""
    ours = {(event["log"], event["text"].splitlines()[0].strip()) for event in crash["events"]}
    for name in ("Deoptimization events", "Internal exceptions", "Compilation events"):
        found = find(rf"^{name} \(\d+ events\):\n((?:.+\n)+)")
        texts = re.findall(r"^Event: [\d.]+ (?:Thread 0x\w+ )?(.*)", found[1], re.MULTILINE)
        texts = [text for text in texts if text.strip()]
        if texts:
            expect("events", (name, texts[-1].strip()) in ours or texts[-1], True)


compare_cause()
compare_thread()
compare_frame()
compare_registers()
if crash.get("events"):
    compare_events()
print(*compared)
sys.exit("\n".join(wrong) or 0)
