#include "stacks/trail.h"

enum {
    RECENT_LINES = 8,
    /* Far more steps than the objects of one line can have to themselves. */
    COMMON_USES = 512,
    MAX_LINES = 1 << 28,
};

/* A million threads may wait for one semaphore, whose state never stops changing. Whatever it leads
 * to is the same for all of them, so only the first few need to look again. A line keeps its place
 * in the table while it is used more often than all its rivals together. */
static bool is_common(struct trail *trail, uint32_t line)
{
    struct common_line *common = &trail->common[line % ARRAY_SIZE(trail->common)];
    if (common->line == line)
        common->uses++;
    else if (common->uses)
        common->uses--;
    else
        common->line = line;
    return common->line == line && common->uses > COMMON_USES;
}

static void note_line(struct trail *trail, uint32_t line)
{
    trail->last_line = line;
    for (size_t i = 1; i <= MIN(trail->step.line_count, RECENT_LINES); i++)
        if (trail->lines.items[trail->lines.count - i] == line)
            return;
    if ((trail->spares_common_lines && is_common(trail, line)) || trail->lines.count == MAX_LINES)
        return;
    VEC_PUSH(&trail->lines, line);
    trail->step.line_count++;
}

static size_t read_and_note(void *source, uint64_t address, void *out, size_t size)
{
    struct trail *trail = source;
    if (trail->gave_up)
        return 0;
    if (trail->step.address)
        for (uint64_t at = 0; at < address % LINE_SIZE + size; at += LINE_SIZE)
            if (line_of(address + at) != trail->last_line)
                note_line(trail, line_of(address + at));
    return trail->source.read(trail->source.source, address, out, size);
}

struct memory trail_memory(struct trail *trail, struct memory source)
{
    trail->source = source;
    return (struct memory){read_and_note, trail, source.word_size};
}

size_t trail_steps_taken(const struct trail *trail)
{
    size_t count = 0;
    for (size_t kind = 0; kind < LEAD_KINDS; kind++)
        count += trail->leads[kind].count - trail->settled[kind];
    return count;
}

/* Merges from the back, so that only the new leads need a copy. */
static void settle_kind(struct trail *trail, size_t kind)
{
    struct lead *leads = trail->leads[kind].items;
    const size_t settled = trail->settled[kind];
    size_t old = 0, added = trail->leads[kind].count - settled;
    if (!leads)
        return;
    sort_by_key(leads + settled, added, sizeof *leads, offsetof(struct lead, address));
    AUTO_FREE struct lead *news =
        settled ? xmemdup(leads + settled, added * sizeof *leads, added * sizeof *leads) : NULL;
    for (size_t i = 0; i < settled; i++)
        if (!leads[i].retaken)
            leads[old++] = leads[i];
    size_t end = trail->settled[kind] = trail->leads[kind].count = old + added;
    while (news && added)
        leads[--end] =
            old && leads[old - 1].address > news[added - 1].address ? leads[--old] : news[--added];
}

void trail_settle(struct trail *trail)
{
    if (trail->is_settled)
        return;
    for (size_t kind = 0; kind < LEAD_KINDS; kind++)
        settle_kind(trail, kind);
    line_set_reset(&trail->changed);
    trail->is_settled = true;
}

static void forget_steps(struct trail *trail)
{
    for (size_t kind = 0; kind < LEAD_KINDS; kind++)
        trail->settled[kind] = trail->leads[kind].count = 0;
    trail->lines.count = 0;
    addrmap_free(&trail->tables);
}

void trail_free(struct trail *trail)
{
    for (size_t kind = 0; kind < LEAD_KINDS; kind++)
        VEC_FREE(&trail->leads[kind]);
    VEC_FREE(&trail->lines);
    addrmap_free(&trail->tables);
    line_set_free(&trail->changed);
    *trail = (struct trail){0};
}

void trail_start(struct trail *trail, const struct gc *gc)
{
    if (!trail)
        return;
    /* These are read once, outside any step, and say what every reference means. */
    const uint64_t phase[] = {gc->motion, gc->in_pause, gc->zgc.good_mask, gc->zgc.stale_mask};
    trail->followed = trail->is_settled && trail->lines.count < MAX_LINES &&
                      memcmp(phase, trail->phase, sizeof phase) == 0;
    if (!trail->followed)
        forget_steps(trail);
    memcpy(trail->phase, phase, sizeof phase);
    memset(trail->common, 0, sizeof trail->common);
    trail->is_settled = false;
    /* One line of ZGC's tables leads to another place for each object that has moved. */
    trail->spares_common_lines = !gc->collector->colours_pointers;
}

void trail_step(struct trail *trail, enum lead_kind kind, uint64_t address)
{
    if (!trail)
        return;
    if (trail->step.address && (trail->step.line_count || trail->step.unfinished))
        VEC_PUSH(&trail->leads[trail->step_kind], trail->step);
    trail->gave_up |= trail->max_steps && trail_steps_taken(trail) > trail->max_steps;
    trail->step = (struct lead){.address = address, .first_line = (uint32_t)trail->lines.count};
    trail->step_kind = kind;
    trail->last_line = LINE_NUMBERS;
}

void trail_step_again(struct trail *trail)
{
    if (trail)
        trail->step.unfinished = true;
}

static bool has_changed(const struct trail *trail, const struct lead *lead)
{
    for (uint32_t i = 0; i < lead->line_count; i++)
        if (line_set_has(&trail->changed, trail->lines.items[lead->first_line + i]))
            return true;
    return lead->unfinished;
}

/* The steps that share a lead are all taken again together. */
void trail_changed_leads(struct trail *trail, enum lead_kind kind, address_list *out)
{
    for (size_t first = 0, end; trail && first < trail->settled[kind]; first = end) {
        struct lead *leads = trail->leads[kind].items;
        bool changed = false;
        for (end = first; end < trail->settled[kind] && leads[end].address == leads[first].address;
             end++)
            changed |= !leads[end].retaken && has_changed(trail, &leads[end]);
        if (changed)
            VEC_PUSH(out, leads[first].address);
        for (size_t i = first; changed && i < end; i++)
            leads[i].retaken = true;
    }
}

bool trail_has_lead(const struct trail *trail, enum lead_kind kind, uint64_t address)
{
    if (!trail)
        return false;
    const struct lead *leads = trail->leads[kind].items;
    const size_t below = sorted_count_up_to(leads, trail->settled[kind], sizeof *leads,
                                            offsetof(struct lead, address), address);
    return below && leads[below - 1].address == address;
}

bool trail_meet_table(struct trail *trail, uint64_t first_slot, uint64_t length)
{
    if (!trail)
        return false;
    uint64_t *known = addrmap_find(&trail->tables, first_slot);
    if (known && *known == length)
        return true;
    *(uint64_t *)addrmap_add(&trail->tables, first_slot, sizeof length) = length;
    return false;
}
