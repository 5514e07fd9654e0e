/* Finds a target's modules, for a core and a running process alike. */
#pragma once

#include "process/target.h"

/* Where the modules' bytes come from. */
struct module_sources {
    /* The target's own memory, with no file behind it. Used until the target closes. */
    struct memory memory;

    /* For a running process: a readable descriptor of the very file behind the mapping, or -1. The
     * file is trusted as it is, and no other is sought. Called on a module's first use. */
    int (*open_mapped)(void *context, const struct mapping *mapping);
    void *context;

    /* For a core. */
    struct target_options options;
    const char *core_folder;  /* May be NULL. */
    struct timespec taken_at; /* The process was dumped no later than this; zero if unknown. */
};

/* Fills `target->modules` from its arch, page size, auxv and mappings. It reads only the headers of
 * private file mappings that have code. After the mappings change it may be called again: modules
 * that are still there keep their images, but every `struct module` moves. */
void modules_discover(struct target *target, const struct module_sources *sources);

/* Reads, through `target->memory`, the dynamic linker's list of libraries and the way to it. gdb
 * finds libraries by it, so a recording for a small core should include these reads. */
void modules_read_link_map(const struct target *target);

/* Adds the bytes by which a reader with no sidecar finds and identifies the modules: their headers
 * and build ids, and the vDSO. A small core should hold them. */
void modules_identity_ranges(const struct target *target, range_set *out);
