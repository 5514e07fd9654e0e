/* What every command's page has around its articles. A page needs no other file. */
#pragma once

#include "base/identity.h"
#include "render/writer.h"

/* What a page's scripts do. */
enum page_kind {
    PAGE_PLAIN,
    PAGE_HEAP,    /* Draw the picture of retained sizes. */
    PAGE_THREADS, /* Search the groups of threads, and link names to them. */
    PAGE_GRAPHS,  /* The same, and draw the waits and the flame graph. */
};

/* Both write nothing unless the writer's markup is HTML. `command` is our own text. `process` is
 * for the title, and may be NULL. */
void begin_page(struct writer *out, enum page_kind kind, const char *command,
                const struct process_identity *process);
void end_page(struct writer *out, enum page_kind kind);

struct json_object;
/* Data for the scripts, which it takes over. As text in a hidden element, it is escaped like all
 * the rest. */
void print_page_data(struct writer *out, struct json_object *data);
