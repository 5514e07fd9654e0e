/* How a long job tells its caller how far it is. */
#pragma once

#include "base/common.h"

struct progress {
    void (*show)(void *context, const char *stage, uint64_t done, uint64_t total);
    void *context;
};

/* `progress` may be NULL. */
static inline void progress_show(const struct progress *progress, const char *stage, uint64_t done,
                                 uint64_t total)
{
    if (progress)
        progress->show(progress->context, stage, done, total);
}
