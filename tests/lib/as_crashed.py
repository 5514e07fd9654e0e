#!/usr/bin/python3
"""Makes a full core of a stopped x86-64 or aarch64 process say what the kernel's would if a signal
had ended it: that thread first, the signal in every thread, and its siginfo.

Usage: as_crashed.py CORE TID SIGNAL [MASK]
MASK is the thread's SigBlk, in hexadecimal.
"""

import struct
import sys

NT_PRSTATUS, NT_SIGINFO = 1, 0x53494749
PROCESS_NOTES = {3, 6, NT_SIGINFO, 0x46494C45}
SI_KERNEL = 0x80  # Any signal with a sender would be no crash of a thread that rests.


def main(path: str, tid: int, signal: int, mask: int) -> None:
    with open(path, "r+b") as file:
        (table,) = struct.unpack_from("<Q", file.read(64), 32)
        file.seek(table)
        offset, size = struct.unpack("<8xQ16xQ", file.read(40))
        file.seek(offset)
        notes = file.read(size)
        threads: dict[int, list[bytearray]] = {}
        process: list[bytearray] = []
        current = process
        while notes:
            name_size, size, kind = struct.unpack_from("<3I", notes)
            body = 12 + (name_size + 3 & ~3)
            end = body + (size + 3 & ~3)
            note, notes = bytearray(notes[:end]), notes[end:]
            if kind == NT_PRSTATUS:
                struct.pack_into("<i8xh10xQ", note, body, signal, signal, mask)
                current = threads.setdefault(struct.unpack_from("<i", note, body + 32)[0], [])
            if kind == NT_SIGINFO:
                struct.pack_into("<iii", note, body, signal, 0, SI_KERNEL)
            (process if kind in PROCESS_NOTES else current).append(note)
        first = threads.pop(tid)
        file.seek(offset)
        file.write(b"".join(first[:1] + process + first[1:] + sum(threads.values(), [])))


main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), int("".join(sys.argv[4:]) or "0", 16))
