/* What the decoder assumes of HotSpot beyond its tables, and whether this JVM agrees.
 *
 * A JDK that we have never seen may have changed any of these. One that fails its check is doubted:
 * nothing is read by it, and the report says what is left out. */
#pragma once

#include "base/diagnostics.h"

/* The low bits of a markWord (markWord.hpp; markOop.hpp until JDK 13). */
enum { MARK_STACK_LOCKED, MARK_UNLOCKED, MARK_INFLATED, MARK_FORWARDED, MARK_BITS = 3 };
enum { MARK_BIASED = 5, MARK_BIAS_BITS = 7 };

/* Klass::_lh_header_size_shift (klass.hpp). */
enum { LAYOUT_HEADER_SHIFT = 16 };

enum vm_layout {
    LAYOUT_FIELDS,        /* FieldInfoStream */
    LAYOUT_SOME_FIELDS,   /* That of one class, with FieldFlags that are new to us */
    LAYOUT_MARKS,         /* The lock bits of a markWord */
    LAYOUT_ARRAYS,        /* The parts of an array's Klass::_layout_helper */
    LAYOUT_FLAT_ARRAYS,   /* Those of value objects that hold references */
    LAYOUT_FRAMES,        /* The slots of an interpreted frame */
    LAYOUT_THREAD_STATES, /* JavaThreadState */
    LAYOUT_COUNT
};

struct vm;

/* Compares the numbers that are compiled into the decoder, for speed, with those that the tables
 * export. Reads no memory. */
void vm_check_constants(struct vm *vm);
/* Warns of each layout that is doubted, and of a JDK that is newer than any we have run. */
void vm_warn_of_doubts(const struct vm *vm, struct diagnostics *diagnostics);
