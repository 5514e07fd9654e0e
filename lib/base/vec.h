/* Growable arrays. A zeroed one is empty; growing moves the items. */
#pragma once

#include "base/common.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

#define VEC_RESERVE(vec, wanted)                                                                   \
    ((vec)->items = vec_reserve((vec)->items, &(vec)->capacity, (wanted), sizeof *(vec)->items))

/* Appends the value, which must not be read from this same array. */
#define VEC_PUSH(vec, ...)                                                                         \
    do {                                                                                           \
        if ((vec)->count == (vec)->capacity)                                                       \
            VEC_RESERVE(vec, (vec)->count + 1);                                                    \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                                \
        (vec)->count++;                                                                            \
    } while (0)

#define VEC_LAST(vec) (&(vec)->items[(vec)->count - 1])

/* Declares `item`, a pointer to each element in turn. */
#define VEC_EACH(item, vec)                                                                        \
    for (__typeof__(*(vec)->items) *(item) = (vec)->items;                                         \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define VEC_SORT(vec, compare)                                                                     \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

/* Sorts by a member that is a uint64_t. */
#define VEC_SORT_BY(vec, member)                                                                   \
    sort_by_key((vec)->items, (vec)->count, sizeof *(vec)->items,                                  \
                offsetof(__typeof__(*(vec)->items), member))

#define VEC_FREE(vec) (free((vec)->items), (void)memset((vec), 0, sizeof *(vec)))

/* Declares arrays that are freed at the end of their scope. They must be initialized. It relies on
 * `items` being the first member. */
#define AUTO_VEC AUTO_FREE

typedef VEC(uint64_t) address_list;
typedef VEC(const char *) string_list;
typedef VEC(uint8_t) byte_buffer;

/* For VEC_RESERVE: the array with room for `wanted` items. It at least doubles when it grows. */
void *vec_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));

/* Appends `size` bytes; zeros if `bytes` is NULL. */
void byte_buffer_append(byte_buffer *buffer, const void *bytes, size_t size);

/* Appends a little-endian integer of `width` bytes, 8 at most. */
static inline void put_uint(byte_buffer *out, uint64_t value, size_t width)
{
    byte_buffer_append(out, &value, width);
}

/* Orders an array of uint64_t, for qsort and bsearch. */
static inline int compare_u64_items(const void *left, const void *right)
{
    return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Sorts by the uint64_t at `key_offset` of each item. */
void sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset);

/* In an array sorted by the uint64_t at `key_offset` of each item, how many have a key <= `key`. */
size_t sorted_count_up_to(const void *items, size_t count, size_t item_size, size_t key_offset,
                          uint64_t key);

#define VEC_COUNT_UP_TO(vec, member, key)                                                          \
    sorted_count_up_to((vec)->items, (vec)->count, sizeof *(vec)->items,                           \
                       offsetof(__typeof__(*(vec)->items), member), (key))
