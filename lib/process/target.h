/* A process to analyse, whatever it came from: its memory, threads, mappings and modules. */
#pragma once

#include "arch/arch.h"
#include "base/activity.h"
#include "base/diagnostics.h"
#include "base/error.h"
#include "base/identity.h"
#include "base/mapping.h"
#include "elf/elf_file.h"
#include "format/core_note.h"

struct target;

/* An ELF file that is loaded in the target, and the copies of it that are proven to match. */
struct module {
    const char *path;    /* In the target's own root; "[vdso]" for the vDSO. */
    uint64_t start, end; /* From its PT_LOAD headers. */
    uint64_t bias;       /* Added to an address in the file. */
    struct span build_id;
    bool is_executable;
    struct module_state *state; /* Private to this folder. */
};

enum image_origin {
    IMAGE_SIDECAR, /* Headers, unwind data and symbols only. */
    IMAGE_FILE,    /* The whole file, from this machine. */
    IMAGE_MEMORY,  /* Rebuilt from the target's memory: unwind data and dynamic symbols. */
};

/* Found on first use and kept until the target closes. NULL if there is none of that origin.
 *
 * Those from a sidecar or from memory are laid out like a separate debug file: find their contents
 * by section, since their PT_LOADs have the right addresses but no bytes. A sidecar's .symtab has
 * only code symbols, sorted by address whatever their binding. */
const struct elf_image *module_image(const struct target *target, struct module *module,
                                     enum image_origin origin);

/* Names a separate debug file that matches, so that a sidecar can take its function names. */
void module_set_debug_file(const struct target *target, struct module *module, const char *path);

/* Where a file was sought, and why each candidate was refused. NULL if there is nothing to say. */
const char *module_search_log(const struct module *module);

/* Where binaries may be found on this machine. Each member may be NULL. */
struct target_options {
    const char *executable, *sysroot;
};

struct target {
    struct arena arena; /* Holds the strings and bytes below. */
    const struct arch *arch;
    /* What was dumped; where that has nothing, the read-only parts of verified module files. */
    struct memory memory;
    struct voucher *voucher; /* NULL unless a small core is being made: see process/vouch.h. */
    uint64_t named_mapping;  /* A small core has the path of the file that is mapped here. */
    bool is_for_pack;        /* Text that the program has worded is then not read. */
    struct process_identity process;
    uint64_t page_size;
    struct span auxv;
    struct span siginfo; /* NT_SIGINFO of the first thread, if a signal ended the process. */
    thread_list threads;
    struct process_activity activity;
    mapping_list mappings;
    VEC(struct module) modules;  /* Sorted by address; the vDSO is one. */
    struct span jvm_tables;      /* From the sidecar, as `vm_tables_save` wrote them; or empty. */
    struct span footprint;       /* Of a full capture, as `footprint_encode` wrote it; or empty. */
    struct capture_note capture; /* Zeroed unless the core is one of ours. */
    struct diagnostics diagnostics; /* About the input. */

    struct module_store *module_store; /* Set by `modules_discover`. */
    void *source;                      /* Private to the opener, and released by `close_source`. */
    void (*close_source)(void *source);
};

/* Frees the target, which came from xcalloc, and all that its members hold. NULL is allowed. */
void target_close(struct target *target);

/* The same process, read through another memory. The view borrows all else from `target`, so it
 * must not be closed or outlive it, and nothing may be added to its lists or arena: keep it const.
 */
static inline struct target target_view(const struct target *target, struct memory memory)
{
    struct target view = *target;
    view.memory = memory;
    return view;
}

/* The value of an AT_* entry of the auxiliary vector; 0 if there is none. */
uint64_t target_auxv(const struct target *target, uint64_t type);

/* Copies the process's identity, with its strings in `arena`, and appends what is to be said about
 * the input. Call it after an analysis, since modules' files are found as they are needed. */
void target_describe(const struct target *target, struct arena *arena,
                     struct process_identity *process, struct diagnostics *diagnostics);

/* NULL if no module's segments span the address. */
struct module *target_module_at(const struct target *target, uint64_t address);

/* The address of a symbol that the module exports, from its files or else from memory. */
bool target_find_symbol(const struct target *target, struct module *module, const char *name,
                        uint64_t *address);
