/* A process to analyse, whatever it came from: its memory, threads, mappings and modules. */
#pragma once

#include "arch/arch.h"
#include "base/diagnostics.h"
#include "base/error.h"
#include "base/identity.h"
#include "base/mapping.h"
#include "format/core_note.h"
#include "process/module.h"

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
    struct process_identity process;
    uint64_t page_size;
    struct span auxv;
    struct span siginfo; /* NT_SIGINFO of the first thread, if a signal ended the process. */
    thread_list threads;
    mapping_list mappings;
    VEC(struct module) modules;  /* Sorted by address; the vDSO is one. */
    struct span jvm_tables;      /* From the sidecar, as `vm_tables_save` wrote them; or empty. */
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
