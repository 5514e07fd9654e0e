/* Finds the unmounted virtual threads whose stacks are equal, and lets them share their frames.
 * A stack that holds a monitor is equal to no other. */
#pragma once

#include "hotspot/frames/frame.h"
#include "report/shared_stack.h"

/* Zeroed at first. */
struct equal_stacks {
    struct addrmap by_hash;
    struct addrmap with_line; /* A stack's address to the list of its copies with a lock line. */
    size_t count;
    address_list key;
    frame_list scratch;
};

/* Gives the thread the stack that was stored for the same frozen frames, if there is one. */
bool equal_stacks_recall(struct equal_stacks *stacks, struct jvm *jvm, const frame_stack *frozen,
                         struct report_thread *thread);
/* Right after that has failed: stores the frames as they were `described`, and gives them to the
 * thread. False if they cannot be shared. */
bool equal_stacks_store(struct equal_stacks *stacks, struct report *report,
                        const frame_list *described, struct report_thread *thread);
/* Puts a lock line first under the top Java frame of any thread that has one. Threads that wait for
 * different objects of one class still share their frames. */
void equal_stacks_add_line(struct equal_stacks *stacks, struct report *report,
                           struct report_thread *thread, struct frame_lock lock);
/* The frames stay, in the report. */
void equal_stacks_free(struct equal_stacks *stacks);
