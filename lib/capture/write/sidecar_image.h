/* The slim image of a module that a sidecar stores: what unwinding and naming need, and no more. */
#pragma once

#include "process/target.h"

struct image_request {
    const address_list *pcs; /* Sorted addresses of the file, if only they need symbols; or NULL. */
    uint64_t dwarf_limit;    /* Its own DWARF is kept if it is no larger. */
    bool keep_constants;     /* .rodata */
};

/* Appends the image, or nothing if the module has no source. Sections keep their numbers. Returns
 * the size of the DWARF that it kept. */
uint64_t sidecar_image_write(const struct target *target, struct module *module,
                             const struct image_request *request, byte_buffer *out);
