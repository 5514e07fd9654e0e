/* What a report says of the collector and of safepoints. */
#pragma once

#include "report/report.h"

/* Whether the JVM is waiting for this thread to stop. */
bool thread_holds_up_safepoint(const struct report_thread *thread);

/* Whether the thread sleeps inside the JVM's allocator, which has no room for its object yet. */
bool thread_waits_for_memory(const struct report_thread *thread);

struct memory_verdict {
    bool heap_full;     /* With objects that a collection does not free. */
    bool out_of_memory; /* The JVM has thrown an OutOfMemoryError, and has not recovered. */
    bool out_of_metaspace;
    bool thrashing;    /* It does little but collect. */
    bool back_to_back; /* The last full collection shows that; if not, its whole life does. */
};

struct memory_verdict collector_judge(const struct report *report);
