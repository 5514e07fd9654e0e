"""variables.py PID SAMPLES: checks what `corestack --values` says of corpus/java/Variables.java.

Every value in a thread's frames follows from the number of its round, so they must all agree on
one. Prints each that is wrong, and then how many were right in each kind of frame."""
import collections
import json
import re
import subprocess
import sys

METHODS = {"Variables." + name for name in ("outer", "middle", "inner", "rest")}


def expected(n):
    return {
        "this": f"Variables{{round={n}}}",
        "n": str(n),
        "twin": str(n),
        "wide": str(n * 0x100000001),
        "text": f"t{n}",
        "item": f'Variables$Item{{id={n}, label="t{n}"}}',
        "ratio": f"{n}.5" if n < 10**7 else f"{str(n)[0]}.{str(n)[1:]}5E{len(str(n)) - 1}",
        "small": str(((n | 1) + 128) % 256 - 128),
        "even": "false" if n % 2 else "true",
        "part": f"{n % 1000}.25",
        "box": str(n + 1),
        "colour": ("RED", "GREEN", "BLUE")[n % 3],
        "letter": "'" + chr(ord("a") + n % 26) + "'",
        "constant": "-2.718281828459045",
        "large": "-81985529216486895",
        "nothing": "null",
        "numbers": f"int[2]{{{n}, {n + 1}}}",
    }


def is_right(value, n):
    name, text, known = value["name"], value["value"], expected(n)
    if name in known:
        return text == known[name]
    is_count = value["type"] == "long" and re.fullmatch(r"\d+", text)
    is_failure = value.get("class") == "java.lang.IllegalStateException"
    if name in ("total", "turn", "thrown"):
        return is_failure if name == "thrown" else is_count and (name == "total" or int(text) <= 300)
    # A class without names, in which a char is an int.
    return text in known.values() or text == str(ord("a") + n % 26) or is_count or is_failure


def check_thread(thread, counts):
    values = [(frame, value) for frame in thread["frames"] if frame["function"] in METHODS
              for value in frame["values"]]
    known = [(frame, value) for frame, value in values if value["value"] is not None]
    counts["unreadable"] += sum("unreadable" in value for _, value in values)
    counts["optimized-out"] += sum(v["value"] is None and "unreadable" not in v for _, v in values)
    rounds = collections.Counter(int(match[1]) for _, value in known if (match := re.fullmatch(
        r"(?:t|.*(?:round|id)=)?(\d{6,9})(?:\.5|\D.*)?", value["value"])) and value["name"] not in
        ("box", "total"))
    if not rounds:
        return
    n = max(rounds, key=lambda each: sum(bool(is_right(value, each)) for _, value in known))
    for frame, value in known:
        if is_right(value, n):
            counts[frame["mode"]] += 1
            counts["virtual"] += thread["java"]["virtual"]
        else:
            counts["wrong"] += 1
            print("wrong in round", n, "of", thread["name"], frame["function"], frame["line"],
                  frame["mode"], value, [each["function"] for each in thread["frames"][:3]])


def main():
    counts = collections.Counter(wrong=0)
    for _ in range(int(sys.argv[2])):
        run = subprocess.run(["corestack", "--values", "-f", "json", "-t", "round-*", "-p", sys.argv[1]],
                             stdout=subprocess.PIPE, check=False)
        assert run.returncode in (0, 1), run.returncode
        for thread in json.loads(run.stdout)["threads"]:
            check_thread(thread, counts)
    print(json.dumps(counts, sort_keys=True))
    sys.exit(counts["wrong"] > 0)


main()
