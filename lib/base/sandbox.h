/* A child process that answers questions within a limit on memory and CPU time.
 *
 * It is for library code that cannot be bounded or stopped from within. The child sees our memory
 * as it was when the sandbox opened, and opens no file unasked. Whatever ends it costs only its
 * answers.
 */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

struct allowance {
    uint64_t bytes, microseconds;
};

enum sandbox_state {
    SANDBOX_READY,
    SANDBOX_OUT_OF_MEMORY,
    SANDBOX_OUT_OF_TIME,
    SANDBOX_FAULTED,
    SANDBOX_NOT_STARTED,
};

/* Runs in the child, and appends to the answer. */
typedef void sandbox_work(void *context, struct span question, byte_buffer *answer);

/* The child may use what it has `earned`, and beyond that as much of `shared` as it leaves to the
 * other sandboxes. `shared` may be NULL, and must outlive it. */
struct sandbox *sandbox_open(sandbox_work *work, void *context, struct allowance earned,
                             struct allowance *shared);
/* Ends the child. Takes NULL too. */
void sandbox_close(struct sandbox *sandbox);

/* The answer lives until the next question. It is empty once the state is not SANDBOX_READY. */
struct span sandbox_ask(struct sandbox *sandbox, struct span question);
/* Why the child has ended, if it has. */
enum sandbox_state sandbox_state(const struct sandbox *sandbox);

/* For the work: lets it open files, or no longer. */
void sandbox_allow_files(bool allowed);
/* For the work: ends the child, as SANDBOX_FAULTED. */
_Noreturn void sandbox_give_up(void);
