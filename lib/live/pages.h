/* The memory of a running process, through a cache of pages.
 *
 * A page that is not resident is never faulted in: it reads as zeros, or comes from its file.
 *
 * Each word reads as it was when it was first copied. Of very many pages, the cache keeps only the
 * words that have been read (see page_copy.h).
 *
 * The cache can also hold one instant. Between `pages_expire` and `pages_seal` the process must be
 * stopped. From then on, what can be counted on is the words that were ever read, the stacks, and
 * the pages of read-only files, which do not change. */
#pragma once

#include "base/line_set.h"
#include "base/ranges.h"
#include "proc/residency.h"
#include "ptrace/freeze.h"

#define MAX_CACHE_SIZE (2 * GIB)

struct pages;

/* The arguments must outlive it. The mappings may be replaced at any time. */
struct pages *pages_create(const struct proc *proc, const struct pagemap *pagemap,
                           const mapping_list *mappings);
void pages_free(struct pages *pages);

/* Reads through the cache, and is valid as long. For one thread at a time. */
struct memory pages_memory(struct pages *pages);

/* Whether the address seems to be in a thread's stack, whose pages the cache keeps whole. */
bool mappings_have_stack_at(const mapping_list *mappings, uint64_t address);

/* Makes these ranges unreadable, but for pages that were read already. */
void pages_forbid(struct pages *pages, const range_set *ranges);

/* How many bytes of our memory hold pages. */
uint64_t pages_size(const struct pages *pages);
/* How many bytes of the process those pages stand for. */
uint64_t pages_extent(const struct pages *pages);
/* Lets the cache grow by so many bytes at most. */
void pages_allow(struct pages *pages, uint64_t room);
/* Allocates and touches so many of them now. */
void pages_reserve(struct pages *pages, uint64_t size);

/* From now on, each line in which a new copy changes a word that was read is added to the set,
 * which must be ready. NULL ends that. */
void pages_watch(struct pages *pages, struct line_set *changes);

/* What was copied so far is out of date, but for read-only files that are still mapped. New copies
 * count only while the freeze holds, if there is one. */
void pages_expire(struct pages *pages, const struct freeze *freeze);
/* Copies many pages in few system calls: those of live stacks, then those read before expiry.
 * If the stacks alone would overfill the cache, the long ones are shortened. */
void pages_copy(struct pages *pages, range_set *stacks);
void pages_seal(struct pages *pages);
/* Forgets all that was copied, if that is much, and says whether it was. */
bool pages_release(struct pages *pages);

/* Why reads have failed since the expiry, although the process has that memory. */
struct page_losses {
    range_set uncopied; /* Pages that came too late, or found no room. Not normalized. */
    bool out_of_room;   /* The cache reached its limit. */
};

/* The result lives in the cache, and changes with later reads. */
const struct page_losses *pages_losses(const struct pages *pages);
