#!/usr/bin/python3
"""Checks sampled Java stacks against the calls that the class files contain.

usage: calls.py [--threads PREFIX] [--min-samples N] CLASS_PATH... < JSON reports, one a line

Fails if any frame's line has no call to the frame above, or if more than one stack in a thousand
is not whole. A shorter run may have one.
"""
import argparse
import collections
import functools
import json
import os
import struct
import sys
import zipfile

POOL_SIZES = {3: 4, 4: 4, 5: 8, 6: 8, 7: 2, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 17: 4,
              18: 4, 19: 2, 20: 2}
OPERANDS = {code: size for size, codes in {
    1: [16, 18, *range(21, 26), *range(54, 59), 169, 188],
    2: [17, 19, 20, 132, *range(153, 169), *range(178, 185), 187, 189, 192, 193, 198, 199],
    3: [197],
    4: [185, 186, 200, 201]}.items() for code in codes}
# A call through one of these reaches a method of any name.
LINKERS = ("java.lang.invoke.", "jdk.internal.foreign.")


class Reader:
    def __init__(self, data):
        self.data, self.at = data, 0

    def take(self, size):
        self.at += size
        return self.data[self.at - size:self.at]

    def number(self, size):
        return int.from_bytes(self.take(size), "big")

    def attributes(self, pool):
        return [(pool[self.number(2)], Reader(self.take(self.number(4))))
                for _ in range(self.number(2))]


def read_pool(reader):
    pool, count = [None], reader.number(2)
    while len(pool) < count:
        tag = reader.number(1)
        if tag == 1:
            pool.append(reader.take(reader.number(2)).decode(errors="replace"))
        else:
            pool += [reader.take(POOL_SIZES[tag])] * (2 if tag in (5, 6) else 1)
    return pool


def invocations(code):
    at = 0
    while at < len(code):
        opcode, size = code[at], 1 + OPERANDS.get(code[at], 0)
        table = (at + 4) & ~3
        if opcode == 170:
            low, high = struct.unpack_from(">ii", code, table + 4)
            size = table + 12 + 4 * (high - low + 1) - at
        elif opcode == 171:
            size = table + 8 + 8 * struct.unpack_from(">i", code, table + 4)[0] - at
        elif opcode == 196:
            size = 6 if code[at + 1] == 132 else 4
        elif 182 <= opcode <= 186:
            yield at, int.from_bytes(code[at + 1:at + 3], "big"), opcode == 186
        at += size


def read_calls(reader, pool):
    """The (line, name and signature) of each call in a Code attribute; None calls anything."""
    reader.take(4)
    code = reader.take(reader.number(4))
    reader.take(8 * reader.number(2))
    lines = sorted((table.number(2), table.number(2)) for name, table in reader.attributes(pool)
                   if name == "LineNumberTable" for _ in range(table.number(2)))
    for at, index, is_dynamic in invocations(code):
        owner, member = struct.unpack(">HH", pool[index])
        name, signature = struct.unpack(">HH", pool[member])
        links = is_dynamic or pool[int.from_bytes(pool[owner], "big")].endswith("Handle")
        earlier = [line for start, line in lines if start <= at]
        yield earlier[-1] if earlier else None, None if links else pool[name] + pool[signature]


def read_methods(data):
    reader = Reader(data[8:])
    pool = read_pool(reader)
    reader.take(6)
    reader.take(2 * reader.number(2))
    methods = {}
    for _ in range(reader.number(2)):
        reader.take(6)
        reader.attributes(pool)
    for _ in range(reader.number(2)):
        key = pool[reader.number(4) & 0xffff] + pool[reader.number(2)]
        methods[key] = {call for name, body in reader.attributes(pool) if name == "Code"
                        for call in read_calls(body, pool)}
    return methods


class Classes:
    def __init__(self, paths):
        self.folders = [path for path in paths if os.path.isdir(path)]
        self.members = {name.removeprefix("classes/"): (archive, name)
                        for archive in map(zipfile.ZipFile, filter(os.path.isfile, paths))
                        for name in archive.namelist()}

    @functools.cache
    def methods(self, name):
        file = name.replace(".", "/") + ".class"
        for folder in self.folders:
            if os.path.exists(f"{folder}/{file}"):
                with open(f"{folder}/{file}", "rb") as stream:
                    return read_methods(stream.read())
        if file in self.members:
            archive, member = self.members[file]
            return read_methods(archive.read(member))
        return None

    def can_call(self, caller, callee):
        """None if the caller's class is not known."""
        owner, name = caller["function"].rsplit(".", 1)
        methods = None if owner.startswith(LINKERS) else self.methods(owner)
        if methods is None or caller["mode"] == "native":
            return None
        wanted = (None, callee["function"].rsplit(".", 1)[1] + callee["signature"])
        any_line = caller.get("approximate") and caller["line"] is None
        return any(called in wanted and (any_line or line == caller["line"])
                   for line, called in methods.get(name + caller["signature"], ()))


def java_calls(frames):
    """Pairs of caller and callee with nothing but the JVM's adapters between them."""
    callee = None
    for frame in frames:
        if frame["kind"] == "java":
            if callee:
                yield frame, callee
            callee = frame
        elif frame["kind"] == "native" or frame.get("after_gap"):
            callee = None


def show(title, thread):
    print(title, thread["name"], thread.get("end_reason") or "")
    for frame in thread["frames"][:12]:
        print("   ", frame["pc"], frame.get("mode") or frame["kind"], frame["function"],
              frame["line"])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--threads", default="")
    parser.add_argument("--min-samples", type=int, default=1)
    parser.add_argument("class_path", nargs="+")
    options = parser.parse_args()
    classes, count = Classes(options.class_path), collections.Counter()
    for line in sys.stdin:
        for thread in json.loads(line)["threads"]:
            if not thread["java"] or not (thread["name"] or "").startswith(options.threads):
                continue
            if thread["java"]["state"] not in ("RUNNABLE", None):
                count["resting"] += 1
            count["stacks"] += 1
            if thread["end"] != "complete":
                count["lost"] += 1
                if count["lost"] <= 10:
                    show("lost:", thread)
            for caller, callee in java_calls(thread["frames"]):
                possible = classes.can_call(caller, callee)
                count["calls checked"] += possible is not None
                if possible is False:
                    count["impossible"] += 1
                    if count["impossible"] <= 10:
                        show(f"{caller['function']}:{caller['line']} cannot call "
                             f"{callee['function']}:", thread)
    print(", ".join(f"{count[key]} {key}" for key in
                    ("stacks", "resting", "lost", "calls checked", "impossible")))
    return (count["stacks"] < options.min_samples or not count["calls checked"]
            or count["lost"] > 0 or count["impossible"] > 0)


if __name__ == "__main__":
    sys.exit(main())
