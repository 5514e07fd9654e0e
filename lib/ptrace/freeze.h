/* Holding every thread of a process still, for a limited time.
 *
 * The process is released when the tracer, a thread of ours, exits. So the kernel does the same
 * whether we finish, overrun the limit or are killed: no signal is lost, and a process that was
 * stopped stays stopped. The tracer keeps the limit whatever its caller is blocked on. */
#pragma once

#include "proc/proc.h"

enum { DEFAULT_MAX_PAUSE_MS = 10000 };

struct freeze_options {
    uint32_t max_pause_ms; /* 0 for the default. */
    bool vector_registers;
    /* May be NULL. Runs on the tracer when all is prepared, and no thread is seized yet. It may
     * wait for a good moment to stop. */
    void (*before_stop)(void *context);
    /* May be NULL. Runs on the tracer, which alone may call ptrace, once the threads have stopped.
     * It must return by the deadline, a time of `monotonic_ns`. */
    void (*on_tracer)(void *context, const thread_list *threads, uint64_t deadline);
    void *context;
};

struct freeze;

/* Stops the process; NULL, with the process running, on failure.
 *
 * `threads` comes from `proc_read_threads` or an earlier freeze, or is empty. It becomes the list
 * of the threads that exist in the pause, with registers in `arena`. One that would not stop has
 * `no_registers`; it cannot run its own code either. One whose system call a stop would disturb is
 * `left_asleep`: see ptrace/sleepers.h. `threads` must live until `freeze_end`, which marks those
 * that `ran_in_pause`.
 *
 * Until `freeze_end`, which the same thread must call, Ctrl-Z waits. Other threads of the caller
 * must have SIGTSTP blocked. Print nothing meanwhile: that can block. */
struct freeze *freeze_begin(const struct proc *proc, const struct freeze_options *options,
                            struct arena *arena, thread_list *threads, struct error *error);

/* False once the limit has released the process. Memory is from the pause if this is true AFTER it
 * was read. Cheap, and safe on any thread. */
bool freeze_holds(const struct freeze *freeze);

/* Runs `copy`, which reads the process's memory. If a thread that was left asleep has run
 * meanwhile, that thread is stopped or left anew, `threads` is brought up to date, and `copy` is
 * run again, as long as the pause stays short. With a NULL freeze it is run once. False if `copy`
 * fails, or with the error that was given to `freeze_begin` if the process is lost. Only what the
 * last run read is of the instant. */
bool freeze_copy(struct freeze *freeze, bool (*copy)(void *context), void *context);

/* Releases the process and frees `freeze`. Returns the length of the pause in nanoseconds. */
uint64_t freeze_end(struct freeze *freeze);
