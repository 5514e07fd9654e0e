#include "core/scraps.h"

#include "format/core_note.h"

enum {
    PAGE = 4096,
    PAGE_SLOTS = 1024,
    WORD_BITS = 64,
    /* Each scrap of a group begins within this many bytes of the file. */
    GROUP_REACH = 512,
    GROUP_WINDOW = GROUP_REACH + MAX_SCRAP_HEADER,
    NOTE_WINDOW = 256 * 1024,
};

struct scrap_group {
    uint64_t start;     /* The address of its first scrap. */
    uint64_t base;      /* What the distance of that scrap counts from. */
    struct range place; /* In the file. */
};

struct scrap_page {
    uint64_t address;
    uint64_t known[PAGE / WORD_BITS]; /* A bit for each byte. */
    uint8_t bytes[PAGE];
};

struct scraps {
    struct input *input;
    VEC(struct scrap_group) groups; /* In the order of addresses. */
    uint64_t end;                   /* Of the last scrap. */
    struct scrap_page *pages[PAGE_SLOTS];
};

struct scraps *scraps_create(struct input *input)
{
    struct scraps *scraps = xcalloc(1, sizeof *scraps);
    scraps->input = input;
    return scraps;
}

void scraps_free(struct scraps *scraps)
{
    if (!scraps)
        return;
    for (size_t i = 0; i < PAGE_SLOTS; i++)
        free(scraps->pages[i]);
    VEC_FREE(&scraps->groups);
    free(scraps);
}

/* Adds the group that `bytes` begin with, unless even its first scrap is damaged. They lie at the
 * start of `place`, which is then what is left of the note. */
static bool add_group(struct scraps *scraps, struct span bytes, struct range *place,
                      struct range *scrap)
{
    struct scrap_group group = {.base = scrap->end, .place = {place->start, place->start}};
    bool sound = true;
    for (size_t at = 0; sound && at < GROUP_REACH && place->start < place->end;) {
        struct cursor cursor = cursor_at(bytes, at);
        sound = scraps_next(&cursor, scrap) && scrap->start >= scraps->end &&
                scrap->end - scrap->start <= place->end - group.place.start - cursor.position;
        if (!sound)
            break;
        group.start = at ? group.start : scrap->start;
        at = cursor.position + (scrap->end - scrap->start);
        place->start = group.place.end = group.place.start + at;
        scraps->end = scrap->end;
    }
    if (group.place.start < group.place.end)
        VEC_PUSH(&scraps->groups, group);
    return sound;
}

bool scraps_add_note(struct scraps *scraps, struct range place)
{
    struct input *input = scraps->input;
    const bool is_cut = place.end > input_size(input);
    place.end = MIN(place.end, input_size(input));
    AUTO_FREE uint8_t *buffer = xmalloc(NOTE_WINDOW);
    struct range window = {0}, scrap = {0};
    while (place.start < place.end) {
        if (MIN(place.start + GROUP_WINDOW, place.end) > window.end) {
            const size_t wanted = MIN(place.end - place.start, NOTE_WINDOW);
            window.start = place.start;
            window.end = place.start + input_read(input, place.start, buffer, wanted);
        }
        const struct span rest = {buffer + (place.start - window.start), window.end - place.start};
        if (!add_group(scraps, rest, &place, &scrap))
            return false;
    }
    return !is_cut;
}

/* The bits for as many of `size` bytes as belong to one word of `known`. */
static uint64_t bits_at(size_t offset, size_t size)
{
    return (size < WORD_BITS ? (UINT64_C(1) << size) - 1 : UINT64_MAX) << offset % WORD_BITS;
}

static void fill_from_group(struct scrap_page *page, const struct scrap_group *group,
                            struct input *input)
{
    uint8_t window[GROUP_WINDOW];
    const size_t size = group->place.end - group->place.start;
    const struct span bytes = {
        window, input_read(input, group->place.start, window, MIN(size, sizeof window))};
    struct range scrap = {.end = group->base};
    for (struct cursor cursor = cursor_at(bytes, 0);
         cursor_remaining(&cursor) && scraps_next(&cursor, &scrap);
         cursor = cursor_at(bytes, cursor.position + (scrap.end - scrap.start))) {
        const uint64_t start = MAX(scrap.start, page->address);
        if (start - page->address >= PAGE)
            return;
        if (scrap.end <= start)
            continue;
        const size_t first = start - page->address, from = cursor.position + (start - scrap.start);
        size_t count = MIN(scrap.end - start, PAGE - first);
        if (from <= bytes.size && count <= bytes.size - from)
            copy_field(page->bytes + first, window + from, count);
        else
            count = input_read(input, group->place.start + from, page->bytes + first, count);
        for (size_t at = first; at < first + count; at = align_up(at + 1, WORD_BITS))
            page->known[at / WORD_BITS] |= bits_at(at, first + count - at);
    }
}

static const struct scrap_page *page_at(struct scraps *scraps, uint64_t address)
{
    struct scrap_page **slot = &scraps->pages[(address >> 12 ^ address >> 22) % PAGE_SLOTS];
    if (*slot && (*slot)->address == address)
        return *slot;
    struct scrap_page *page = *slot = *slot ?: xmalloc(sizeof *page);
    page->address = address;
    memset(page->known, 0, sizeof page->known);
    const size_t below = VEC_COUNT_UP_TO(&scraps->groups, start, address);
    for (size_t i = below ? below - 1 : 0;
         i < scraps->groups.count && scraps->groups.items[i].start <= address + (PAGE - 1); i++)
        fill_from_group(page, &scraps->groups.items[i], scraps->input);
    return page;
}

size_t scraps_read(struct scraps *scraps, uint64_t address, void *out, size_t size)
{
    const struct scrap_page *page = page_at(scraps, align_down(address, PAGE));
    const size_t first = address % PAGE;
    size_t end = first + MIN(size, PAGE - first);
    for (size_t at = first; at < end; at = align_up(at + 1, WORD_BITS)) {
        const uint64_t unknown = bits_at(at, end - at) & ~page->known[at / WORD_BITS];
        if (unknown)
            end = align_down(at, WORD_BITS) + (size_t)__builtin_ctzll(unknown);
    }
    copy_field(out, page->bytes + first, end - first);
    return end - first;
}
