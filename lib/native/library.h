/* What this folder knows about one module. Each part is loaded on first use. */
#pragma once

#include "base/addrmap.h"
#include "native/demangle.h"
#include "native/native.h"
#include "native/symbol_table.h"

#include <elfutils/libdwfl.h>

/* In the order in which they are asked for a rule. */
enum cfi_origin { CFI_EH_FRAME, CFI_DEBUG_FRAME, CFI_DEBUG_FILE, CFI_ORIGIN_COUNT };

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

    struct cfi_source *cfi[CFI_ORIGIN_COUNT];
    size_t cfi_tried;

    struct symbol_table tables[SYMBOL_SOURCE_COUNT];
    const struct elf_image *table_files[SYMBOL_SOURCE_COUNT]; /* NULL where there is no table. */
    size_t sources_tried;

    bool sought_own_lines, sought_other_lines;
    struct line_index *own_lines, *other_lines;
    const char *path_in_report;
};

/* What libdw has been asked to do, in all files: a core can bring any number of them. */
struct dwarf_spending {
    uint64_t units, abbreviation_bytes, line_bytes;
    clock_t time;
};

struct native {
    struct unwinder unwinder;
    const struct target *target;
    struct native_options options;
    struct library *libraries;      /* One for each of the target's modules. */
    struct addrmap rules;           /* By pc, as are the next two. */
    struct addrmap layouts[2];      /* [interrupted] */
    struct addrmap described[2][2]; /* [with lines][interrupted] */
    struct cfi_call *cfi_call;      /* The step under way. */
    struct debuginfod *debuginfod;
    struct demangler demangler;
    struct dwarf_spending dwarf_spent;
    VEC(uint8_t *) unpacked; /* Sections, from malloc. */
    uint64_t unpacked_size;  /* With those that turned out to be damaged. */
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
void library_close_files(struct library *library);
