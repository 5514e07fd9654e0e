#include "base/common.h"

#include <stdio.h>

char *allocate_vprintf(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        xmalloc_failed(strlen(format));
    return text;
}

char *allocate_printf(const char *format, ...)
{
    return FORMAT_ARGUMENTS(format);
}
