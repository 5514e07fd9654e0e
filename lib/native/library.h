/* What this folder knows about one module. Each part is loaded on first use. */
#pragma once

#include "base/addrmap.h"
#include "native/demangle.h"
#include "native/native.h"
#include "native/symbol_table.h"

/* In the order in which they are asked for a name. */
enum symbol_source {
    SYMBOLS_SIDECAR,
    SYMBOLS_FILE,
    SYMBOLS_DEBUG_FILE,
    SYMBOLS_EMBEDDED,
    SYMBOLS_DYNAMIC,
    SYMBOL_SOURCE_COUNT
};

struct library {
    struct native *native;
    struct module *module;
    const struct elf_image *images[IMAGE_MEMORY + 1]; /* Those that were sought, and found. */
    struct elf_image downloaded, debug_file, shared_debug_file, mini_debug;
    const char *debug_log; /* What went wrong with debug files; starts with "; ". */

    struct symbol_table tables[SYMBOL_SOURCE_COUNT];
    const struct elf_image *table_files[SYMBOL_SOURCE_COUNT]; /* NULL where there is no table. */
    size_t sources_tried;

    bool sought_own_lines, sought_other_lines;
    struct sandbox *own_lines, *other_lines; /* The readers of its DWARF. */
    uint64_t bytes_used, effort_used;
    const char *path_in_report;
};

struct native {
    struct unwinder unwinder;
    const struct target *target;
    struct native_options options;
    struct library *libraries;      /* One for each of the target's modules. */
    struct addrmap layouts[2];      /* By pc, as is the next; [interrupted] */
    struct addrmap described[2][2]; /* [with lines][interrupted] */
    struct cfi *cfi;
    struct debuginfod *debuginfod;
    struct demangler demangler;
    struct allowance sandboxes_left;  /* What all readers of DWARF may still use. */
    uint64_t bytes_left, effort_left; /* See library_reserve and library_spend. */
    VEC(uint8_t *) unpacked;          /* Sections, from malloc. */
    struct arena arena;
};

/* NULL if no module holds the address. */
struct library *library_at(const struct native *native, uint64_t address);
/* NULL if there is none of that origin. */
const struct elf_image *library_image(struct library *library, enum image_origin origin);
/* The first there is of the sidecar's image, the file and a download; but if that has no sections,
 * or there is none, the image in memory. May be NULL. */
const struct elf_image *library_best_image(struct library *library);
/* The header of the code section at the target's address; NULL if unknown. */
const struct elf_section *library_code_section(struct library *library, uint64_t address);
/* Adds a clause to what --explain says about the module. */
void library_note(struct library *library, const char *format, ...) PRINTF_LIKE(2);
/* Modules share two limits, on the memory of their tables and on the effort of searches that no
 * real file makes long. None may use more than it leaves to the others. False, with a note about
 * `what`, past that. Effort is in steps of some 10 ns. */
bool library_reserve(struct library *library, const char *what, uint64_t bytes);
bool library_spend(struct library *library, const char *what, uint64_t effort);
/* Ends the life of the images that only this folder has opened. */
void library_close_files(struct library *library);
