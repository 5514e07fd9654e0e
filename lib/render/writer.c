#include "render/writer.h"

#include <errno.h>
#include <stdarg.h>

#include "base/text.h"

enum { DRAIN_SIZE = 64 * 1024 };

/* In what was written from `start` on. */
static void replace_since(struct writer *out, size_t start, char special, const char *replacement)
{
    const size_t length = out->bytes.count - start;
    if (!memchr(out->bytes.items + start, special, length))
        return;
    AUTO_FREE uint8_t *old = xmemdup(out->bytes.items + start, length, length);
    out->bytes.count = start;
    for (size_t i = 0; i < length; i++) {
        if (old[i] == (uint8_t)special)
            writer_put(out, replacement);
        else
            VEC_PUSH(&out->bytes, old[i]);
    }
}

void writer_text(struct writer *out, const char *text)
{
    const size_t start = out->bytes.count;
    text_append_escaped(&out->bytes, text ? text : "?");
    /* Such text never stands in an attribute. */
    if (out->markup == MARKUP_HTML) {
        replace_since(out, start, '&', "&amp;");
        replace_since(out, start, '<', "&lt;");
        replace_since(out, start, '>', "&gt;");
    }
}

void writer_text_replacing(struct writer *out, const char *text, char special,
                           const char *replacement)
{
    const size_t start = out->bytes.count;
    writer_text(out, text);
    replace_since(out, start, special, replacement);
}

void writer_printf(struct writer *out, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    writer_text(out, text);
}

/* Each frame has a number or two, and printf would take most of the time. */
static inline void put_digits(struct writer *out, uint64_t value, unsigned base, unsigned least)
{
    char digits[24];
    size_t count = 0;
    for (; value || count < least; value /= base)
        digits[sizeof digits - ++count] = "0123456789abcdef"[value % base];
    byte_buffer_append(&out->bytes, digits + sizeof digits - count, count);
}

void writer_decimal(struct writer *out, uint64_t value)
{
    put_digits(out, value, 10, 1);
}

void writer_hex(struct writer *out, uint64_t value, unsigned digits)
{
    writer_put(out, "0x");
    put_digits(out, value, 16, digits);
}

void writer_count(struct writer *out, size_t count, const char *noun)
{
    writer_printf(out, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

void writer_time(struct writer *out, int64_t seconds, const char *format)
{
    const time_t time = seconds;
    struct tm parts;
    char text[64];
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    if (gmtime_r(&time, &parts) && strftime(text, sizeof text, format, &parts))
        writer_put(out, text);
#pragma GCC diagnostic pop
}

void writer_style(struct writer *out, enum style style)
{
    static const struct {
        const char *ansi, *html;
    } styles[] = {
        [STYLE_PLAIN] = {"", ""},
        [STYLE_FAULT] = {"\033[1;31m", "<span class=fault>"},
        [STYLE_NOTICE] = {"\033[33m", "<span class=notice>"},
        [STYLE_NAME] = {"\033[1m", "<span class=name>"},
        [STYLE_PROGRAM] = {"\033[36m", "<span class=program>"},
        [STYLE_DIM] = {"\033[2m", "<span class=dim>"},
    };
    if (out->markup == MARKUP_NONE || style == out->style)
        return;
    const bool html = out->markup == MARKUP_HTML;
    if (out->style != STYLE_PLAIN)
        writer_put(out, html ? "</span>" : "\033[0m");
    writer_put(out, html ? styles[style].html : styles[style].ansi);
    out->style = style;
}

void writer_tag(struct writer *out, const char *html)
{
    if (out->markup == MARKUP_HTML) {
        writer_style(out, STYLE_PLAIN);
        writer_put(out, html);
    }
}

void writer_end_line(struct writer *out)
{
    writer_style(out, STYLE_PLAIN);
    VEC_PUSH(&out->bytes, '\n');
    out->lines++;
    writer_drain(out);
}

const char *writer_take(struct writer *out)
{
    VEC_PUSH(&out->bytes, '\0');
    out->bytes.count = 0;
    return (const char *)out->bytes.items;
}

void writer_drain(struct writer *out)
{
    if (out->file && out->bytes.count >= DRAIN_SIZE)
        writer_flush(out);
}

void writer_flush(struct writer *out)
{
    if (out->bytes.count && !out->error &&
        (fwrite(out->bytes.items, out->bytes.count, 1, out->file) != 1 || fflush(out->file) != 0))
        out->error = errno;
    out->bytes.count = 0;
}
