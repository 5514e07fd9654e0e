/* The JVM's rings of recent events (utilities/events.hpp), which hs_err prints.
 *
 * An EventLog has a vtable and _next; then a Mutex, whose size differs; _name and, from JDK 13 on,
 * _handle; the ints _length, _index and _count; and _records. A record has a double, a Thread and
 * a FormatBuffer, which begins with a pointer to its own text. That pointer gives the layout. */
#include "crash/reader.h"

#include <ctype.h>

enum { MAX_LOGS = 64, MAX_EVENTS = 1000, MAX_LOG_SIZE = 512, MAX_RECORD_SIZE = 8192 };

struct ring {
    uint64_t name, records;
    uint64_t offset; /* Of _records, and so the same in every log. */
    int32_t length, index, count;
};

static uint64_t text_of(const struct crash_reader *reader, uint64_t record)
{
    return record + sizeof(double) + 2 * reader->word;
}

static bool is_record(const struct crash_reader *reader, uint64_t record)
{
    const uint64_t text = text_of(reader, record);
    return memory_word_or_zero(reader->memory, text - reader->word) == text;
}

static bool read_ring(const struct crash_reader *reader, uint64_t log, struct ring *out)
{
    const struct memory *memory = reader->memory;
    const uint64_t word = reader->word;
    if (!crash_in_libjvm(reader, memory_word_or_zero(memory, log)))
        return false;
    for (uint64_t offset = 6 * word; offset < MAX_LOG_SIZE; offset += word) {
        int32_t numbers[3];
        const uint64_t records = memory_word_or_zero(memory, log + offset);
        const uint64_t ints = log + offset - align_up(sizeof numbers, word);
        if (!is_record(reader, records) || !memory_read(memory, ints, numbers, sizeof numbers))
            continue;
        /* A handle is in lower case. Where there is none, the Mutex may end in any bytes. */
        uint64_t name = memory_word_or_zero(memory, ints - word);
        if (!isupper((int)memory_uint_or_zero(memory, name, 1)))
            name = memory_word_or_zero(memory, ints - 2 * word);
        *out = (struct ring){name, records, offset, numbers[0], numbers[1], numbers[2]};
        return crash_in_libjvm(reader, name) && out->length > 0 && out->index >= 0 &&
               out->index < out->length && out->count >= 0 && out->count <= out->length;
    }
    return false;
}

static uint64_t next_log(const struct crash_reader *reader, uint64_t log)
{
    return memory_word_or_zero(reader->memory, log + reader->word);
}

/* CollectedHeap points at its logs, and may lie just before one, so that it seems to be a log. */
static size_t count_logs(const struct crash_reader *reader, uint64_t log, const void *unused)
{
    struct ring ring;
    size_t count = 0;
    uint64_t previous = 0;
    (void)unused;
    for (; count < MAX_LOGS && read_ring(reader, log, &ring); log = next_log(reader, log)) {
        if (count && ring.offset != previous)
            return 0;
        previous = ring.offset;
        count++;
    }
    return count;
}

static struct crash_event_log read_log(const struct crash_reader *reader, const struct ring *ring)
{
    uint64_t stride = reader->word;
    while (stride < MAX_RECORD_SIZE && !is_record(reader, ring->records + stride))
        stride += reader->word;
    const uint64_t count = (uint64_t)MIN(ring->count, MAX_EVENTS), length = (uint64_t)ring->length;
    struct crash_event_log log = {crash_text(reader, ring->name),
                                  arena_alloc(reader->arena, count * sizeof *log.events), 0};
    for (uint64_t back = count; back; back--) {
        const uint64_t record =
            ring->records + ((uint64_t)ring->index + length - back) % length * stride;
        struct crash_event *event = &log.events[log.count];
        if (is_record(reader, record) &&
            memory_read(reader->memory, record, &event->uptime, sizeof event->uptime) &&
            event->uptime >= 0 && event->uptime < UINT32_MAX &&
            (event->text = crash_text(reader, text_of(reader, record))) && *event->text)
            log.count++;
    }
    return log;
}

void crash_read_events(const struct target *target, const struct vm_tables *tables,
                       struct report *report)
{
    struct report_crash *crash = &report->crash;
    if (!crash->thread || !tables)
        return;
    crash->events_sought = true;
    /* The stacks analysis has said what is wrong with this JVM. */
    struct diagnostics repeated = {0};
    struct jvm *jvm = jvm_open(target, tables, &repeated);
    const struct crash_reader reader = crash_reader_open(target, jvm, report);
    crash->logs = arena_alloc(&report->arena, MAX_LOGS * sizeof *crash->logs);
    uint64_t log = jvm ? crash_find_variable(&reader, EVENT_LOGS, count_logs) : 0;
    for (size_t i = 0; log && i < MAX_LOGS; i++, log = next_log(&reader, log)) {
        struct ring ring;
        if (read_ring(&reader, log, &ring))
            crash->logs[crash->log_count++] = read_log(&reader, &ring);
    }
    jvm_close(jvm, NULL);
    diagnostics_free(&repeated);
}
