/* Where a core and its sidecar go: two files, or one archive on standard output. */
#pragma once

#include "capture/capture.h"
#include "io/content.h"
#include "io/output_file.h"

struct delivery {
    const struct capture_options *options;
    char *core_name, *sidecar_name;
    struct output_file core, sidecar;
    struct output_file spool; /* A full core that is yet to be compressed or sent. */
};

/* Creates every file, so that a bad place is found before the pause. `delivery_close` follows
 * whatever the result. */
bool delivery_open(struct delivery *delivery, int32_t pid, const struct capture_options *options,
                   struct error *error);
/* The file to build a full core in. */
const struct output_file *delivery_workplace(const struct delivery *delivery);
/* `core` is that file, or bytes in memory. Sets the result's name and sizes. */
bool delivery_finish(struct delivery *delivery, struct content core, struct span sidecar,
                     struct capture_result *result, struct error *error);
void delivery_close(struct delivery *delivery);
