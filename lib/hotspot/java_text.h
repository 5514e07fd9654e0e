/* Java's two text encodings, as UTF-8. A NUL or a lone surrogate becomes U+FFFD. */
#pragma once

#include "base/arena.h"

/* Longer text is cut, and ends with an ellipsis: a report repeats names for each frame. */
enum { MAX_JAVA_TEXT = 4096 };

char *text_from_utf16(struct arena *arena, const uint16_t *units, size_t count);
/* NULL if the bytes are not such text. */
char *text_from_modified_utf8(struct arena *arena, const char *bytes, size_t length);
