/* Which words of a Java frame that stands at a call are references, on a stack or in a chunk.
 *
 * A compiled frame has an OopMap, which says exactly where they are. An interpreted one has
 * bytecodes that say the same of its variables, and its operands are at least in use. */
#pragma once

#include "hotspot/frames/debug_info.h"
#include "hotspot/frames/frame.h"
#include "hotspot/frames/variables.h"
#include "hotspot/objects/object_model.h"

/* At the end of a frame: the caller's fp, which may hold a reference, and the return address. */
enum { LINK_WORDS = 2 };

struct frame_words {
    VEC(struct frame_word {
        uint64_t address;
        bool narrow;
    }) found;
    bool has_all;        /* False if a register has one, and no callee is known to have saved it. */
    struct range locals; /* Where an interpreted frame's variables lie. */

    /* Private. */
    struct jvm *jvm;
    struct object_model *model;
    struct variable_finder variables;
    scope_value_list places;
    frame_stack frozen;
};

/* Both must outlive it. */
void frame_words_init(struct frame_words *words, struct jvm *jvm, struct object_model *model);
/* Frees what it holds. A zeroed one is allowed. */
void frame_words_free(struct frame_words *words);

/* Replaces `found` by the words of one of the frames, which lie in `stack`. False if the JVM has no
 * record of where that frame stands. */
bool frame_words_find(struct frame_words *words, const frame_stack *frames,
                      const struct frame *frame, struct range stack);

/* Gives the model a map of a chunk that has none, unless its frames cannot be read. No other thread
 * may use the model meanwhile. */
void frame_words_map_chunk(struct frame_words *words, const struct object *chunk);

/* The lowest slot that can hold one of a frame's references. */
uint64_t frame_words_start(const struct jvm *jvm, const struct frame *frame);

static inline bool frame_is_compiled(const struct frame *frame)
{
    return frame->site && frame->site->kind == SITE_COMPILED && frame->site->blob;
}

/* NULL for the newest frame, and for one that has called native code. */
static inline const struct frame *frame_callee(const frame_stack *frames, const struct frame *frame)
{
    return frame > frames->items && frame[-1].site ? frame - 1 : NULL;
}
