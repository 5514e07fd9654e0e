/* Stacks as flame graphs want them: outermost frame first, by function alone. */
#pragma once

#include "base/intern.h"
#include "render/printer.h"

enum flame_kind { FLAME_PROGRAM, FLAME_LIBRARY, FLAME_NATIVE, FLAME_JVM, FLAME_KERNEL, FLAME_GAP };

struct flame_label {
    const char *text; /* Harmless in a terminal. */
    enum flame_kind kind;
};

/* Zeroed to begin with. It serves one report. */
struct flames {
    VEC(struct flame_label) labels;
    VEC(uint32_t) path; /* The result of `flames_trace`, as indexes of `labels`. */

    uint32_t *label_of_site; /* Private. */
    struct intern texts;
    struct writer scratch;
    struct arena arena;
};

/* A stack that is not whole starts with a label that says so. */
void flames_trace(struct flames *flames, const struct printer *printer,
                  const struct view_thread *shown);
void flames_free(struct flames *flames);
