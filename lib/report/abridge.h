/* Which frames of a stack are worth a reader's time. */
#pragma once

#include "base/intern.h"
#include "report/groups.h"

/* The frames from `first` to `end` are shown. The next `omitted` ones are the outermost of
 * `model`'s stack too; or, with no model, those of the server that called the application. The rest
 * only start the thread, or put an idle one to sleep. */
struct abridged {
    size_t first, end, omitted;
    const struct report_thread *model;
};

/* The outer ends of the stacks that have been shown. Zeroed, it has none. */
struct abridger {
    struct intern paths;
    VEC(const struct report_thread *) model_of_path;
};

/* For each group's common stack, in the order in which they are shown. */
struct abridged abridge(struct abridger *abridger, const struct group *group,
                        const struct view_thread *stack);
void abridger_free(struct abridger *abridger);
