#include "base/vec.h"

void *vec_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    if (items && wanted <= *capacity)
        return items;
    *capacity = MAX(wanted, MAX(*capacity * 2, 8));
    size_t size;
    if (__builtin_mul_overflow(*capacity, item_size, &size))
        xmalloc_failed(SIZE_MAX);
    return xrealloc(items, size);
}

void byte_buffer_append(byte_buffer *buffer, const void *bytes, size_t size)
{
    VEC_RESERVE(buffer, buffer->count + size);
    if (bytes)
        memcpy(buffer->items + buffer->count, bytes, size);
    else
        memset(buffer->items + buffer->count, 0, size);
    buffer->count += size;
}

static uint64_t key_at(const void *items, size_t index, size_t item_size, size_t key_offset)
{
    uint64_t key;
    memcpy(&key, (const uint8_t *)items + index * item_size + key_offset, sizeof key);
    return key;
}

static int compare_keys(const void *left, const void *right, void *key_offset)
{
    const size_t offset = *(const size_t *)key_offset;
    return compare_u64_items((const uint8_t *)left + offset, (const uint8_t *)right + offset);
}

/* Distributes the items by one digit of their keys at a time, from the lowest that differs. */
static void sort_many(uint8_t *items, size_t count, size_t item_size, size_t key_offset)
{
    enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };
    AUTO_FREE uint8_t *spare = xmalloc(count * item_size);
    uint8_t *from = items, *to = spare;
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        const uint64_t before = key_at(items, i - 1, item_size, key_offset),
                       key = key_at(items, i, item_size, key_offset);
        differing |= before ^ key;
        sorted &= before <= key;
    }
    while (differing && !sorted) {
        const int shift = __builtin_ctzll(differing);
        size_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(key_at(from, i, item_size, key_offset) >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            memcpy(to + places[(key_at(from, i, item_size, key_offset) >> shift) % DIGITS]++ *
                            item_size,
                   from + i * item_size, item_size);
        to = from;
        from = from == items ? spare : items;
        differing &= ~((uint64_t)(DIGITS - 1) << shift);
    }
    if (from != items)
        memcpy(items, from, count * item_size);
}

void sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset)
{
    enum { MANY = 4096 }; /* From here on, qsort takes several times as long. */
    if (count >= MANY)
        sort_many(items, count, item_size, key_offset);
    else if (count)
        qsort_r(items, count, item_size, compare_keys, &key_offset);
}

size_t sorted_count_up_to(const void *items, size_t count, size_t item_size, size_t key_offset,
                          uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = low + (count - low) / 2;
        if (key_at(items, middle, item_size, key_offset) <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
