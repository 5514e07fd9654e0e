/* The frames of a virtual thread that are frozen into StackChunks (oops/stackChunkOop.hpp). */
#pragma once

#include "hotspot/frames/frame.h"

#define FRAMES_IN_TRANSIT "its frames were being frozen or thawed"

/* Replaces `frames` by them, innermost first. Returns NULL if they are whole, and else why not. */
const char *chunk_walk(struct jvm *jvm, uint64_t vthread, uint64_t signature_mask,
                       frame_stack *frames);

/* Replaces `frames` by those of one chunk. False if they are not whole. */
bool chunk_walk_one(struct jvm *jvm, uint64_t object, frame_stack *frames);

/* A carrier's stack holds `*count` frames of its virtual thread, above the ContinuationEntry,
 * and `frozen` is what `chunk_walk` found. While the JVM moves frames from one to the other, some
 * are in both or in neither. Lowers `*count` to leave out the former; false if any are the latter.
 */
bool chunk_walk_join(struct jvm *jvm, const struct frame *mounted, size_t *count,
                     const frame_stack *frozen);

/* Whether a run of one or more Java frames begins where a virtual thread can be frozen, yet has no
 * enterSpecial frame. */
bool chunk_walk_lacks_entry(const struct frame *frames, size_t count);
