/* Capturing a process that has crashed, as the handler that core_pattern pipes its core to.
 *
 * The kernel holds the process for as long as the pipe is neither read to its end nor closed. It
 * runs the handler as root, and any user can make it do so, with memory and libraries of their own
 * making. So root only opens files. A child that has given up its privileges reads and writes
 * them, and the handler itself keeps the deadline and gives the files their names. */
#pragma once

#include "capture/capture.h"

enum { DEFAULT_CRASH_DEADLINE_MS = 60000 };

struct crash_options {
    int pidfd;         /* Of the process, or -1. */
    uint64_t max_disk; /* For all captures with this prefix; 0 for a tenth of the file system. */
    uint64_t max_size; /* For this core: the process's RLIMIT_CORE, or UINT64_MAX. */
};

/* The kernel's core. */
struct crash_stream {
    int pipe;
    int head; /* A file with what has been read from the pipe. */
};

/* Takes over standard input. Nothing need be closed: the end of the handler releases the process.
 * If there is no memory for the head, a capture fails, and the core can still be passed on. */
void crash_stream_open(struct crash_stream *stream);

/* As `capture_process`, where `max_pause_ms` is the deadline for all of it. If a full core fails,
 * or fits neither that nor the disk, it writes a stacks-only one, with a warning. The caller must
 * have no other thread. */
bool capture_crashed(int32_t pid, const struct crash_stream *stream, struct capture_options options,
                     const struct crash_options *crash, struct capture_result *result,
                     struct error *error);

/* Runs `command`, which ends with NULL, as the kernel would have: with the whole core on standard
 * input. Waits for it, so that the process stays meanwhile. Fails unless it exits with 0. */
bool crash_stream_pass_on(const struct crash_stream *stream, char *const *command,
                          struct error *error);
