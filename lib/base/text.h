/* Text from a target, made harmless for a terminal: valid UTF-8 on one line, with no control or
 * bidirectional override characters. Those become \u001b, and bytes that are no UTF-8 \xff. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

#include <stdio.h>

/* Whether escaping would leave the text as it is. */
bool text_is_harmless(const char *text);
/* Appends no terminator. */
void text_append_escaped(byte_buffer *out, const char *text);
/* In double quotes, with a backslash before each quote and backslash, and \n, \r and \t for those
 * three. That shows where it ends, but does not make it harmless. Appends no terminator. */
void text_append_quoted(byte_buffer *out, const char *text);
/* The caller frees the result. */
char *text_escape(const char *text);
/* Only replaces each byte that is no UTF-8 with U+FFFD. The caller frees the result. */
char *text_repair(const char *text);

/* A number of bytes, as people read it. */
struct size_text {
    char text[24];
};

/* "12.3 MiB". Use it as `size_text(n).text` within one statement. */
static inline struct size_text size_text(uint64_t bytes)
{
    const uint64_t unit = bytes >= GIB ? GIB : bytes >= MIB ? MIB : KIB;
    struct size_text out;
    snprintf(out.text, sizeof out.text, "%.1f %ciB", (double)bytes / (double)unit,
             unit == GIB   ? 'G'
             : unit == MIB ? 'M'
                           : 'K');
    return out;
}

/* Bytes as lower-case hexadecimal, as build ids are written. The caller frees the result. */
static inline char *hex_text(struct span bytes)
{
    char *text = xcalloc(2 * bytes.size + 1, 1);
    for (size_t i = 0; i < 2 * bytes.size; i++)
        text[i] = "0123456789abcdef"[bytes.data[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    return text;
}
