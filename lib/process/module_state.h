/* What is known about a module beyond `struct module`, for the code that finds modules, finds their
 * files, and copies them into a sidecar. */
#pragma once

#include "process/module_list.h"

enum { MAX_MODULES = 16384, IMAGE_ORIGIN_COUNT = IMAGE_MEMORY + 1 };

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
    struct elf_file exports; /* The dynamic symbols, from memory. */
    const char *debug_path;  /* A separate debug file that is known to match. */
    const char *search_log;
    const char *warning;
};

/* Owns the states, which outlive each call of `modules_discover`. */
struct module_store {
    struct module_sources sources;
    struct arena arena;
    VEC(struct module_state *) states;
    uint64_t copied; /* Bytes of memory that were read into images. */
};

/* What a module's PT_DYNAMIC says; 0 for what it does not. */
struct module_dynamic {
    uint64_t symbols, strings, strings_size, hash, gnu_hash; /* Addresses are the file's. */
    uint64_t debug; /* DT_DEBUG: the address of the dynamic linker's `struct r_debug`. */
};

/* Gives the target a store if it has none, and sets where its modules' bytes come from. */
void module_store_open(struct target *target, const struct module_sources *sources);
/* Frees every state with its images. NULL is allowed. */
void module_store_close(struct module_store *store);
/* A zeroed state that lives as long as the store. */
struct module_state *module_store_add(struct module_store *store);
/* Sorts the modules and drops duplicates. One with another in its gap ends where that starts. */
void modules_settle(struct target *target);

/* Reads the ELF headers at `module->start` into its state; false if they are not there. */
bool module_read_headers(const struct target *target, struct module *module);
/* Sets its build id, if its notes are in memory. It needs the headers and the bias. */
void module_read_build_id(const struct target *target, struct module *module);
/* Sets its extent and bias, given that the file's first PT_LOAD is at its start. */
void module_place(const struct target *target, struct module *module, const struct elf_file *file);
/* Reads the whole table through `memory`, as a debugger does. */
struct module_dynamic module_read_dynamic(const struct module *module, const struct memory *memory);

/* Maps the module's file, if one on this machine is proven to match, and logs the search. */
void module_find_file(const struct target *target, struct module *module, struct elf_image *out);
/* XXH3 of a whole file. */
uint64_t file_hash(int fd);

/* As `memory.read`, from the modules' images, for bytes that cannot have changed since loading. */
size_t modules_read_constant(const struct target *target, uint64_t address, void *out, size_t size);
/* Up to `size` bytes at an address of the module's file, which live as long as the store; empty if
 * there are none. */
struct span module_copy(const struct target *target, const struct module *module, uint64_t address,
                        uint64_t size);
