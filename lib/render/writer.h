/* Buffered output that knows its medium, so that one printer serves a pipe, a terminal and a page.
 */
#pragma once

#include <stdio.h>

#include "base/vec.h"

enum markup { MARKUP_NONE, MARKUP_ANSI, MARKUP_HTML };

enum style { STYLE_PLAIN, STYLE_FAULT, STYLE_NOTICE, STYLE_NAME, STYLE_PROGRAM, STYLE_DIM };

struct writer {
    byte_buffer bytes;
    FILE *file; /* NULL keeps everything in `bytes`. */
    enum markup markup;
    enum style style;
    size_t lines;
    int error; /* Of the first write that failed. */
};

/* Our own text, as it is. */
static inline void writer_put(struct writer *out, const char *literal)
{
    byte_buffer_append(&out->bytes, literal, strlen(literal));
}

/* Anybody's text, made harmless in the medium. NULL is "?". */
void writer_text(struct writer *out, const char *text);
/* Likewise, with each `special` byte written as `replacement`. */
void writer_text_replacing(struct writer *out, const char *text, char special,
                           const char *replacement);
/* The whole result is treated as anybody's text. */
void writer_printf(struct writer *out, const char *format, ...) PRINTF_LIKE(2);
void writer_decimal(struct writer *out, uint64_t value);
/* With "0x", and at least that many digits. */
void writer_hex(struct writer *out, uint64_t value, unsigned digits);
/* "1 thread", "2 threads". */
void writer_count(struct writer *out, size_t count, const char *noun);
/* In UTC; `format` is strftime's. */
void writer_time(struct writer *out, int64_t seconds, const char *format);

/* Holds until the next style or the end of the line. */
void writer_style(struct writer *out, enum style style);
/* Markup that only a page gets. */
void writer_tag(struct writer *out, const char *html);
void writer_end_line(struct writer *out);

/* The text of a writer with no file, which is then empty. It lasts until the next write. */
const char *writer_take(struct writer *out);

/* Hands the bytes to the file if enough have gathered. */
void writer_drain(struct writer *out);
void writer_flush(struct writer *out);
