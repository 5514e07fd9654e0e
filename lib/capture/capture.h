/* One process, from its pid to finished files. */
#pragma once

#include "base/diagnostics.h"
#include "base/error.h"
#include "capture/write/options.h"

struct capture_result {
    char *name; /* Of the core. */
    uint64_t length;
    uint64_t data_size; /* Less than the length if the file has holes. */
    uint64_t pause_ns;
    struct diagnostics diagnostics; /* What is missing, or older than the pause. */
};

/* After a failure no file is left or changed. `result` needs freeing either way. */
bool capture_process(int32_t pid, const struct capture_options *options,
                     struct capture_result *result, struct error *error);
void capture_result_free(struct capture_result *result);

/* The steps of `capture_process`, for a caller that takes them with different privileges. */

struct delivery;
struct target;

/* Creates the files, which have no names yet, so that a bad place is found before the pause. NULL
 * on failure. The options must outlive it. */
struct delivery *delivery_open(int32_t pid, const struct capture_options *options,
                               struct error *error);
/* Captures the process into them, and sets all of the result but its name. It takes over `dying`,
 * which is from `target_open_dying`, or NULL for a process that is alive. */
bool delivery_fill(struct delivery *delivery, struct target *dying, struct capture_result *result,
                   struct error *error);
/* The disk space that the core and the sidecar take. */
uint64_t delivery_space_taken(const struct delivery *delivery);
/* Gives the files, and the result, their names. */
bool delivery_commit(struct delivery *delivery, struct capture_result *result, struct error *error);
/* Discards the files unless they were committed. NULL is allowed. */
void delivery_close(struct delivery *delivery);
