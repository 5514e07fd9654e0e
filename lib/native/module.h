/* A module as this folder knows it: its files, the tables that have been read from them, and its
 * share of the limits. Each part is loaded on first use, and lives as long as the unwinder. */
#pragma once

#include "base/addrmap.h"
#include "native/native.h"
#include "native/symbols/demangle.h"

struct native_module {
    struct native *native;
    struct module *mapped;
    const struct elf_image *images[IMAGE_MEMORY + 1]; /* Those that were sought, and found. */
    struct elf_image downloaded, debug_file, shared_debug_file, mini_debug;
    const char *debug_log; /* What went wrong with debug files; starts with "; ". */

    struct symbol_sources *symbols; /* NULL until a name is sought. */
    bool sought_own_lines, sought_other_lines;
    struct sandbox *own_lines, *other_lines; /* The readers of its DWARF. */
    uint64_t bytes_used, effort_used;
    const char *path_in_report;
};

/* The unwinder's state. */
struct native {
    struct unwinder unwinder;
    const struct target *target;
    struct native_options options;
    struct native_module *modules;  /* One for each of the target's modules. */
    struct addrmap layouts[2];      /* By pc, as is the next; [interrupted] */
    struct addrmap described[2][2]; /* [with lines][interrupted] */
    struct cfi *cfi;
    struct debuginfod *debuginfod;
    struct demangler demangler;
    struct allowance sandboxes_left;  /* What all readers of DWARF may still use. */
    uint64_t bytes_left, effort_left; /* See native_module_reserve and native_module_spend. */
    VEC(uint8_t *) unpacked;          /* Sections, from malloc. */
    struct arena arena;
};

/* NULL if no module holds the address. */
struct native_module *native_module_at(const struct native *native, uint64_t address);
/* The copy of the module from that origin; NULL if there is none. */
const struct elf_image *native_module_image(struct native_module *module, enum image_origin origin);
/* The first there is of the sidecar's image, the file and a download; but if that has no sections,
 * or there is none, the image in memory. May be NULL. */
const struct elf_image *native_module_best_image(struct native_module *module);
/* The header of the code section at the target's address; NULL if unknown. */
const struct elf_section *native_module_code_section(struct native_module *module,
                                                     uint64_t address);
/* Whether the address is in an executable mapping or segment, or may be for all that is known. */
bool native_is_code(const struct native *native, uint64_t address);
/* The separate debug file: by build id, then by .gnu_debuglink, then from debuginfod if that is
 * allowed. NULL if none. */
const struct elf_image *native_module_debug_file(struct native_module *module);
/* The file that dwz made of what several debug files have in common, by `user`'s link to it, or
 * NULL. */
const struct elf_image *native_module_dwz_file(struct native_module *module,
                                               const struct elf_image *user, struct span link);

/* Adds a clause to what --explain says about the module. */
void native_module_note(struct native_module *module, const char *format, ...) PRINTF_LIKE(2);
/* Modules share two limits, on the memory of their tables and on the effort of searches that no
 * real file makes long. None may use more than it leaves to the others. False, with a note about
 * `what`, past that. Effort is in steps of some 10 ns. */
bool native_module_reserve(struct native_module *module, const char *what, uint64_t bytes);
bool native_module_spend(struct native_module *module, const char *what, uint64_t effort);
/* Ends the life of the images that only this folder has opened. */
void native_module_close_files(struct native_module *module);
/* Ends the client, if it was started. */
void debuginfod_close(struct debuginfod *debuginfod);
