#!/usr/bin/python3
"""Writes Long.class, whose main thread rests below COUNT methods. They share one name and one
source file's name, of 60,000 bytes each, which no compiler would make of a source file.

Usage: long_names.py COUNT
"""
import struct
import sys

pool: dict[bytes, int] = {}


def entry(data: bytes) -> int:
    return pool.setdefault(data, len(pool) + 1)


def text(value: str) -> int:
    return entry(struct.pack(">BH", 1, len(value.encode())) + value.encode())


def class_named(name: str) -> int:
    return entry(struct.pack(">BH", 7, text(name)))


def use(opcode: int, owner: str, name: int, kind: str) -> bytes:
    """An instruction that refers to a method or a field."""
    both = entry(struct.pack(">BHH", 12, name, text(kind)))
    member = entry(struct.pack(">BHH", 10 if kind[0] == "(" else 9, class_named(owner), both))
    return struct.pack(">BH", opcode, member)


def static_method(name: int, kind: str, code: bytes) -> bytes:
    body = struct.pack(">HHI", 2, 1, len(code)) + code + bytes(4)
    access = 9 if name == text("main") else 8
    return struct.pack(">5HI", access, name, text(kind), 1, text("Code"), len(body)) + body


def main() -> None:
    count = int(sys.argv[1])
    name, source, ready = text("線" * 20000), text("s" * 60000), text("ready")
    kinds = [f"(La{i};)V" for i in range(count)]
    rest = b"\x12%c" % entry(struct.pack(">BH", 8, ready))
    rest = use(0xB2, "java/lang/System", text("out"), "Ljava/io/PrintStream;") + rest
    rest += use(0xB6, "java/io/PrintStream", text("println"), "(Ljava/lang/String;)V")
    rest += use(0xB8, "java/util/concurrent/locks/LockSupport", text("park"), "()V")
    codes = [b"\x01" + use(0xB8, "Long", name, kind) for kind in kinds] + [rest]
    heads = [(text("main"), "([Ljava/lang/String;)V")] + [(name, kind) for kind in kinds]
    methods = b"".join(static_method(*head, code + b"\xb1") for head, code in zip(heads, codes))
    classes = class_named("Long"), class_named("java/lang/Object")
    head = struct.pack(">6H", 33, *classes, 0, 0, len(heads))
    tail = struct.pack(">HHIH", 1, text("SourceFile"), 2, source)
    with open("Long.class", "wb") as file:
        file.write(struct.pack(">IHHH", 0xCAFEBABE, 0, 52, len(pool) + 1) + b"".join(pool))
        file.write(head + methods + tail)


if __name__ == "__main__":
    main()
