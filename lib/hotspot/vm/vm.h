/* One reading of a JVM: its tables resolved to the items that the decoder uses, and its memory.
 *
 * JDKs are told apart by which items exist, and under what names. The items are listed in
 * items_*.def, each with its names in order of preference.
 *
 * Caps on single chains still multiply, so a whole reading also has an allowance of effort, which
 * every read of `memory` and every kept byte draws on. When it is used up, all reads fail. */
#pragma once

#include "base/ranges.h"
#include "hotspot/vm/layouts.h"
#include "hotspot/vm/tables.h"

enum vm_item {
#define VM_ITEM(kind, id, names) id,
#include "hotspot/vm/items_code.def"
#include "hotspot/vm/items_info.def"
#include "hotspot/vm/items_model.def"
#include "hotspot/vm/items_objects.def"
#include "hotspot/vm/items_symbols.def"
#undef VM_ITEM
    VM_ITEM_COUNT
};

struct vm {
    const struct target *target;
    const struct memory *memory; /* Always `metered`, so a vm must not be moved. */
    struct memory metered;
    uint64_t effort_left;
    const struct vm_tables *tables;
    struct arena *names; /* Holds every string that the decoder returns. */
    uint64_t word;       /* The target's word size. */
    uint64_t release;    /* 17 for JDK 17; 0 if unknown. */
    uint8_t unsigned5_excess;
    bool doubts[LAYOUT_COUNT];
    struct {
        bool present;
        bool missed; /* It was read although it is absent. */
        struct vm_field field;
    } items[VM_ITEM_COUNT];
};

/* `names` may be NULL if no text will be read. */
void vm_init(struct vm *vm, const struct target *target, const struct vm_tables *tables,
             struct arena *names);
/* Warns of each absent item that was needed, of doubts, and of an allowance that ran out. Test with
 * `vm_has` the items that a JDK may lack. */
void vm_warn_of_gaps(const struct vm *vm, struct diagnostics *diagnostics);

/* For a byte that is kept, or for about as much work as half a read. */
static inline void vm_spend(struct vm *vm, uint64_t effort)
{
    vm->effort_left -= MIN(vm->effort_left, effort);
}

/* Whether this JVM exports the item. Asking does not count it as missed. */
static inline bool vm_has(const struct vm *vm, enum vm_item item)
{
    return vm->items[item].present;
}

/* A FIELD of the structure at `base`, which a static or a SYMBOL ignores. Signed types are
 * sign-extended. False, with `*out` 0, if the item is absent, `base` is 0 or the memory is
 * unreadable. */
bool vm_read(struct vm *vm, enum vm_item item, uint64_t base, uint64_t *out);
/* The same, where failure and zero mean the same. */
uint64_t vm_get(struct vm *vm, enum vm_item item, uint64_t base);
/* The address of a FIELD; 0 if the item is absent or `base` is 0. */
uint64_t vm_at(struct vm *vm, enum vm_item item, uint64_t base);
/* A SIZE, a CONSTANT, or a FIELD's offset; 0 if absent. */
uint64_t vm_value(struct vm *vm, enum vm_item item);
/* The same, for one that some JDKs have but do not export. */
static inline uint64_t vm_value_or(const struct vm *vm, enum vm_item item, uint64_t unexported)
{
    return vm_has(vm, item) ? vm->items[item].field.place : unexported;
}
/* The value of a FLAG of `width` bytes; 0 if this JVM has no such flag. */
uint64_t vm_flag(const struct vm *vm, enum vm_item item, size_t width);

/* What a JavaThreadState says that a thread executes. A transition is made by the JVM's own code.
 */
enum vm_state {
    VM_STATE_UNKNOWN,
    VM_STATE_STARTING,
    VM_STATE_JAVA,
    VM_STATE_VM,
    VM_STATE_NATIVE,
    VM_STATE_BLOCKED,
    VM_STATE_WAKING, /* In the JVM, on its way out of the last two. */
};

/* From the value of JavaThread::_thread_state. */
enum vm_state vm_state_of(const struct vm *vm, uint64_t number);

/* The stack of a JavaThread. Empty if unknown. */
struct range vm_thread_stack(struct vm *vm, uint64_t vm_thread);
/* The later part of a JavaThread, from _saved_exception_pc on (runtime/javaThread.hpp), in which
 * the fields that are not exported must be sought. */
struct range vm_thread_tail(struct vm *vm, uint64_t vm_thread);

/* Reads HotSpot's compressed integers. After a failure every read gives 0. */
struct vm_stream {
    const struct vm *vm;
    uint64_t position;
    bool failed;
};

/* CompressedReadStream's read_byte, read_int and read_signed_int (code/compressedStream.hpp). */
uint8_t vm_stream_byte(struct vm_stream *stream);
uint32_t vm_stream_unsigned(struct vm_stream *stream);
int32_t vm_stream_signed(struct vm_stream *stream);
