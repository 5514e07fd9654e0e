/* What this folder knows about a module beyond `struct module`. */
#pragma once

#include "elf/elf_write.h"
#include "input/input.h"
#include "target/discover.h"

enum { MAX_MODULES = 16384, MAX_MAPPINGS_PER_MODULE = 32, IMAGE_ORIGIN_COUNT = IMAGE_MEMORY + 1 };

struct module_state {
    struct mapping mapping; /* Its first. */
    bool from_sidecar;
    bool in_doubt;                 /* Its file is used on weak evidence. */
    bool deleted;                  /* The path no longer named the mapped file. */
    struct elf_file mapped;        /* The headers in memory, as far as they were dumped. */
    struct range headers, notes;   /* Where those and the build id were read. */
    uint64_t file_size, file_hash; /* From a sidecar; 0 if unknown. */
    uint64_t image_hash;           /* What the sidecar's image should hash to. */
    struct elf_image images[IMAGE_ORIGIN_COUNT];
    bool exports_sought;
    struct elf_file exports; /* The dynamic symbols and their hash table, from memory. */
    const char *debug_path;  /* A separate debug file that is known to match. */
    const char *search_log;
    const char *warning;
};

struct module_store {
    struct module_sources sources;
    struct arena arena;
    VEC(struct module_state *) states;
    uint64_t copied; /* Bytes of memory that were read into images. */
};

/* module_store.c */
void module_store_open(struct target *target, const struct module_sources *sources);
void module_store_close(struct module_store *store);
struct module_state *module_store_add(struct module_store *store);

/* module_headers.c */
bool mappings_share_file(const struct mapping *left, const struct mapping *right);
/* Reads the ELF headers at `module->start` into its state; false if they are not there. */
bool module_read_headers(const struct target *target, struct module *module);
void module_read_build_id(const struct target *target, struct module *module);
/* Sets its extent and bias, given that the file's first PT_LOAD is at its start. */
void module_place(const struct target *target, struct module *module, const struct elf_file *file);

/* discover.c */
/* Adds the module whose first page is at `start`, if its headers or its file can be had. */
void modules_add(struct target *target, const char *path, uint64_t start);
/* Sorts the modules and drops duplicates. One with another in its gap ends where that starts. */
void modules_settle(struct target *target);

/* link_map.c: adds the modules of a core that does not list its files. */
void modules_from_link_map(struct target *target);

/* module.c */
/* Reads bytes that cannot have changed since a module was loaded from its images. */
size_t modules_read_constant(const struct target *target, uint64_t address, void *out, size_t size);

/* module_file.c: finds, verifies and maps the module's file. */
void module_find_file(const struct target *target, struct module *module, struct elf_image *out);

/* module_match.c */
struct candidate {
    int fd;
    const struct elf_image *image;
    const struct stat *status;
    bool in_place; /* It is the file at the module's own path, and the user did not name it. */
};

/* Why the file is not the one that was mapped, or NULL. `*doubt` is set if the proof is weak. */
const char *module_mismatch(const struct target *target, const struct module *module,
                            const struct candidate *file, const char **doubt);
uint64_t file_hash(int fd);

/* slim.c: appends the image of a module that a sidecar stores. */
struct slim_request {
    const address_list *pcs; /* Sorted addresses of the file, if only they need symbols; or NULL. */
    uint64_t dwarf_limit;    /* Its own DWARF is kept if it is no larger. */
    bool keep_constants;     /* .rodata */
};

/* Returns the size of the DWARF that it kept. */
uint64_t module_write_slim(const struct target *target, struct module *module,
                           const struct slim_request *request, byte_buffer *out);

/* slim_code.c: appends sections with the code that has no unwind data, which is unwound by reading
 * its instructions. */
#define UNCOVERED_CODE ".text.no_cfi"
void slim_add_uncovered_code(const struct target *target, const struct module *module,
                             const struct elf_file *source, struct elf_file *slim);

/* module_memory.c: each appends sections that live as long as the store. */
void module_read_exports(const struct target *target, const struct module *module,
                         struct elf_file *out);
void module_read_unwind_data(const struct target *target, const struct module *module,
                             struct elf_file *out);
/* Up to `size` bytes at an address of the module's file; empty if there are none. */
struct span module_copy(const struct target *target, const struct module *module, uint64_t address,
                        uint64_t size);
