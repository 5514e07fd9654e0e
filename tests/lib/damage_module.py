#!/usr/bin/python3
"""usage: damage_module.py SEED SOURCE OUTPUT

Copies an ELF64 file with some bytes changed in what unwinding, names and lines are read from."""
import random
import struct
import sys

seed, source, output = sys.argv[1:]
rng = random.Random(int(seed))
with open(source, "rb") as file:
    data = bytearray(file.read())
(table,) = struct.unpack_from("<Q", data, 0x28)
count, names = struct.unpack_from("<HH", data, 0x3C)
headers = [struct.unpack_from("<IIQQQQ", data, table + 64 * i) for i in range(count)]
wanted = (b".debug", b".eh_frame", b".symtab", b".strtab", b".gnu_debug", b".text")
parts = [(table, 64 * count)] + [
    (offset, size)
    for name, kind, _, _, offset, size in headers
    if size and kind != 8 and data.startswith(wanted, headers[names][4] + name)
]
for start, size in rng.sample(parts, 2):
    for _ in range(rng.choice((1, 4, 30))):
        data[start + rng.randrange(size)] = rng.choice((0, 1, 0x7F, 0x80, 0xFF, rng.randrange(256)))
with open(output, "wb") as file:
    file.write(data)
