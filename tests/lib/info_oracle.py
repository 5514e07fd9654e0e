#!/usr/bin/python3
"""Compares the JSON of `corestack info` with what jcmd printed for the same JVM.

usage: info_oracle.py REPORT JCMD-OUTPUT PID

The output is of VM.flags -all, VM.system_properties and VM.native_memory detail.
"""
import json
import re
import sys

PAGE = 4096
KINDS = {
    "Java Heap": "java-heap",
    "Class": "metaspace",
    "Metaspace": "metaspace",
    "Code": "code-cache",
    "GC": "gc",
    "Thread Stack": "stacks",
}
FLAG = re.compile(r"^ *(\w+) (\w+) +(:?)= (.*?) *\{[^{}]*\}(?: \{([^{}]*)\})?$", re.M)


def differences(what, ours, theirs):
    assert len(theirs) > 10, f"jcmd printed no {what}"
    for name in sorted(ours.keys() | theirs.keys()):
        if ours.get(name) != theirs.get(name):
            yield f"{what}: {name} is {ours.get(name)!r}, and jcmd says {theirs.get(name)!r}"


def check_flags(report, text):
    ours = {flag["name"]: (flag["value"], flag["origin"]) for flag in report["flags"]}
    theirs = {}
    for _, name, is_set, value, origin in FLAG.findall(text):
        if not origin:  # JDK 8 says only whether it is the default.
            origin = ours.get(name, (None, "default"))[1]
            origin = "default" if not is_set else origin.replace("default", "set")
        theirs[name] = (value, origin)
    return differences("flags", ours, theirs)


def unescape(text):
    return re.sub(
        r"\\(u....|.)",
        lambda m: chr(int(m[1][1:], 16)) if len(m[1]) > 1 else {"n": "\n"}.get(m[1], m[1]),
        text,
    )


def check_properties(report, text):
    ours = {each["name"]: each["value"] for each in report["properties"]}
    lines = re.findall(r"^([\w.]+)=(.*)$", text, re.M)
    return differences("properties", ours, {name: unescape(value) for name, value in lines})


def resident_pages(pid):
    pages = set()
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/pagemap", "rb", 0) as pagemap:
        for line in maps:
            start, end = (int(each, 16) // PAGE for each in line.split()[0].split("-"))
            if line.split()[1].startswith("r"):
                pagemap.seek(8 * start)
                last_bytes = pagemap.read(8 * (end - start))[7::8]
                pages.update(start + i for i, byte in enumerate(last_bytes) if byte & 0x80)
    return pages


def within(pages, ranges):
    found = set()
    for start, end in ranges:
        span = range(int(start, 16) // PAGE, int(end, 16) // PAGE)
        few, many = sorted((span, pages), key=len)
        found.update(page for page in few if page in many)
    return found


def check_ranges(report, text, pid):
    """Of the resident pages that either side gives to a kind, both give 95%, or all but 1 MiB."""
    ours = {each["kind"]: each["ranges"] for each in report["memory"]}
    # The JVM counts the class archive in its heap or its metaspace, and has no word for a file.
    pages = resident_pages(pid)
    pages -= within(pages, ours["files"])
    # JDK 11 does not track ZGC's mark stacks, which begin at a multiple of a TiB.
    pages -= within(pages, [each for each in ours["gc"] if int(each[0], 16) % 2**40 == 0])
    tracked = re.findall(r"^\[(0x\w+) - (0x\w+)\] reserved.* for (.*?)(?: from)?$", text, re.M)
    # JDK 8 gives the tables of CMS no category.
    pages -= within(pages, [(a, b) for a, b, name in tracked if name == "Unknown"])
    for kind in sorted(set(KINDS.values())):
        theirs = within(pages, [(a, b) for a, b, name in tracked if KINDS.get(name) == kind])
        mine = within(pages, ours[kind])
        print(f"{kind}: {len(mine)} pages, and {len(theirs)} tracked; {len(mine ^ theirs)} differ")
        if not mine or len(mine ^ theirs) > max(len(theirs) // 20, 256):
            yield f"{kind} disagrees with native memory tracking"


def main():
    with open(sys.argv[1]) as file:
        report = json.load(file)
    with open(sys.argv[2], encoding="utf-8") as file:
        text = file.read()
    problems = [
        *check_flags(report, text),
        *check_properties(report, text),
        *check_ranges(report, text, sys.argv[3]),
    ]
    print("\n".join(problems) or "agreed")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
