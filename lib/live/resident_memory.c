#include "live/resident_memory.h"

#include "live/live_process.h"

enum { PAGE = 4096, SLOTS = 251 };

struct resident_memory {
    const struct target *target;
    const range_set *resident;
    uint64_t addresses[SLOTS]; /* 0 for an empty slot. */
    uint8_t bytes[SLOTS][PAGE];
};

struct resident_memory *resident_memory_create(const struct target *target,
                                               const range_set *resident)
{
    struct resident_memory *memory = xcalloc(1, sizeof *memory);
    memory->target = target;
    memory->resident = resident;
    return memory;
}

static const uint8_t *page_at(struct resident_memory *memory, uint64_t address)
{
    const size_t slot = address / PAGE % SLOTS;
    if (address && memory->addresses[slot] == address)
        return memory->bytes[slot];
    if (!ranges_find(memory->resident, address))
        return NULL;
    const bool whole =
        proc_read(process_proc(memory->target), address, memory->bytes[slot], PAGE) == PAGE;
    memory->addresses[slot] = whole ? address : 0;
    return whole ? memory->bytes[slot] : NULL;
}

/* `fallback` may be NULL. */
static size_t read_with(struct resident_memory *memory, const struct memory *fallback,
                        uint64_t address, uint8_t *out, size_t size)
{
    size_t done = 0;
    for (size_t part; done < size; done += part) {
        const uint64_t at = address + done, offset = at % PAGE;
        const uint8_t *page = page_at(memory, at - offset);
        part = MIN(size - done, PAGE - offset);
        if (page)
            memmove(out + done, page + offset, part);
        else if (!fallback || !memory_read(fallback, at, out + done, part))
            break;
    }
    return done;
}

static size_t read_only(void *source, uint64_t address, void *out, size_t size)
{
    return read_with(source, NULL, address, out, size);
}

static size_t read_first(void *source, uint64_t address, void *out, size_t size)
{
    struct resident_memory *memory = source;
    return read_with(memory, &memory->target->memory, address, out, size);
}

struct memory resident_memory_only(struct resident_memory *memory)
{
    return (struct memory){read_only, memory, memory->target->memory.word_size};
}

struct memory resident_memory_first(struct resident_memory *memory)
{
    return (struct memory){read_first, memory, memory->target->memory.word_size};
}
