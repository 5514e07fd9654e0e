/* Gives each address of a process to one kind of memory. The first claim holds, so the kinds whose
 * ranges are exact claim first. Claims go by range and not by mapping, since the kernel merges
 * neighbours with equal permissions. */
#pragma once

#include "hotspot/jvm.h"
#include "hotspot/objects/classes.h"
#include "info/mapped_core.h"
#include "report/info_report.h"

enum { MAX_WALKERS = 2 };

struct ledger {
    const struct target *target;
    /* For reads in bulk. Of a running process it has only the resident pages. */
    const struct memory *bulk;
    const struct mapped_core *core; /* The same bytes in place. NULL for a running process. */
    const struct footprint *footprint;
    struct memory_account *account;
    range_set unclaimed;   /* At first, all mappings. */
    range_set writable;    /* The anonymous mappings that may be written. */
    uint64_t zeros_in_use; /* Of malloc's chunks, if residency is not recorded. */
    struct malloc_survey *malloc;
};

/* Takes what is still unclaimed of the ranges, which need no order, and frees them. */
void ledger_claim(struct ledger *ledger, enum memory_kind kind, range_set *ranges);
/* The unclaimed, writable, anonymous memory from `address` on. Empty if it is not such. */
struct range ledger_room_at(const struct ledger *ledger, uint64_t address);
/* How many bytes of the range are resident. */
uint64_t ledger_resident(const struct ledger *ledger, struct range range);

/* The steps, in their order. */

/* The Java heap, the code cache and the stacks of Java threads. */
void claim_jvm_ranges(struct ledger *ledger, struct jvm *jvm);
/* Sorted addresses that are known to lie in the metaspace. The caller frees them. */
address_list find_metadata(struct jvm *jvm, const java_class_list *classes);
/* The heaps of malloc's secondary arenas, as MEMORY_MALLOC. It sets `ledger->malloc`. */
void claim_malloc_heaps(struct ledger *ledger);
/* All else that glibc's malloc holds. It counts as walker 0. */
void claim_malloc(struct ledger *ledger, const address_list *metadata);
/* The metaspace and the collector's tables, of which the JVM exports no ranges. */
void claim_jvm_tables(struct ledger *ledger, struct jvm *jvm, const address_list *metadata);

/* Takes secondary arenas and walks their chunks, until none is left. It claims nothing, so for
 * a core, other threads can do this from `ledger_open` on, each as another walker. */
void walk_malloc_arenas(const struct ledger *ledger, unsigned walker);
/* The size of the block that malloc returned at that address; `limit` if it is larger, or no block
 * seems to begin there. */
size_t malloc_block_size(const struct ledger *ledger, uint64_t block, size_t limit);
/* Once all walkers are done, fills the account's census, and frees `ledger->malloc`. */
void sum_up_malloc(struct ledger *ledger);

/* Whether one of the sorted addresses lies in the range. */
static inline bool addresses_meet(const address_list *addresses, struct range range)
{
    if (!addresses->items)
        return false;
    const size_t below =
        sorted_count_up_to(addresses->items, addresses->count, sizeof(uint64_t), 0, range.end - 1);
    return below && addresses->items[below - 1] >= range.start;
}

/* Runs the steps that need no classes. The caller has set the members up to `account`. `jvm` is
 * NULL for a process without one. */
void ledger_open(struct ledger *ledger, struct jvm *jvm);
/* Runs the other steps. */
void ledger_claim_rest(struct ledger *ledger, struct jvm *jvm, const java_class_list *classes);
/* Completes the account, after `walk_malloc_arenas`. With a JVM, the report must have its direct
 * buffers. */
void ledger_close(struct ledger *ledger, const struct info_report *report);
