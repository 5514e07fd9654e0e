/* What this folder knows about one module. Each part is loaded on first use. */
#pragma once

#include "base/addrmap.h"
#include "native/native.h"
#include "native/symbol_table.h"

#include <elfutils/libdwfl.h>

/* An ELF file that has been opened, or looked for in vain. */
struct elf_file {
    bool sought;
    Elf *elf;
    struct span bytes;
    bool is_mapped; /* The bytes are ours to unmap. */
    const char *path;
};

struct library {
    struct native *native;
    struct module *module;
    struct elf_file images[IMAGE_MEMORY + 1];
    struct elf_file debug_file, shared_debug_file, mini_debug;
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
const struct elf_file *library_image(struct library *library, enum image_origin origin);
/* The first of the sidecar's image, the file and the image in memory. */
const struct elf_file *library_best_image(struct library *library);
void library_deinit(struct library *library);

/* Leaves `file->elf` NULL unless the bytes are ELF. They must be writable, and outlive it. */
void elf_file_open(struct elf_file *file, struct span bytes);
void elf_file_close(struct elf_file *file);
/* The first section with that name and with contents; `file` may be NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);
struct span elf_file_section_bytes(const struct elf_file *file, const char *name);
