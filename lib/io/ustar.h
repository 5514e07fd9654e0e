/* Steps through what `output_ustar` wrote, in place. Every report opens a sidecar, and so this
 * does without libarchive, which is slow to load. */
#pragma once

#include "base/cursor.h"

enum { USTAR_NAME_SIZE = 100 };

struct ustar_member {
    char name[USTAR_NAME_SIZE + 1];
    struct span bytes; /* Empty unless they are whole. */
};

/* Takes the first member off `rest`. False at the end, and at a header that is cut or damaged. */
bool ustar_next(struct span *rest, struct ustar_member *out);
