#include "base/error.h"

#include <stdio.h>

bool error_set(struct error *error, const char *format, ...)
{
    struct error next; /* An argument may be the old text. */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.text, sizeof next.text, format, arguments);
    va_end(arguments);
    *error = next;
    return false;
}
