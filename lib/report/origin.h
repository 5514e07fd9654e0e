/* Whose code a frame is: the program's own, or that of the runtime beneath it. */
#pragma once

#include "report/report.h"

/* The C library, its loader, or the vDSO. `path` may be NULL. */
bool module_is_libc(const char *path);
bool frame_in_libc(const struct source_frame *frame);
/* In libjvm or the launcher, or code that the JVM generated for itself. */
bool frame_in_jvm(const struct source_frame *frame);
/* A lambda's or method handle's glue, whose name differs from run to run. */
bool frame_is_glue(const struct source_frame *frame);
/* None of the above, and not in the JDK's libraries. */
bool frame_in_program(const struct source_frame *frame);
/* A part of the JVM's handler of fatal errors, or a function whose only job is to call that. */
bool frame_reports_jvm_error(const struct source_frame *frame);
/* Code of a runtime that ends the process for its caller: abort, a failed assertion, a throw. */
bool frame_passes_failure_on(const struct source_frame *frame);

/* Whether one of the thread's Java frames, down to the first of the program and at most `limit` of
 * them, has one of `parts` in its name. They are sought anywhere in it, since libraries are often
 * shaded. `parts` ends with NULL. */
bool thread_is_in_library_call(const struct report_thread *thread, const char *const *parts,
                               size_t limit);
