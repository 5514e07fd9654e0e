/* What a survey read for each virtual thread, so that the next one can skip those that rest.
 *
 * The search for virtual threads is made of many small steps. Each starts from one address, its
 * lead, and what it finds depends only on the memory that it reads. The trail keeps the lines that
 * each step read. A survey that follows the trail takes only the steps that have a new lead, or of
 * whose lines one has changed. The others would read the same bytes as before. */
#pragma once

#include "base/addrmap.h"
#include "base/line_set.h"
#include "base/memory.h"
#include "base/vec.h"
#include "hotspot/objects/collector.h"

enum lead_kind {
    LEAD_SLOTS,        /* The first of SLOTS_PER_LEAD in the table of a set of threads. */
    LEAD_NODE,         /* An entry of such a set. */
    LEAD_POLLER_SLOTS, /* The same two, where it maps descriptors to threads. */
    LEAD_POLLER_NODE,
    LEAD_THREAD, /* A java.lang.VirtualThread. */
    LEAD_KINDS,
};

enum { SLOTS_PER_LEAD = 32 };

struct lead {
    uint64_t address;
    uint32_t first_line; /* In the trail's `lines`. */
    uint32_t line_count : 30;
    bool unfinished : 1;
    bool retaken : 1;
};

/* Zeroed means empty. */
struct trail {
    /* The owner adds every line that changes between one survey and the next. */
    struct line_set changed;
    bool followed; /* The last survey skipped steps. */
    /* If the owner sets this, every read fails once a survey has taken more steps. The trail can
     * then only be freed. */
    size_t max_steps;
    bool gave_up;

    /* Private. */
    VEC(struct lead) leads[LEAD_KINDS];
    size_t settled[LEAD_KINDS]; /* So many are from earlier surveys, in the order of addresses. */
    VEC(uint32_t) lines;
    struct addrmap tables;
    uint64_t phase[4];
    struct memory source;
    struct lead step; /* The one under way, if it has an address. */
    enum lead_kind step_kind;
    uint32_t last_line;
    bool is_settled, spares_common_lines;
    struct common_line {
        uint32_t line, uses;
    } common[1024];
};

/* For the owner. */

/* The memory that a survey must read through. Valid until the next call. */
struct memory trail_memory(struct trail *trail, struct memory source);
/* How many steps the last survey took. */
size_t trail_steps_taken(const struct trail *trail);
/* After a survey, gets ready for changes. Without this, the next survey takes every step. */
void trail_settle(struct trail *trail);
/* Leaves it empty. */
void trail_free(struct trail *trail);

/* For the survey. With a NULL trail these do nothing, and every step is new. */

/* Sets `followed`. The steps of another phase of the collector are forgotten. */
void trail_start(struct trail *trail, const struct gc *gc);
/* Reads belong to this step, up to the next call. Those after an address of 0 belong to none. */
void trail_step(struct trail *trail, enum lead_kind kind, uint64_t address);
/* The next survey must take the present step again, whatever changes. */
void trail_step_again(struct trail *trail);
/* Appends the leads of the steps that must be taken again. */
void trail_changed_leads(struct trail *trail, enum lead_kind kind, address_list *out);
/* Whether an earlier survey took this step. If it must be taken again, it is among those above. */
bool trail_has_lead(const struct trail *trail, enum lead_kind kind, uint64_t address);
/* Likewise for all the slots of a table, which counts as taken from now on. */
bool trail_meet_table(struct trail *trail, uint64_t first_slot, uint64_t length);
