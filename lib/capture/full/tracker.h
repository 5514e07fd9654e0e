/* Has the kernel note which pages of the Java heap a JVM writes to.
 *
 * A page is write-protected just before it is copied. The first write lifts that without involving
 * us, so a page that is still protected is as we copied it. Closing undoes everything, and so does
 * our death.
 *
 * No other memory is tracked. A mapping that is registered with a userfaultfd does not merge with
 * its neighbours, and mremap fails with EFAULT on a range that spans two mappings. So we may
 * register only addresses that nobody will ever pass to mremap. HotSpot reserves the heap's for
 * good, and commits and uncommits them with mmap alone. */
#pragma once

#include "capture/full/inventory.h"
#include "process/target.h"

struct tracker {
    int fd; /* A userfaultfd of the process; -1 if writes are not tracked. */
    const struct page_finder *finder;
    range_set unchanged;  /* The pages that the last look found still protected. */
    range_set registered; /* What it found to belong to our descriptor. */
    range_set unreliable; /* Protection here proves nothing: the last round left no copy. */
};

/* `target` is the finder's process. Holds it briefly, and adds that time to its capture note.
 * False with the reason, as a clause, if tracking would be unsafe or gain nothing. */
bool tracker_start(struct tracker *tracker, struct target *target, uint32_t max_pause_ms,
                   struct error *why_not);
/* Leaves the process as it was. Harmless if the tracker has not started. */
void tracker_stop(struct tracker *tracker);

/* Looks which pages are still as they were copied: none, unless the tracker has started. */
void tracker_find_unchanged(struct tracker *tracker, const mapping_list *mappings);
/* Appends what must be read of the runs, by that look. */
void tracker_select(const struct tracker *tracker, const run_list *runs, run_list *out);
/* For the selected runs, which the caller must then copy. */
void tracker_protect(struct tracker *tracker, const run_list *runs);
