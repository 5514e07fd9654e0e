/* The threads and frames of a report that the user asked for, with equal frames numbered alike. */
#pragma once

#include "base/addrmap.h"
#include "report/report.h"

enum frame_filter { FRAMES_ALL, FRAMES_JAVA, FRAMES_NATIVE };

/* Zeroed, it lets everything through. */
struct view_filter {
    enum frame_filter frames;
    size_t depth;
    string_list threads; /* Thread ids, names, or shell patterns for names. */
};

/* Whether the thread's name or one of its ids is asked for. */
bool view_selects(const struct view_filter *filter, const struct report_thread *thread);

struct view_frame {
    const struct source_frame *frame;
    /* Frames with one site are equal in all but their locks and gaps. */
    uint32_t site;
    /* Frames with one place read alike: the same code and the same kinds of lock, whatever the
     * compile mode and the locks' addresses. */
    uint32_t place : 31;
    bool after_gap : 1; /* Frames are lost between the previous one shown and this one. */
};

struct view_thread {
    const struct report_thread *thread;
    const struct view_frame *frames;
    const char *end_reason;
    uint32_t frame_count;
    uint32_t uncut_count; /* `frames` goes on to here, past the depth limit. */
    uint32_t first_own; /* Of a crashed thread: the frames before this one only report the crash. */
    uint32_t kernel_frame_count;
    enum stack_end end; /* The thread's, or truncated where the depth limit cuts a whole stack. */
    bool selected;
};

typedef VEC(const struct view_thread *) view_thread_list;

struct view {
    view_thread_list threads; /* The selected ones. */
    uint32_t site_count;
    size_t short_stacks; /* Of the selected threads, those whose walk ended early. */

    struct view_thread *all; /* Private: one for each thread of the report. */
    struct arena arena;
};

/* The report must outlive the view. */
void view_build(struct view *view, const struct report *report, const struct view_filter *filter);
void view_free(struct view *view);

/* For any thread of the report, selected or not. */
const struct view_thread *view_find(const struct view *view, const struct report_thread *thread);

/* The frame that best says where a thread is, or NULL if it has none. The innermost one of the
 * program tells more than the runtime's locking code. */
const struct view_frame *view_whereabouts(const struct view_thread *shown);
/* The innermost frame of the application itself, and failing that the one above. */
const struct view_frame *view_application_frame(const struct view_thread *shown);

/* A run of frames that stands `repeats` times in a row. */
struct fold {
    size_t length, repeats;
};

/* The longest recursion that starts at the first frame; {1, 1} if there is none. */
struct fold view_fold(const struct view_frame *frames, size_t count);

/* Appends a string, or NULL, to a key for `intern_add`. */
void view_key_add(byte_buffer *key, const char *text);
