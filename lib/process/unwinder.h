/* What the walk needs to know about native code. It is a table of functions so that the walk links
 * without libdw, as snapcore needs. */
#pragma once

#include "arch/arch.h"
#include "base/arena.h"
#include "base/identity.h"
#include "base/source_frame.h"

enum unwind_result {
    UNWIND_CALLER,
    UNWIND_END, /* Proven to be the thread's outermost frame. */
    UNWIND_LOST,
};

struct unwind_step {
    enum unwind_result result;
    struct registers caller;
    enum frame_trust trust; /* How the caller was found. */
    bool signal_frame;      /* The frame was a signal trampoline, so its caller was interrupted. */
    int32_t signal, code;   /* From a signal frame's siginfo; 0 if it has none. */
    uint64_t fault_address;
    const char *reason;   /* Why it is lost. Lives as long as the unwinder. */
    bool returns_to_data; /* It is lost because CFI gives a return address that is not code. */
};

/* `interrupted` says that a pc is the next instruction to run, and not a return address. */
struct unwinder {
    /* One step from a frame outside the JVM's generated code, also at a pc in no module. The walk
     * checks progress, and clears pointer signatures. */
    void (*step)(void *self, const struct registers *frame, bool interrupted,
                 struct unwind_step *out);
    /* Appends the calls inlined at `pc`, innermost first, then its function: at least one frame.
     * `with_lines` asks for source lines even where that means loading a debug file. The caller
     * sets `trust` and `signal_frame`. Names are cached, so every call must give the same arena. */
    void (*describe)(void *self, uint64_t pc, bool interrupted, bool with_lines,
                     struct arena *arena, frame_list *frames);
    /* Says of each module where its names came from, so call it after the stacks. */
    void (*list_modules)(void *self, struct arena *arena, module_summary_list *out);
    /* A C++ type as its programmer wrote it, from the name in its std::type_info. */
    const char *(*name_type)(void *self, const char *mangled, struct arena *arena);
    void *self;
};
