#include "proc/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

char *proc_text_take(int fd)
{
    AUTO_CLOSE const int file = fd;
    if (file < 0)
        return NULL;
    VEC(char) text = {0};
    ssize_t got;
    do {
        VEC_RESERVE(&text, text.count + 4 * KIB);
        got =
            TEMP_FAILURE_RETRY(read(file, text.items + text.count, text.capacity - text.count - 1));
        text.count += (size_t)MAX(got, 0);
    } while (got > 0);
    if (got < 0) {
        free(text.items);
        return NULL;
    }
    text.items[text.count] = '\0';
    return text.items;
}

char *proc_text_read(int directory, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    return proc_text_take(openat(directory, path, O_RDONLY | O_CLOEXEC));
}

const char *proc_text_field(const char *text, const char *key)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (starts_with(line, key)) {
            line += strlen(key);
            return line + strspn(line, " \t");
        }
    }
    return "";
}

uint64_t proc_text_number(const char *text, const char *key, int base)
{
    return strtoull(proc_text_field(text, key), NULL, base);
}

uint64_t proc_text_stat_field(const char *stat, unsigned number)
{
    const char *blank = stat ? strrchr(stat, ')') : NULL;
    for (unsigned i = 2; blank && i < number; i++)
        blank = strchr(blank + 1, ' ');
    return blank ? strtoull(blank, NULL, 10) : 0;
}
