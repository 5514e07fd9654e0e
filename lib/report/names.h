/* The words for the report's values that every format shares. */
#pragma once

#include "report/report.h"

const char *frame_kind_name(enum frame_kind kind);
/* NULL for MODE_NONE. */
const char *frame_mode_name(enum frame_mode mode);
const char *frame_trust_name(enum frame_trust trust);
const char *stack_end_name(enum stack_end end);

/* A name of java.lang.Thread.State; NULL if unknown. */
const char *java_state_name(enum java_state state);
/* What the JVM's dump adds in parentheses, or NULL. */
const char *java_state_detail(enum java_state state);

enum { SIGNAL_NAME_SIZE = 24 };
/* "SIGSEGV"; words for a crash with no signal. Every supported CPU numbers signals alike. */
const char *signal_name(int32_t signal, char buffer[SIGNAL_NAME_SIZE]);
/* What a fault's si_code means, or NULL. */
const char *signal_code_meaning(int32_t signal, int32_t code);
