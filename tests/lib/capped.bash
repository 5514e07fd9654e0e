# Shared by the tests of limits, in which corestack runs under caps on time and memory.

# Stands in for the program. The sanitizer reserves terabytes, so it gets no cap on memory.
corestack() (
    grep -q libasan "$BUILD/corestack" || ulimit -v $((${MEBIBYTES:-512} * 1024))
    timeout 120 "$BUILD/corestack" "$@"
)

# repeat COUNT: standard input, that many times.
repeat() {
    /usr/bin/python3 -c "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read() * $1)"
}
