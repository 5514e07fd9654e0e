#!/usr/bin/python3
"""Turns a real ELF64 core into one as other writers, or accidents, leave it.

Usage: coreedit.py FILE EDIT [ARGUMENT...]. The file is changed in place.
"""

import random
import struct
import sys
from collections.abc import Iterator

PT_LOAD, PT_NOTE, PN_XNUM = 1, 4, 0xFFFF
SEGMENT = struct.Struct("<II6Q")
KIND, FLAGS, OFFSET, ADDRESS, PHYSICAL, FILE_SIZE, SIZE = range(7)
NOTE_TYPES = {"files": 0x46494C45, "auxv": 6, "threads": 1, "capture": 0x534E4101, "scraps": 0x534E4103}
NOTE_TYPES["mappings"] = 0x534E4102


def segments(data: bytearray) -> list[list[int]]:
    (table,), (count,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    return [list(SEGMENT.unpack_from(data, table + SEGMENT.size * i)) for i in range(count)]


def append_segments(data: bytearray, table: list[list[int]], after: bytes = b"") -> None:
    struct.pack_into("<Q", data, 32, len(data))
    struct.pack_into("<H", data, 56, min(len(table), PN_XNUM))
    data += b"".join(SEGMENT.pack(*each) for each in table) + after
    if len(table) >= PN_XNUM:
        struct.pack_into("<Q", data, 40, len(data))
        data += struct.pack("<44xI16x", len(table))


def notes(data: bytearray) -> Iterator[tuple[int, int]]:
    """The offset and the type of each."""
    for segment in segments(data):
        at = segment[OFFSET]
        while segment[KIND] == PT_NOTE and at < segment[OFFSET] + segment[FILE_SIZE]:
            name, size, kind = struct.unpack_from("<3I", data, at)
            yield at, kind
            at += 12 + (name + 3 & ~3) + (size + 3 & ~3)


def drop_notes(data: bytearray, name: str) -> None:
    for at, kind in list(notes(data)):
        if kind == NOTE_TYPES[name]:
            struct.pack_into("<I", data, at + 8, 0x7777)


def rename_files(data: bytearray, old: str, new: str) -> None:
    """Changes the start of the paths in the list of files, which moves to a note at the end."""
    (at,) = [at for at, kind in notes(data) if kind == NOTE_TYPES["files"]]
    size, count = struct.unpack_from("<4xI12xQ", data, at)
    paths = at + 36 + 24 * count
    listed = data[at + 20 : paths] + data[paths : at + 20 + size].replace(old.encode(), new.encode())
    drop_notes(data, "files")
    append_notes(data, note_start(b"CORE", "files", len(listed)) + listed + bytes(-len(listed) % 4))


def drop_headers(data: bytearray) -> None:
    """As kernels did before they dumped the first page of each file."""
    table = segments(data)
    for each in table:
        if each[FILE_SIZE] == 4096 and data.startswith(b"\x7fELF", each[OFFSET]):
            each[FILE_SIZE] = 0
    append_segments(data, table)


def splinter(data: bytearray) -> None:
    """Over 65,535 unaligned segments in any order, then the notes, then the count."""
    table = []
    for kind, flags, offset, address, _, stored, size, _ in segments(data):
        if kind != PT_LOAD or stored != size or not flags & 2 or size > 1 << 20:
            table.append([kind, flags, offset, address, 0, stored, size, 1])
            continue
        for at in range(0, size, 3):
            piece = min(3, size - at)
            table.append([kind, flags, offset + at, address + at, 0, piece, piece, 1])
    assert len(table) > PN_XNUM
    note = table.pop(0)
    random.Random(1).shuffle(table)
    contents = data[note[OFFSET] : note[OFFSET] + note[FILE_SIZE]]
    note[OFFSET] = len(data) + SEGMENT.size * (len(table) + 1)
    append_segments(data, [note, *table], contents)


def machine(data: bytearray, number: str, order: str = "little") -> None:
    data[5] = 1 if order == "little" else 2
    struct.pack_into("<2H" if order == "little" else ">2H", data, 16, 4, int(number))


def inflate(data: bytearray, gibibytes: str) -> None:
    """Claims that the last segment is huge."""
    (table,) = struct.unpack_from("<Q", data, 32)
    last = table + SEGMENT.size * (len(segments(data)) - 1)
    struct.pack_into("<2Q", data, last + 32, int(gibibytes) << 30, int(gibibytes) << 30)


def note_start(owner: bytes, name: str, size: int) -> bytes:
    header = struct.pack("<3I", len(owner) + 1, size, NOTE_TYPES[name])
    return header + owner.ljust(len(owner) + 4 & ~3, b"\0")


def append_notes(data: bytearray, contents: bytes, size: int = 0) -> None:
    table = segments(data)
    offset = len(data) + SEGMENT.size * (len(table) + 1)
    note = [PT_NOTE, 0, offset, 0, 0, size or len(contents), 0, 4]
    append_segments(data, [*table, note], contents)


def add_threads(data: bytearray, count: str) -> None:
    start = note_start(b"CORE", "threads", 336)
    tids = range(1 << 22, (1 << 22) + int(count))
    append_notes(data, b"".join(start + struct.pack("<32xI300x", tid) for tid in tids))


def add_scraps(data: bytearray, count: str) -> None:
    """Single bytes at low addresses. The count is a multiple of 4."""
    scraps = b"\1\1x" * int(count)
    append_notes(data, note_start(b"SNAPCORE", "scraps", len(scraps)) + scraps)


def claim_note(data: bytearray, size: str) -> None:
    """The note ends the file, which the caller extends."""
    start = note_start(b"SNAPCORE", "scraps", int(size))
    append_notes(data, start, len(start) + int(size))


def claim_segments(data: bytearray, count: str) -> None:
    struct.pack_into("<Q", data, 40, len(data))
    struct.pack_into("<H", data, 56, PN_XNUM)
    data += struct.pack("<44xI16x", int(count))


def cut_pause(data: bytearray, kind: str, start: str, end: str) -> None:
    """Marks a range as "stale" or "missing" in the capture note."""
    at = next(at for at, each in notes(data) if each == NOTE_TYPES["capture"]) + 24
    first, last = int(start, 16), int(end, 16)
    stale = int(kind == "stale")
    sizes = (last - first) * stale, (last - first) * (1 - stale)
    body = struct.pack("<I", 72) + data[at + 4 : at + 40]  # The shortest header that is valid.
    body += struct.pack("<2Q4I2Q", *sizes, stale, 1 - stale, 0, 0, first, last)
    drop_notes(data, "capture")
    append_notes(data, note_start(b"SNAPCORE", "capture", len(body)) + body)


def spoil_note(data: bytearray, name: str, index: str, offset: str, fill: str) -> None:
    """Overwrites 64 bytes with "zeros" or "noise", from that offset after a note's start."""
    at = [at for at, kind in notes(data) if kind == NOTE_TYPES[name]][int(index)] + int(offset)
    data[at : at + 64] = bytes(64) if fill == "zeros" else random.Random(1).randbytes(64)


def spoil_stack(data: bytearray, index: str, seed: str) -> None:
    """Fills a page of an x86-64 thread's stack with noise, from its stack pointer on."""
    at = [at for at, kind in notes(data) if kind == NOTE_TYPES["threads"]][int(index)]
    (sp,) = struct.unpack_from("<Q", data, at + 20 + 112 + 19 * 8)
    segment = next(each for each in segments(data) if 0 <= sp - each[ADDRESS] < each[FILE_SIZE])
    at = segment[OFFSET] + sp - segment[ADDRESS]
    size = min(4096, segment[OFFSET] + segment[FILE_SIZE] - at)
    data[at : at + size] = random.Random(int(seed)).randbytes(size)


def zero_memory(data: bytearray, address: str, size: str) -> None:
    start = int(address, 0)
    segment = next(each for each in segments(data) if 0 <= start - each[ADDRESS] < each[FILE_SIZE])
    at = segment[OFFSET] + start - segment[ADDRESS]
    data[at : at + int(size)] = bytes(int(size))


def damage(data: bytearray, seed: str) -> None:
    """Works on any file. It aims at the start, where the headers are, and at bytes in use."""
    chance = random.Random(int(seed))
    for _ in range(chance.choice([1, 10, 100])):
        reach = min(len(data), chance.choice([256, 4096, 65536, len(data), len(data)]))
        places = (chance.randrange(reach) for _ in range(50))
        at = next((place for place in places if data[place]), 0)
        junk = chance.choice([b"\0" * 8, b"\xff" * 8, chance.randbytes(1), chance.randbytes(8)])
        data[at : at + len(junk)] = junk
    if chance.random() < 0.2:
        del data[chance.randrange(len(data)) :]


def main() -> None:
    path, edit, *arguments = sys.argv[1:]
    edits = [drop_notes, drop_headers, splinter, machine, inflate, damage]
    edits += [add_threads, add_scraps, claim_note, claim_segments, cut_pause]
    edits += [rename_files, spoil_note, spoil_stack, zero_memory]
    with open(path, "r+b") as file:
        data = bytearray(file.read())
        {each.__name__: each for each in edits}[edit](data, *arguments)
        file.seek(0)
        file.write(data)
        file.truncate()


if __name__ == "__main__":
    main()
