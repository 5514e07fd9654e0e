/* The monitors that a frame holds. Frames list them alike in every locking mode. */
#pragma once

#include "hotspot/frames/activation.h"

/* Sets the frame's locks, in `vm.names`. If the method is a class initializer, its class is added
 * to `jvm->initializers`. */
void monitors_of_frame(struct jvm *jvm, const struct activation *activation,
                       struct source_frame *frame);
/* A lock line about an object. */
struct frame_lock monitors_describe_lock(struct jvm *jvm, enum lock_action action, uint64_t object);
/* The object that an ObjectMonitor guards. */
uint64_t monitors_object_of(struct jvm *jvm, uint64_t monitor);
