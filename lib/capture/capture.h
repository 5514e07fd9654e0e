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
    struct arena arena;
    string_list warnings; /* What is missing, or older than the pause. */
};

/* After a failure no file is left or changed. `result` needs freeing either way. */
bool capture_process(int32_t pid, const struct capture_options *options,
                     struct capture_result *result, struct error *error);
void capture_result_free(struct capture_result *result);
