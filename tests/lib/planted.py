"""Prints which planted secrets some files hold, looking inside archives and compressed members.

Usage: planted.py FILE...

A secret is a word of four letters, repeated. Any six of its bytes in a row count, or four letters
as UTF-16.
"""

import gzip
import io
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

WORDS = ["HeAp", "EnVv", "ArGg", "PrOp", "DuMp", "ReGs"]


def layers(data: bytes) -> Iterator[bytes]:
    yield data
    if data.startswith(b"\x1f\x8b"):
        yield from layers(gzip.decompress(data))
    elif data.startswith(b"\x28\xb5\x2f\xfd"):
        unpacked = subprocess.run(["zstd", "-dc"], input=data, stdout=subprocess.PIPE, check=True)
        yield from layers(unpacked.stdout)
    elif data[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            for member in archive:
                if contents := archive.extractfile(member):
                    yield from layers(contents.read())


def fragments(word: str) -> Iterator[bytes]:
    for shift in range(len(word)):
        text = (word * 3)[shift:]
        yield text[:6].encode("latin-1")
        yield text[:4].encode("utf-16-le")


def main() -> None:
    contents = [layer for name in sys.argv[1:] for layer in layers(Path(name).read_bytes())]
    print(*(w for w in WORDS if any(f in data for f in fragments(w) for data in contents)))


if __name__ == "__main__":
    main()
