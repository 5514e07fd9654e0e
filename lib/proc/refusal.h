/* Why the kernel will not let us trace a process. It only ever says EPERM. */
#pragma once

#include "base/error.h"

/* Texts from /proc; each is NULL if it could not be read. */
struct refusal_evidence {
    const char *own_status, *target_status, *tracer_status;
    const char *yama_scope;
    bool hidden;     /* It exists, but /proc does not show it to us. */
    bool undumpable; /* Its entries belong to root though it does not. */
};

/* Both set the error to the cause and its remedy, and return false. */
bool proc_explain_refusal(int32_t pid, int32_t tid, struct error *error);
bool refusal_explain(int32_t pid, const struct refusal_evidence *evidence, struct error *error);
