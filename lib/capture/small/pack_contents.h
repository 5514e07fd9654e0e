/* The part of a target that its report depends on, which is all that a pack may hold.
 *
 * A walk is recorded, and each word that it read and that may be data becomes a suspect. Then the
 * walk is repeated with a filler in the suspects' place. If any format of the report changes, the
 * suspects are halved until the words that change it are found, and only those are put back. */
#pragma once

#include "capture/small/sieve.h"
#include "hotspot/vm/tables.h"
#include "native/native.h"

struct pack_contents {
    struct target view; /* Its memory and registers are what the pack holds. */
    range_set kept;     /* Normalized. */
    bool is_short;      /* The search was cut off, and the report lacks something. */
    bool quotes_crash;  /* It has a message that the program may have worded. */

    struct withholding withholding;
    range_set withheld;
    struct arena arena;
};

/* The target has been walked already, so that its modules are found. `out` must not move. */
void pack_contents_find(const struct target *target, const struct vm_tables *tables,
                        const struct native_options *native, struct pack_contents *out);
void pack_contents_free(struct pack_contents *packed);
