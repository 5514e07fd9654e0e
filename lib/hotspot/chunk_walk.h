/* The frames of a virtual thread that are frozen into the Java heap. */
#pragma once

#include "hotspot/frame.h"

/* Appends them, innermost first. Returns NULL if they are whole, and else why not. */
const char *chunk_walk(struct jvm *jvm, uint64_t vthread, uint64_t signature_mask,
                       frame_stack *frames);
