/* What this folder knows about one module. Each part is loaded on first use. */
#pragma once

#include "base/addrmap.h"
#include "native/native.h"
#include "native/symbol_table.h"

#include <elfutils/libdwfl.h>

/* An ELF file that has been opened, or looked for in vain. */
struct opened_elf {
    bool sought;
    Elf *elf;
    struct span bytes;
    bool is_mapped; /* The bytes are ours to unmap. */
    const char *path;
};

struct library {
    struct native *native;
    struct module *module;
    struct opened_elf images[IMAGE_MEMORY + 1];
    struct opened_elf debug_file, shared_debug_file, mini_debug;
    const char *debug_log; /* The debug files that were refused. */

    bool has_cfi_session;
    Dwfl *dwfl;
    Dwfl_Module *dwfl_module;
    bool has_debug_frame;

    const char *symbol_source; /* NULL until a name is needed. */
    const char *symbol_path;
    struct symbol_table tables[2];

    bool sought_own_lines, sought_any_lines;
    Dwarf *dwarf, *shared_dwarf;
    const char *path_in_report;
};

struct native {
    struct unwinder unwinder;
    const struct target *target;
    struct native_options options;
    struct library *libraries; /* One for each of the target's modules. */
    struct addrmap rules;      /* By pc. */
    struct cfi_call *cfi_call; /* The step under way. */
    struct addrmap described[2];
    struct arena arena;
};

/* NULL if no module holds the address. */
struct library *library_at(const struct native *native, uint64_t address);
/* NULL if there is none of that origin. */
const struct opened_elf *library_image(struct library *library, enum image_origin origin);
/* The first of the sidecar's image, the file and the image in memory. */
const struct opened_elf *library_best_image(struct library *library);
void library_deinit(struct library *library);

/* Leaves `file->elf` NULL unless the bytes are ELF. They must be writable, and outlive it. */
void opened_elf_open(struct opened_elf *file, struct span bytes);
void opened_elf_close(struct opened_elf *file);
/* The first section with that name and with contents; `file` may be NULL. */
Elf_Scn *opened_elf_section(const struct opened_elf *file, const char *name);
struct span opened_elf_section_bytes(const struct opened_elf *file, const char *name);
