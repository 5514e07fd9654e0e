/* Why an operation failed, as one line for the user: the cause, then the next step. */
#pragma once

#include "base/common.h"

struct error {
    char text[1024]; /* May hold text from the target: escape it when printing. */
};

/* Always false, so that a caller can `return error_set(...)`. `%m` gives errno's text. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
