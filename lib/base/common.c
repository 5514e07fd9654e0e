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
    va_list arguments;
    va_start(arguments, format);
    char *text = allocate_vprintf(format, arguments);
    va_end(arguments);
    return text;
}
