#!/usr/bin/python3
"""Gives a real ELF64 module contents that no tool would write.

Usage: elfedit.py FILE EDIT [ARGUMENT...]. The file is changed in place.
"""

import struct
import sys
import zlib

SECTION = struct.Struct("<II4QII2Q")
NAME, KIND, FLAGS, ADDRESS, OFFSET, SIZE = range(6)
SHF_COMPRESSED, PT_LOAD, PF_R = 0x800, 1, 4


def replace(data: bytearray, name: str, contents: bytes, flags: int = 0, zeros: int = 0) -> None:
    (table,), (count, names) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<2H", data, 60)
    headers = [list(SECTION.unpack_from(data, table + SECTION.size * i)) for i in range(count)]
    wanted = name.encode() + b"\0"
    index = next(i for i, h in enumerate(headers) if data.startswith(wanted, headers[names][OFFSET] + h[NAME]))
    data += bytes(-len(data) % 8)
    header = headers[index]
    header[FLAGS], header[OFFSET], header[SIZE] = flags, len(data), len(contents) + zeros
    SECTION.pack_into(data, table + SECTION.size * index, *header)
    data += contents


def inflate(data: bytearray, name: str, mebibytes: str) -> None:
    """The section unpacks to that many zeros."""
    packer, count = zlib.compressobj(), int(mebibytes)
    first, other = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    end = b"\3\0" + struct.pack(">2H", (count << 20) % 65521, 1)
    header = struct.pack("<3Q", 1, count << 20, 1)
    replace(data, name, header + first + other * (count - 1) + end, SHF_COMPRESSED)


def stretch_section(data: bytearray, name: str, mebibytes: str) -> int:
    """The section is that many zeros, in a hole at the file's end. Returns the size of the hole."""
    replace(data, name, b"", zeros=int(mebibytes) << 20)
    return int(mebibytes) << 20


def put_lines(data: bytearray, paths: bytes, program: bytes) -> None:
    header = bytes([1, 1, 0, 1, 1]) + paths
    body = struct.pack("<HI", 2, len(header)) + header + program
    replace(data, ".debug_line", struct.pack("<I", len(body)) + body)


def many_rows(data: bytearray, mebibytes: str) -> None:
    """A line table with a row for each byte."""
    put_lines(data, b"\0a.c\0\0\0\0\0", b"\2" * (int(mebibytes) << 20))


def many_files(data: bytearray, count: str, folder_length: str) -> None:
    put_lines(data, b"d" * int(folder_length) + b"\0\0" + b"a\0\1\0\0" * int(count) + b"\0", b"\2")


def many_units(data: bytearray, count: str) -> None:
    """Each uses the last of 16,000 abbreviations."""
    codes = [bytes([code % 128 + 128, code // 128]) for code in range(128, 16128)]
    replace(data, ".debug_abbrev", b"".join(code + b"\x11\0\0\0" for code in codes) + b"\0")
    replace(data, ".debug_info", (struct.pack("<IHIB", 9, 4, 0, 8) + codes[-1]) * int(count))


def slow_entries(data: bytearray, kind: str) -> None:
    """A million functions, each with as many empty attributes or with a range list that long."""
    slow = b"\x3f\x19" * 1000000 if kind == "attributes" else b"\x55\x17"
    unit, function = b"\1\x11\1\x10\x17\x11\1\x12\6\0\0", b"\2\x2e\0" + slow + b"\0\0"
    entry = b"\2" if kind == "attributes" else b"\2\0\0\0\0"
    body = struct.pack("<HIBBIQI", 4, 0, 8, 1, 0, 0x1000, 1 << 20) + entry * 1000000 + b"\0"
    replace(data, ".debug_abbrev", unit + function + b"\0")
    replace(data, ".debug_info", struct.pack("<I", len(body)) + body)
    replace(data, ".debug_ranges", struct.pack("<qQ", -1, 0) * 1000000 + bytes(16))


def drop_sections(data: bytearray) -> None:
    """As sstrip does."""
    struct.pack_into("<Q", data, 40, 0)
    struct.pack_into("<2H", data, 60, 0, 0)


def stretch(core: bytearray, program: str, mebibytes: str) -> None:
    """In a core, the program's segment that holds .eh_frame claims that size."""
    with open(program, "rb") as file:
        page = file.read(4096)
    (table,), (count,) = struct.unpack_from("<Q", page, 32), struct.unpack_from("<H", page, 56)
    places = [table + 56 * i for i in range(count)]
    last = max(at for at in places if struct.unpack_from("<2I", page, at) == (PT_LOAD, PF_R))
    struct.pack_into("<Q", core, core.index(page[:table]) + last + 40, int(mebibytes) << 20)


def claim_more(core: bytearray, mebibytes: str) -> None:
    """In a core, the segment that comes last in the file claims that many more bytes."""
    (table,), (count,) = struct.unpack_from("<Q", core, 32), struct.unpack_from("<H", core, 56)
    loads = [at for at in range(table, table + 56 * count, 56) if core[at] == PT_LOAD]
    last = max(loads, key=lambda at: struct.unpack_from("<Q", core, at + 8))
    size = struct.unpack_from("<Q", core, last + 32)[0] + (int(mebibytes) << 20)
    struct.pack_into("<2Q", core, last + 32, size, size)


def main() -> None:
    path, edit, *arguments = sys.argv[1:]
    edits = [inflate, stretch_section, many_rows, many_files, many_units, slow_entries, drop_sections, stretch, claim_more]
    with open(path, "r+b") as file:
        data = bytearray(file.read())
        hole = {each.__name__: each for each in edits}[edit](data, *arguments)
        file.seek(0)
        file.write(data)
        file.truncate(len(data) + (hole or 0))


if __name__ == "__main__":
    main()
