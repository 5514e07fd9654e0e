"""Prints how many pieces of a key some files hold, looking inside archives and compressed members.

Usage: key_pieces.py KEY FILE...

A piece is any six bytes of the key in a row, or two of its 4-byte words side by side in any order.
"""

import re
import sys
from pathlib import Path

from planted import layers

RUN = 6
HALF = 4


def count_pieces(key: bytes, data: bytes) -> int:
    halves = {key[i : i + HALF] for i in range(len(key) - HALF + 1)}
    runs = {key[i : i + RUN] for i in range(len(key) - RUN + 1)}
    # Every piece has four bytes that begin at an even place in the key.
    anchors = b"|".join(re.escape(key[i : i + HALF]) for i in range(0, len(key) - HALF + 1, 2))
    return sum(
        data[found.end() : found.end() + HALF] in halves
        or any(data[at : at + RUN] in runs for at in range(found.start() - 2, found.start() + 1))
        for found in re.finditer(anchors, data)
    )


def main() -> None:
    key = Path(sys.argv[1]).read_bytes()
    files = (Path(name).read_bytes() for name in sys.argv[2:])
    print(sum(count_pieces(key, layer) for file in files for layer in layers(file)))


if __name__ == "__main__":
    main()
