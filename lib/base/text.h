/* Text from a target, made harmless for a terminal: valid UTF-8 on one line, with no control or
 * bidirectional override characters. Those become \u001b, and bytes that are no UTF-8 \xff. */
#pragma once

#include "base/vec.h"

/* Whether escaping would leave the text as it is. */
bool text_is_harmless(const char *text);
/* Appends no terminator. */
void text_append_escaped(byte_buffer *out, const char *text);
/* The caller frees the result. */
char *text_escape(const char *text);
/* Only replaces each byte that is no UTF-8 with U+FFFD. The caller frees the result. */
char *text_repair(const char *text);
