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

static int compare_keys(const void *left, const void *right, void *key_offset)
{
    const size_t offset = *(const size_t *)key_offset;
    return compare_u64_items((const uint8_t *)left + offset, (const uint8_t *)right + offset);
}

void sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset)
{
    if (count)
        qsort_r(items, count, item_size, compare_keys, &key_offset);
}

size_t sorted_count_up_to(const void *items, size_t count, size_t item_size, size_t key_offset,
                          uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = low + (count - low) / 2;
        uint64_t found;
        memcpy(&found, (const uint8_t *)items + middle * item_size + key_offset, sizeof found);
        if (found <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
