/* How threads, locks and frames are written, wherever they appear. */
#pragma once

#include "render/printer.h"

/* In quotes. A thread with no name gets one from its id. */
void put_thread_name(struct writer *out, const struct report_thread *thread);
/* The name, and the ids in parentheses. */
void put_thread(struct writer *out, const struct report_thread *thread);
enum { NAMES_IN_LIST = 3 };
/* The names of the first few of `count` threads, and how many more there are. */
void put_names(struct writer *out, const struct report_thread *const first[NAMES_IN_LIST],
               size_t count);
/* One thread, or the count and names of several. */
void put_members(struct writer *out, const view_thread_list *members);
/* "BLOCKED (on object monitor)". The state must be known. */
void put_java_state(struct writer *out, enum java_state state);

/* "monitor com.shop.Ledger <0xe0c1a2b8>" */
void put_wanted_lock(struct writer *out, const struct waiter *waiter);
/* "now free", "owner unknown": for a lock that has no owner to name. */
const char *holder_phrase(enum lock_holder holder);
/* "waits for ..., held by ..." */
void put_wait(struct writer *out, const struct waiter *waiter);
/* A lock line as the JVM writes it, from the dash on. `one_object` is false for a line that stands
 * for several. */
void put_lock(struct writer *out, const struct frame_lock *lock, bool one_object);

/* "Cart.java:88", "Native Method" or "Unknown Source". */
void put_source(struct writer *out, const struct source_frame *frame);
/* The function alone, as flame graphs want it. */
void put_function(struct writer *out, const struct source_frame *frame, bool signature);
/* The function with its place. */
void put_frame(const struct printer *printer, const struct source_frame *frame);
/* "stack lost: why". The stack must not be whole. */
void put_short_end(struct writer *out, const struct view_thread *shown);

/* `pool "http-nio-8080-exec-*"`, by its workers' names. */
void put_pool(struct writer *out, const struct report_pool *pool);
/* What follows `put_wanted_lock`: ", held by" and the owner, or what else is known, if anything. */
void put_lock_holder(struct writer *out, const struct waiter *waiter,
                     const struct report_thread *owner,
                     void (*put_owner)(struct writer *out, const struct report_thread *thread));

/* What tells a thread from the others of its process in a page's links. */
void put_thread_key(struct writer *out, const struct report_thread *thread);
/* In a page, what stands between these two leads to the thread's stack. It must be of one style. */
void begin_thread_link(struct writer *out, const struct report_thread *thread);
void end_thread_link(struct writer *out);
