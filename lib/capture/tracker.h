/* Has the kernel note which pages of private anonymous memory a process writes to.
 *
 * A page is write-protected just before it is copied. The first write lifts that without involving
 * us, so a page that is still protected is as we copied it. Closing undoes everything, and so does
 * our death.
 *
 * Some kernels let a page keep its protection when mremap moves it to a mapping that we do not
 * watch. If we then registered that mapping, the page would pass for the one copied at its new
 * address. So a mapping is registered only when all of it is about to be copied. */
#pragma once

#include "capture/survey.h"

struct tracker {
    int fd; /* A userfaultfd of the process; -1 if writes are not tracked. */
    const struct surveyor *surveyor;
    range_set watched;    /* Each mapping that the last `tracker_select` found fit. */
    range_set unchanged;  /* The pages that it found still protected. */
    range_set registered; /* With our descriptor. */
    range_set unreliable; /* Protection here proves nothing: the last round left no copy. */
};

/* Holds the process briefly, and adds that time to `*pause_ns`. False with the reason, as a clause,
 * if it cannot be done safely. */
bool tracker_start(struct tracker *tracker, const mapping_list *mappings, uint32_t max_pause_ms,
                   uint64_t *pause_ns, struct error *why_not);
void tracker_stop(struct tracker *tracker);

/* Appends what must be read of the runs: all of them, unless the tracker has started. */
void tracker_select(struct tracker *tracker, const mapping_list *mappings, const run_list *runs,
                    run_list *out);
/* For the selected runs, which the caller must then copy. */
void tracker_protect(struct tracker *tracker, const run_list *runs);
