/* What this folder knows about one module. Each part is loaded on first use. */
#pragma once

#include "base/addrmap.h"
#include "native/native.h"
#include "native/symbol_table.h"
#include "target/elf_file.h"

#include <elfutils/libdwfl.h>

/* An ELF file that has been opened, or looked for in vain. */
struct opened_elf {
    bool sought;
    struct span bytes;
    struct elf_file parts; /* Empty for a file with no segments, as dwz writes. */
    /* The only handle on the bytes: libelf rewrites the header of a section that it unpacks. */
    Elf *elf;
    bool is_mapped; /* The bytes are ours to unmap. */
    const char *path;
};

struct cfi_session {
    bool tried;
    const struct opened_elf *file;
    Dwfl *dwfl;
    Dwfl_Module *module; /* NULL if it could not be opened. */
};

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
    struct opened_elf images[IMAGE_MEMORY + 1];
    struct opened_elf downloaded, debug_file, shared_debug_file, mini_debug;
    const char *debug_log; /* What went wrong with debug files; starts with "; ". */

    struct cfi_session own_cfi, debug_cfi;

    struct symbol_table tables[SYMBOL_SOURCE_COUNT];
    const struct opened_elf *table_files[SYMBOL_SOURCE_COUNT]; /* NULL where there is no table. */
    size_t sources_tried;

    bool sought_own_lines, sought_other_lines;
    struct line_index *own_lines, *other_lines;
    const char *path_in_report;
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
    struct arena arena;
};

/* NULL if no module holds the address. */
struct library *library_at(const struct native *native, uint64_t address);
/* NULL if there is none of that origin. */
const struct opened_elf *library_image(struct library *library, enum image_origin origin);
/* The first of the sidecar's image, the file, a download and the image in memory; or NULL. */
const struct opened_elf *library_best_image(struct library *library);
/* The header of the code section at the target's address; NULL if unknown. */
const struct elf_section *library_code_section(struct library *library, uint64_t address);
/* Adds a clause to what --explain says about the module. */
void library_note(struct library *library, const char *format, ...) PRINTF_LIKE(2);
void library_close_files(struct library *library);

/* Leaves `file->elf` NULL unless the bytes are ELF. They must be writable, and outlive it. */
void opened_elf_open(struct opened_elf *file, struct span bytes);
/* The same for a whole file. Closes `fd`. */
void opened_elf_map(struct opened_elf *file, int fd, const char *path);
void opened_elf_close(struct opened_elf *file);
bool opened_elf_has_build_id(const struct opened_elf *file, struct span id);
/* The first section with that name and with contents; `file` may be NULL. */
const struct elf_section *opened_elf_section(const struct opened_elf *file, const char *name);
/* Whether it has ".debug_" and that ending, compressed in either way or not. */
bool opened_elf_has_dwarf(const struct opened_elf *file, const char *ending);
