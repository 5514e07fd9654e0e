/* Single Java objects, in every layout and under every collector. They are read through the vm's
 * own reader, so this serves live processes and packs too, but only one thread. To read a whole
 * heap, see object_model.h.
 *
 * An object is the address of a copy that can be read and has a sane class, or 0. Every function
 * here, in klass.h and in fields.h takes 0 and gives 0, NULL or false for it, so a chain of fields
 * needs one check, at its end. */
#pragma once

#include "base/addrmap.h"
#include "hotspot/objects/collector.h"

/* Of a method's access flags. */
enum { ACCESS_STATIC = 0x8, ACCESS_SYNCHRONIZED = 0x20, ACCESS_NATIVE = 0x100 };

/* Where a reference outside an object lies. */
struct oop_home {
    uint64_t chunk;     /* The StackChunk that holds the frame, or 0 on a thread's stack. */
    uint64_t vm_thread; /* Whose stack that is; 0 if unknown. */
    uint64_t sp;        /* Of the frame, as its callee has extended it; 0 in the thread itself. */
};

/* Of a narrowOop and of a narrowKlass. */
enum { NARROW_SIZE = 4 };

/* CompressedOops, or CompressedKlassPointers. */
struct compression {
    bool enabled;
    uint64_t base, shift;
};

struct java_heap {
    struct vm *vm;
    struct gc gc;
    struct compression oops, klasses;
    uint64_t header_klass_shift; /* markWord::klass_shift with compact headers; else 0. */

    /* Every read of a field checks the object's class, mostly of one that was just checked. */
    struct recent_object {
        uint64_t object;
        struct klass *klass;
    } recent[64];
    struct addrmap klass_records; /* Klass to struct klass. */
    struct addrmap modules;       /* java.lang.Module to its text. */
};

/* Finds the collector and the layout of objects. Cannot fail. */
void java_heap_init(struct java_heap *heap, struct vm *vm);
/* Frees the records of classes; their names stay, in `vm->names`. */
void java_heap_deinit(struct java_heap *heap);

/* Whether a full collection may be under way. A reference may then lead to a sane but wrong object,
 * so what is read needs a proof of its own. */
static inline bool heap_is_sliding(const struct java_heap *heap)
{
    return heap->gc.motion == GC_SLIDING;
}

/* Whether a pause may be moving objects, or have their mark words in use. */
static inline bool heap_is_moving_in_pause(const struct java_heap *heap)
{
    return heap->gc.in_pause && heap->gc.motion != GC_STILL;
}

/* Reads nothing. Always false with ZGC, whose heap is not one range. */
static inline bool heap_contains(const struct java_heap *heap, uint64_t address)
{
    return range_contains(heap->gc.reserved, address);
}

/* The full address; 0 stays 0. */
static inline uint64_t compression_decode(const struct compression *compression, uint64_t narrow)
{
    return narrow ? compression->base + (narrow << compression->shift) : 0;
}

/* The bytes that a reference takes in an object. */
static inline uint64_t oop_size(const struct java_heap *heap)
{
    return heap->oops.enabled ? NARROW_SIZE : heap->vm->word;
}

/* The bytes of an oopDesc (oop.hpp): its mark word and class. An array's length follows them. */
static inline uint64_t oop_header_size(const struct java_heap *heap)
{
    const uint64_t word = heap->vm->word;
    return word + (heap->header_klass_shift ? 0 : heap->klasses.enabled ? NARROW_SIZE : word);
}

/* The mark word; 0 if it is unreadable, or its form is in doubt. */
uint64_t oop_mark(const struct java_heap *heap, uint64_t object);
/* Whether the mark word shows a lock, or a bias that may be one. */
bool oop_seems_locked(const struct java_heap *heap, uint64_t object);
/* NULL if there is no sane class. */
struct klass *oop_klass(struct java_heap *heap, uint64_t object);
/* The same for all copies of an object that is being moved. */
uint64_t oop_identity(struct java_heap *heap, uint64_t object);

/* From a reference in an object. False if it is unreadable or leads nowhere; null is true. */
bool oop_load(struct java_heap *heap, uint64_t slot, uint64_t *object);
/* The two halves of that, for reading many objects in the order of their addresses. The first reads
 * only the slot, and gives an address that is not yet an object. */
bool oop_peek(const struct java_heap *heap, uint64_t slot, uint64_t *address);
uint64_t oop_follow(struct java_heap *heap, uint64_t slot, uint64_t address);
/* From a field of the JVM's own, which holds an oop or else an OopHandle. */
uint64_t oop_in_vm_field(struct java_heap *heap, enum vm_item item, uint64_t base, bool is_handle);
/* Whether the tables declare the field as an OopHandle. */
bool oop_is_handle(const struct java_heap *heap, enum vm_item item);
/* From a value in a frame, a register, a LockStack or an nmethod. `locked` says that the object is
 * known to be locked, which helps to choose between two that ZGC has had at one address. */
uint64_t oop_from_frame(struct java_heap *heap, const struct oop_home *home, uint64_t value,
                        bool narrow, bool locked);

struct java_array {
    uint64_t data, length, element_size;
};

/* False unless the object is an array of primitives or of references. */
bool oop_array(struct java_heap *heap, uint64_t object, struct java_array *out);
