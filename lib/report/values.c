#include "report/values.h"

#include "report/view.h"

#include <xxhash.h>

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool frame_values_equal(const struct frame_values *a, const struct frame_values *b)
{
    if (!a || !b || a->count != b->count)
        return a == b;
    for (size_t i = 0; i < a->count; i++) {
        const struct frame_value *left = &a->items[i], *right = &b->items[i];
        if (left->state != right->state || left->is_string != right->is_string ||
            !same_text(left->text, right->text) || !same_text(left->name, right->name))
            return false;
    }
    return true;
}

void frame_values_add_to_key(byte_buffer *key, const struct frame_values *values)
{
    const size_t start = key->count;
    for (size_t i = 0; i < values->count; i++) {
        const struct frame_value *value = &values->items[i];
        VEC_PUSH(key, (uint8_t)(value->state << 1 | value->is_string));
        view_key_add(key, value->name);
        view_key_add(key, value->text);
    }
    /* A set keeps its keys, and the texts are most of a report. */
    const XXH128_hash_t hash =
        XXH3_128bits_withSeed(key->items + start, key->count - start, hash_seed);
    key->count = start;
    byte_buffer_append(key, &hash, sizeof hash);
}
