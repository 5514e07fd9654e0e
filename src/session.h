/* What corestack's commands share: the options that name inputs and say where binaries are, the
 * opening of a core or a process, and the exit status. */
#pragma once

#include "capture/small/snapshot.h"
#include "cli.h"
#include "core/core_file.h"
#include "native/native.h"
#include "render/render.h"

enum { EXIT_WHOLE, EXIT_PART, EXIT_NO_REPORT };

/* One run of a command. Start from a zeroed one. */
struct session {
    string_list cores; /* The arguments. */
    pid_list pids;     /* Each -p. */
    struct target_options files;
    struct native_options native;
    struct render_options render;
    bool format_given, frames_given;
    bool values; /* --values: the process's own data may be read. */

    size_t reports; /* How many the command has printed. */
    bool something_missing;
};

/* A command's own part of its command line. */
struct command_line {
    /* Its options, usage and help. The session adds -p, --format, --color and the options for
     * binaries, and the headings of the groups. The parser's
     * `state->input` is `input`, and at ARGP_KEY_END the session is complete. */
    struct argp parser;
    void *input;
    uint32_t more_formats; /* Beyond text, json and html: a bit for each `enum format`. */
    /* For --help, what --values adds: "keys and strings". NULL if the command lacks the option. */
    const char *values;
};

/* The groups of --help. */
enum { GROUP_INPUTS = 1, GROUP_OUTPUT, GROUP_BINARIES };

/* Exits with status 64 on a usage error, and with 0 after --help or --version. Refuses cores
 * together with -p; how many of them it takes is for the command to check. */
void session_begin(struct session *session, const struct command_line *line, int argc, char **argv);
/* Prints the error, and remembers that something is missing. */
void session_fail(struct session *session, const struct error *error);
/* Closes standard output, frees the session and returns the exit status. `write_error` is the errno
 * of a write that has already failed, or 0. */
int session_end(struct session *session, int write_error);

/* A core or a process, open for an analysis. */
struct subject {
    struct target *target;
    struct vm_tables *tables;     /* NULL without a JVM. */
    struct native_options native; /* The session's, and a core's folder for its debug files. */

    char *path_copy;
    struct snapshot snapshot;
};

/* On failure these four set the error, and leave nothing to close. */
bool subject_open_core(const struct session *session, const char *path, struct subject *out,
                       struct error *error);
/* Call it `archive->cores.count` more times after the first, for all the cores of an archive. */
bool subject_open_next_core(const struct session *session, const char *path,
                            struct core_archive *archive, struct subject *out, struct error *error);
/* Pauses the process briefly, and holds only what `stacks_analyse` reads. */
bool subject_snapshot(const struct session *session, int32_t pid,
                      const struct snapshot_options *options, struct subject *out,
                      struct error *error);
/* Stops nothing: memory is read as the process runs, and threads have no registers. */
bool subject_open_running(const struct session *session, int32_t pid, struct subject *out,
                          struct error *error);
void subject_close(struct subject *subject);
