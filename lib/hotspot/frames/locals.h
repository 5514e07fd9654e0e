/* The values of a frame's `this`, arguments and local variables. They are the program's own data,
 * so a JVM reads them only after `locals_begin`. */
#pragma once

#include "hotspot/frames/activation.h"
#include "hotspot/frames/frame.h"

/* From now on `frame_describe` gives each Java frame its values. Warns of what will be missing. */
void locals_begin(struct jvm *jvm);
/* Takes `jvm->locals`, or NULL, before `jvm_close`. The values stay, in `vm.names`. */
void locals_end(struct locals *locals);

/* The address of slot 0 of the interpreted frame at `fp`; the others lie below it. 0 if unknown. */
uint64_t locals_first_slot(struct jvm *jvm, uint64_t fp, uint32_t slot_count);

/* Sets the values of one of the calls in a frame. The activation has no place to read them from if
 * the frame does not stand where the JVM has recorded them. `callee` may be NULL. */
void locals_of_call(struct jvm *jvm, const struct activation *activation, const struct frame *frame,
                    const struct frame *callee, const struct site_call *call,
                    struct source_frame *out);
