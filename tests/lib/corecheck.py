#!/usr/bin/python3
"""Reads a core with no help from the product. Usage: corecheck.py CORE QUESTION [ARGUMENT...]"""

import mmap
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple

PT_LOAD, PT_NOTE, PN_XNUM, NT_PRSTATUS = 1, 4, 0xFFFF, 1
STRIDE, DISCARD_EVERY = 7919, 37  # As in scribbler.c.


class Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    physical: int
    file_size: int
    size: int


class Core:
    """An ELF64 core."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            self.data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        table, sections = struct.unpack_from("<QQ", self.data, 32)
        (count,) = struct.unpack_from("<H", self.data, 56)
        if count == PN_XNUM:
            (count,) = struct.unpack_from("<I", self.data, sections + 44)
        self.segments = [
            Segment(*struct.unpack_from("<II5Q", self.data, table + 56 * i)) for i in range(count)
        ]
        self.loads = [each for each in self.segments if each.kind == PT_LOAD]
        assert all(each.offset + each.file_size <= len(self.data) for each in self.segments)
        assert all(a.address + a.size <= b.address for a, b in zip(self.loads, self.loads[1:]))

    def offset(self, address: int) -> int | None:
        for load in self.loads:
            if 0 <= address - load.address < load.file_size:
                return load.offset + address - load.address
        return None

    def read(self, address: int, size: int) -> bytes:
        offset = self.offset(address)
        return bytes(size) if offset is None else self.data[offset : offset + size]

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little")

    def statuses(self) -> Iterator[bytes]:
        notes = next(each for each in self.segments if each.kind == PT_NOTE)
        at = notes.offset
        while at < notes.offset + notes.file_size:
            name_size, size, kind = struct.unpack_from("<3I", self.data, at)
            at += 12 + (name_size + 3 & ~3)
            if kind == NT_PRSTATUS:
                yield self.data[at : at + size]
            at += size + 3 & ~3


def check_instant(core: Core, base: int, pages: int, counter: int) -> str:
    last = core.word(counter)

    def wrong(step: int) -> bool:
        page = step * STRIDE % pages
        discarded = step % DISCARD_EVERY == 0 and page < pages // 8 * 5
        return core.word(base + page * mmap.PAGESIZE) != (0 if discarded else step)

    # The step after the last may have been made but not yet counted.
    errors = sum(map(wrong, range(last - pages + 2, last + 1)))
    errors += wrong(last + 1) and wrong(last + 1 - pages)
    registers = {word for status in core.statuses() for (word,) in struct.iter_unpack("<Q", status)}
    if not registers & {last, last + 1}:
        return "the registers are from another time"
    return f"{errors} pages are from another time" if errors else "one instant"


def answer(core: Core, question: str, numbers: list[int]) -> object:
    match question:
        case "text":
            return core.read(numbers[0], 64).split(b">")[0].strip(b"<\0").decode()
        case "offset":
            return core.offset(numbers[0])
        case "segments":
            return len(core.segments)
        case "tids":
            ids = sorted(struct.unpack_from("<i", each, 32)[0] for each in core.statuses())
            return "\n".join(map(str, ids))
        case "last-offset-outside":
            start, end = numbers
            return max(x.offset for x in core.loads if x.file_size and not start <= x.address < end)
        case "instant":
            return check_instant(core, *numbers)
    raise SystemExit(f"unknown question: {question}")


if __name__ == "__main__":
    print(answer(Core(sys.argv[1]), sys.argv[2], [int(text, 0) for text in sys.argv[3:]]))
