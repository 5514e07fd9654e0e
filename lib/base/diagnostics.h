/* What a user must be told beside a result: what was missing, and what to do about it. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

/* A line of --explain about something other than a module or a thread. */
struct explanation {
    const char *topic; /* "core", "sidecar", "jvm" */
    const char *text;
    const char *remedy; /* May be NULL. */
};

/* Zeroed means empty. It keeps its own copy of each text. */
struct diagnostics {
    struct arena arena;
    string_list warnings;
    VEC(struct explanation) notes;
    bool incomplete; /* The result lacks something other than the end of a stack. */
};

/* A warning that is there already is not added again. */
void diagnostics_warn(struct diagnostics *diagnostics, const char *format, ...) PRINTF_LIKE(2);
/* `topic` must be static. */
void diagnostics_note(struct diagnostics *diagnostics, const char *topic, const char *text,
                      const char *remedy);
/* Appends all that `other` says. */
void diagnostics_merge(struct diagnostics *diagnostics, const struct diagnostics *other);
/* Leaves it empty. */
void diagnostics_free(struct diagnostics *diagnostics);
