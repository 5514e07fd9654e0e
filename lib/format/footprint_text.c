#include "format/footprint_text.h"

#include <stdio.h>

#define BREAK_NAME "break"

/* The unit of ranges, which divides every size of page. */
enum { UNIT = 4096, MAX_LINE = 96, MAX_RANGES = 1 << 25 };

static void put_line(byte_buffer *out, const char *name, uint64_t value)
{
    char line[MAX_LINE];
    byte_buffer_append(out, line,
                       (size_t)snprintf(line, sizeof line, "%s %" PRIu64 "\n", name, value));
}

void footprint_encode(const struct footprint *footprint, byte_buffer *out)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (footprint->figures.known[figure])
            put_line(out, figure_name(figure), footprint->figures.values[figure]);
    if (footprint->break_start)
        put_line(out, BREAK_NAME, footprint->break_start);
    uint64_t end = 0;
    VEC_EACH (range, &footprint->resident) {
        char gap[MAX_LINE / 2];
        snprintf(gap, sizeof gap, "+%" PRIu64, (range->start - end) / UNIT);
        put_line(out, gap, (range->end - range->start) / UNIT);
        end = range->end;
    }
}

static void take_range(range_set *resident, uint64_t gap, uint64_t size)
{
    const uint64_t end = resident->count ? VEC_LAST(resident)->end : 0;
    const uint64_t room = (UINT64_MAX - end) / UNIT;
    if (gap <= room && size <= room - gap && resident->count < MAX_RANGES)
        ranges_add(resident, end + gap * UNIT, end + (gap + size) * UNIT);
}

static void take_line(char *line, struct footprint *out)
{
    const char *name = strsep(&line, " ");
    if (!line)
        return;
    const uint64_t value = strtoull(line, NULL, 10);
    if (*name == '+') {
        take_range(&out->resident, strtoull(name, NULL, 10), value);
        return;
    }
    if (strcmp(name, BREAK_NAME) == 0)
        out->break_start = value;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (strcmp(name, figure_name(figure)) == 0)
            figures_set(&out->figures, figure, value);
}

void footprint_decode(struct span text, struct footprint *out)
{
    *out = (struct footprint){0};
    for (size_t at = 0; at < text.size;) {
        const uint8_t *end = memchr(text.data + at, '\n', text.size - at);
        if (!end)
            return;
        const size_t length = (size_t)(end - text.data) - at;
        char line[MAX_LINE] = "";
        memcpy(line, text.data + at, MIN(length, sizeof line - 1));
        take_line(line, out);
        at += length + 1;
    }
}
