#include "base/text.h"

#include <unictype.h>
#include <unistr.h>

/* Whether eight bytes are all from ' ' to '~': any other gets its top bit from one of the terms. */
static bool is_plain_word(const uint8_t *bytes)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX;
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return !((word | (word - ' ' * ones) | (word + ones)) & 0x80 * ones);
}

/* `end` is its terminator. */
static size_t harmless_prefix(const char *text, const char *end)
{
    const uint8_t *at = (const uint8_t *)text;
    for (;;) {
        while ((const uint8_t *)end - at >= 8 && is_plain_word(at))
            at += 8;
        while (*at >= ' ' && *at <= '~')
            at++;
        ucs4_t character;
        const int size = *at ? u8_strmbtouc(&character, at) : 0;
        if (size <= 0 || uc_is_cntrl(character) || uc_is_property_bidi_control(character))
            return (size_t)(at - (const uint8_t *)text);
        at += size;
    }
}

bool text_is_harmless(const char *text)
{
    return !text[harmless_prefix(text, strchr(text, 0))];
}

void text_append_escaped(byte_buffer *out, const char *text)
{
    for (const char *end = strchr(text, 0);;) {
        const size_t length = harmless_prefix(text, end);
        byte_buffer_append(out, text, length);
        text += length;
        if (!*text)
            return;
        char escape[16];
        ucs4_t character;
        const int size = u8_strmbtouc(&character, (const uint8_t *)text);
        if (size > 0)
            snprintf(escape, sizeof escape, "\\u%04x", character);
        else
            snprintf(escape, sizeof escape, "\\x%02x", (uint8_t)*text);
        byte_buffer_append(out, escape, strlen(escape));
        text += MAX(size, 1);
    }
}

void text_append_quoted(byte_buffer *out, const char *text)
{
    static const char special[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    VEC_PUSH(out, '"');
    for (;; text++) {
        const size_t length = strcspn(text, special);
        byte_buffer_append(out, text, length);
        text += length;
        if (!*text)
            break;
        VEC_PUSH(out, '\\');
        VEC_PUSH(out, (uint8_t)letters[strchr(special, *text) - special]);
    }
    VEC_PUSH(out, '"');
}

char *text_escape(const char *text)
{
    byte_buffer out = {0};
    text_append_escaped(&out, text);
    VEC_PUSH(&out, '\0');
    return (char *)out.items;
}

char *text_repair(const char *text)
{
    static const char replacement[] = "\xef\xbf\xbd";
    byte_buffer out = {0};
    const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text) + 1;
    for (const uint8_t *bad; (bad = u8_check(at, (size_t)(end - at))); at = bad + 1) {
        byte_buffer_append(&out, at, (size_t)(bad - at));
        byte_buffer_append(&out, replacement, strlen(replacement));
    }
    byte_buffer_append(&out, at, (size_t)(end - at));
    return (char *)out.items;
}
