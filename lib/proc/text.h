/* The small text files of /proc and /sys. */
#pragma once

#include "base/vec.h"

/* All that is left to read, terminated; the caller frees it. Takes over `fd`,
 * and gives NULL if that is negative or cannot be read. */
char *proc_text_take(int fd);
/* The same for a path, relative to `directory`. */
char *proc_text_read(int directory, const char *format, ...) PRINTF_LIKE(2);

/* What follows `key` and any blanks on the line that starts with it; "" if there is none.
 * `text` may be NULL. */
const char *proc_text_field(const char *text, const char *key);
/* The first number of that line, or 0. */
uint64_t proc_text_number(const char *text, const char *key, int base);
/* A number in a `stat` file, or 0. Fields are numbered as in proc(5), and must come after the
 * second, the name, which may hold anything. */
uint64_t proc_text_stat_field(const char *stat, unsigned number);
