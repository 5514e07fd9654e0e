#include "base/memory.h"

bool memory_read(const struct memory *memory, uint64_t address, void *out, size_t size)
{
    return size <= UINT64_MAX - address && memory->read(memory->source, address, out, size) == size;
}

bool memory_uint(const struct memory *memory, uint64_t address, size_t width, uint64_t *out)
{
    uint64_t value = 0;
    const bool found =
        width > 0 && width <= sizeof value && memory_read(memory, address, &value, width);
    *out = found ? value : 0;
    return found;
}

bool memory_word(const struct memory *memory, uint64_t address, uint64_t *out)
{
    return memory_uint(memory, address, memory->word_size, out);
}

uint64_t memory_uint_or_zero(const struct memory *memory, uint64_t address, size_t width)
{
    uint64_t value;
    memory_uint(memory, address, width, &value);
    return value;
}

uint64_t memory_word_or_zero(const struct memory *memory, uint64_t address)
{
    return memory_uint_or_zero(memory, address, memory->word_size);
}

bool memory_string(const struct memory *memory, uint64_t address, char *out, size_t capacity)
{
    /* Byte by byte, so that a recording keeps nothing beyond the terminator. */
    for (size_t i = 0; i < capacity; i++) {
        if (!memory_read(memory, address + i, &out[i], 1))
            return false;
        if (out[i] == '\0')
            return true;
    }
    return false;
}
