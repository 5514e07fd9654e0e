/* Bytes as lower-case hexadecimal, as build ids are written. */
#pragma once

#include "base/cursor.h"

/* The caller frees the result. */
static inline char *hex_text(struct span bytes)
{
    char *text = xcalloc(2 * bytes.size + 1, 1);
    for (size_t i = 0; i < 2 * bytes.size; i++)
        text[i] = "0123456789abcdef"[bytes.data[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    return text;
}
