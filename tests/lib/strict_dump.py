#!/usr/bin/python3
"""Checks that a thread dump keeps to the form that TDA and Eclipse Jifa both need.

usage: strict_dump.py DUMP

Java threads come first, each with a state, and then only frames and locks. The others are one line
each, and the periodic task thread is the last. In a deadlock each waiter takes three lines, and
blank lines stand only where JDK 8 has them.
"""
import argparse
import re
import sys

IDS = r"os_prio=\d+ (cpu=[\d.]+ms )?(elapsed=[\d.]+s )?tid=0x[0-9a-f]+ nid=0x[0-9a-f]+ "
OBJECT = r"<0x[0-9a-f]{16}> \(a .+\)"
FRAME = r"\tat .+\..+\([^:\n]+(:\d+)?\)\n"
LOCK = (r"\t- (locked|eliminated|waiting (on|to lock|to re-lock in wait\(\))|parking to wait for )"
        rf" {OBJECT}\n")
RARE_LOCK = (r"\t- (waiting on (the Class initialization|<no object reference)"
             r"|eliminated <owner is scalar replaced>).*\n")
JAVA_THREAD = (rf'".+" #\d+ (daemon )?prio=\d+ {IDS}.+ \[0x[0-9a-f]+\]\n'
               rf"   java\.lang\.Thread\.State: .+\n({FRAME}({LOCK}|{RARE_LOCK})*)*\n"
               rf"(   Locked ownable synchronizers:\n(\t- {OBJECT}\n)+\n)?")
OTHER_THREAD = rf'".+" {IDS}.*[^]\n]\n\n'
DEADLOCK = (r'Found one Java-level deadlock:\n=+\n(".+":\n  .+\n  .+\n)+\n'
            rf'Java stack information for the threads listed above:\n=+\n(".+":\n({FRAME}({LOCK})*)*)+')
PARTS = [
    r"[\d: -]+\nFull thread dump .+:\n\n",
    f"({JAVA_THREAD})+",
    f'((?!"VM Periodic Task Thread"){OTHER_THREAD})*',
    f'(?="VM Periodic Task Thread"){OTHER_THREAD}',
    rf"(\n({DEADLOCK})+\nFound \d+ deadlocks?\.\n\n)?\Z",
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=argparse.FileType(encoding="utf-8"))
    rest = parser.parse_args().dump.read().rstrip("\n") + "\n\n"
    for part in PARTS:
        match = re.match(part, rest)
        if not match:
            sys.exit("an analyser would stumble in this:\n" + rest[:2000])
        rest = rest[match.end():]


if __name__ == "__main__":
    main()
