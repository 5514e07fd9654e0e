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
