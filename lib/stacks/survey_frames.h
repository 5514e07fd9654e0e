/* A survey prints nothing, so it keeps only the frames that later reads depend on.
 * So does a report that has no room for more. */
#pragma once

#include "report/report.h"

/* Of the frames from index `first` on, drops those that lie deep in their stack and have no locks.
 * Returns how many. */
size_t survey_frames_thin(frame_list *frames, size_t first);

/* The top of a stack is lent to one thread at a time, while that thread is described.
 * Zeroed at first. The owner frees `frames`. */
struct survey_frames {
    frame_list frames;
    struct report_thread *borrower;
};

/* Lends `frames` to the thread, and leaves an empty list there. The thread before it keeps only
 * what the search for owners of locks looks at: its top Java frame, and the frames with locks. */
void survey_frames_lend(struct survey_frames *loan, struct arena *arena,
                        struct report_thread *thread, frame_list *frames);
/* Ends the last loan in the same way. */
void survey_frames_recall(struct survey_frames *loan, struct arena *arena);
