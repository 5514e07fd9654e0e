/* All the objects of a full core: the class, size and references of any of them.
 *
 * Opening prepares a shape for each class, through the vm's reader. The other functions read only
 * those shapes and the core's direct memory, and change nothing, so any number of threads may call
 * them at once. They trust no byte: an address that holds no object is refused, never followed. */
#pragma once

#include "base/addrmap.h"
#include "core/direct_memory.h"
#include "hotspot/objects/classes.h"

/* For what is done to each object of a heap. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* A mark, a class and a length. */
enum { MAX_HEADER = 2 * sizeof(uint64_t) + sizeof(uint32_t) };

enum shape_kind {
    SHAPE_INSTANCE,
    SHAPE_OBJECT_ARRAY,
    SHAPE_PRIMITIVE_ARRAY,
    SHAPE_MIRROR,      /* A java.lang.Class, which its class's static fields follow. */
    SHAPE_STACK_CHUNK, /* Frames of a virtual thread follow its fields. */
};

/* How a slot holds its object. All but the first are the referent of a java.lang.ref.Reference. */
enum reference_strength {
    REFERENCE_STRONG,
    REFERENCE_SOFT,
    REFERENCE_FINAL,
    REFERENCE_WEAK,
    REFERENCE_PHANTOM
};

/* What the objects of one class have in common. */
struct shape {
    uint32_t size; /* Of an instance, or of what precedes an array's elements. */
    uint32_t offset_count;
    const uint32_t *offsets; /* Of its reference fields, inherited and injected ones too. */
    enum shape_kind kind;
    enum reference_strength strength; /* Of the first of those fields. */
    uint8_t element_shift;
    bool is_class_loader;
    uint32_t index; /* In the model's `shapes`, and of its class in `classes`. */
};

struct object {
    uint64_t address;
    const uint8_t
        *bytes; /* All `size` of them; NULL if they do not lie side by side in the core. */
    const struct shape *shape;
    uint64_t size;   /* The shallow size, as the JVM counts it. */
    uint32_t length; /* Of an array, or in words of a chunk's stack. */
    /* Its slots, which may hold references, are numbered: first those of `shape->offsets`, then an
     * array's elements, a mirror's static fields, or the places in a chunk's stack. */
    uint32_t slot_count;
    const struct chunk_map *map; /* Private. */
};

/* An array whose new copy has lent its length to the collector. */
struct shortened_array {
    uint64_t copy, original;
};

struct object_model {
    java_class_list classes;
    VEC(struct shape) shapes;
    bool classes_are_whole; /* False if the JVM's lists of classes were damaged. */

    struct direct_memory memory; /* The Java heap; each object lies in `memory.span`. */
    unsigned alignment_shift;    /* LogMinObjAlignmentInBytes */
    enum gc_motion motion;

    /* Private. */
    struct compression oops, klasses;
    uint8_t word, slot_size, header_size, header_klass_shift;
    struct shape_entry {
        uint64_t class_word;
        const struct shape *shape;
    } * table; /* Open-addressed, and at most a quarter full. */
    unsigned table_shift;
    uint32_t mirror_size_at, mirror_statics_at, chunk_size_at, chunk_sp_at, chunk_flags_at;
    VEC(struct shortened_array) shortened; /* Sorted. */
    struct addrmap chunk_maps;             /* By the identity of the chunk. */
    bool coloured;
    struct zgc zgc;
    struct direct_memory outside; /* For ZGC, whose forwarding tables are not in the heap. */
    struct memory outside_reader;
    struct arena arena;
};

/* NULL, with the cause, unless the target is a full core with a heap and classes. The heap must
 * outlive the model. */
struct object_model *object_model_open(struct java_heap *heap, struct error *error);
/* NULL is allowed. */
void object_model_close(struct object_model *model);
/* The last step of opening, by itself for heaps that tests build: fills the table that leads from a
 * header to the shape of each of `classes`. */
void object_model_index(struct object_model *model);

/* Likewise for a young pause of G1: searches the whole heap for arrays that it has shortened. */
void object_model_find_shortened(struct object_model *model);

/* From the full-width oop in a handle or in a field of the JVM's own. */
static inline uint64_t object_from_handle(const struct object_model *model, uint64_t oop)
{
    return model->coloured ? zgc_load(&model->zgc, oop) : oop;
}

/* From a word of a frame, which may be anything: the object that it seems to lead to, or 0. Under
 * generational ZGC, `colour` is that of the frame, or 0 if that is unknown. */
uint64_t object_from_guess(const struct object_model *model, uint64_t value, uint64_t colour);

/* A chunk that no collection has given a bitmap can be given a map, from a walk of its frames. It
 * begins as zeros, and `set` notes a reference at an address. `add` copies it, and changes the
 * model: no other thread may use that meanwhile, and the chunk must be read again. */
size_t object_chunk_map_size(const struct object *chunk);
void object_chunk_map_set(const struct object_model *model, const struct object *chunk,
                          uint8_t *map, uint64_t address, bool narrow);
void object_chunk_map_add(struct object_model *model, const struct object *chunk,
                          const uint8_t *map);

/* Private: the rare cases of the functions below. */
uint64_t object_forwardee(const struct object_model *model, uint64_t address);
bool object_read_moving(const struct object_model *model, uint64_t address, struct object *out);
bool object_read_last(const struct object_model *model, uint64_t address, const uint8_t *bytes,
                      uint64_t room, struct object *out);
bool object_chunk_is_mapped(const struct object_model *model, const struct object *chunk);
bool object_measure_tail(const struct object_model *model, struct object *object);
uint64_t object_chunk_slot(const struct object_model *model, const struct object *chunk,
                           uint32_t place);
uint64_t object_uint_in_pieces(const struct object_model *model, uint64_t address, size_t width);

/* Private: an unaligned integer of 4 or 8 bytes. */
static inline uint64_t object_load(const uint8_t *bytes, size_t width)
{
    uint32_t narrow;
    uint64_t wide;
    return width == sizeof narrow ? (memcpy(&narrow, bytes, sizeof narrow), narrow)
                                  : (memcpy(&wide, bytes, sizeof wide), wide);
}

/* Private: where the search of the table begins. */
static inline uint64_t object_class_hash(const struct object_model *model, uint64_t class_word)
{
    return class_word * UINT64_C(0x9e3779b97f4a7c15) >> model->table_shift;
}

/* Private: NULL if the header names no known class. */
static inline const struct shape *object_shape(const struct object_model *model,
                                               const uint8_t *header)
{
    const uint64_t class_word =
        model->header_klass_shift
            ? object_load(header, 8) >> model->header_klass_shift
            : object_load(header + model->word, model->header_size - model->word);
    const struct shape_entry *entry = &model->table[object_class_hash(model, class_word)];
    while (entry->shape && entry->class_word != class_word)
        entry++;
    return entry->shape;
}

/* Private: `bytes` has `room` bytes of the object, and `header` at least MAX_HEADER. */
static ALWAYS_INLINE bool object_decode(const struct object_model *model, uint64_t address,
                                        const uint8_t *header, const uint8_t *bytes, uint64_t room,
                                        struct object *out)
{
    const uint64_t alignment = UINT64_C(1) << model->alignment_shift;
    const struct shape *shape = object_shape(model, header);
    /* While nothing moves, a copy that is still forwarded was left behind by an earlier pause. */
    if (!shape || ((header[0] & MARK_BITS) == MARK_FORWARDED && model->motion == GC_STILL &&
                   object_forwardee(model, address) != address))
        return false;
    *out = (struct object){address, NULL, shape, shape->size, 0, shape->offset_count, NULL};
    if (shape->kind == SHAPE_OBJECT_ARRAY || shape->kind == SHAPE_PRIMITIVE_ARRAY) {
        out->length = (uint32_t)object_load(header + model->header_size, 4);
        out->size =
            align_up(shape->size + ((uint64_t)out->length << shape->element_shift), alignment);
        out->slot_count = shape->kind == SHAPE_OBJECT_ARRAY ? out->length : 0;
    } else if (shape->kind != SHAPE_INSTANCE && !object_measure_tail(model, out)) {
        return false;
    }
    if (out->size <= room)
        out->bytes = bytes;
    return out->length <= INT32_MAX &&
           (out->bytes || direct_memory_find(&model->memory, address + out->size - 1));
}

/* Private: `object_read` of the very bytes at an address. */
static ALWAYS_INLINE bool object_read_in_place(const struct object_model *model, uint64_t address,
                                               struct object *out)
{
    const struct direct_extent *extent = direct_memory_find(&model->memory, address);
    if (!extent || address & ((UINT64_C(1) << model->alignment_shift) - 1))
        return false;
    const uint64_t room = extent->end - address;
    const uint8_t *bytes = extent->bytes + (address - extent->start);
    return room < MAX_HEADER ? object_read_last(model, address, bytes, room, out)
                             : object_decode(model, address, bytes, bytes, room, out);
}

/* Begins to fetch an object. Any address is allowed. */
static ALWAYS_INLINE void object_prefetch(const struct object_model *model, uint64_t address)
{
    enum { USUAL_SIZE = 32 }; /* Half of such objects end in the next line of the cache. */
    const uint8_t *bytes = direct_memory_at(&model->memory, address, USUAL_SIZE);
    if (bytes) {
        __builtin_prefetch(bytes);
        __builtin_prefetch(bytes + USUAL_SIZE - 1);
    }
}

/* The object that a reference leads to, from the copy that is whole. False if there is none: the
 * address is outside the heap, names no known class, or its object would end outside. */
static ALWAYS_INLINE bool object_read(const struct object_model *model, uint64_t address,
                                      struct object *out)
{
    return model->motion == GC_COPYING || model->motion == GC_EVACUATING
               ? object_read_moving(model, address, out)
               : object_read_in_place(model, address, out);
}

static inline bool object_chunk_needs_map(const struct object_model *model,
                                          const struct object *object)
{
    return object->shape->kind == SHAPE_STACK_CHUNK && !object_chunk_is_mapped(model, object);
}

/* One address for all copies of an object that is being moved. */
static inline uint64_t object_identity(const struct object_model *model, uint64_t address)
{
    return model->motion == GC_COPYING || model->motion == GC_EVACUATING
               ? object_forwardee(model, address)
               : address;
}

/* 4 or 8 bytes at an offset, all of which lie inside the object. */
static inline uint64_t object_uint(const struct object_model *model, const struct object *object,
                                   uint64_t offset, size_t width)
{
    return object->bytes ? object_load(object->bytes + offset, width)
                         : object_uint_in_pieces(model, object->address + offset, width);
}

/* Where the reference at an offset inside the object leads; 0 if it is null. */
static inline uint64_t object_reference_at(const struct object_model *model,
                                           const struct object *object, uint64_t offset)
{
    const uint64_t value = object_uint(model, object, offset, model->slot_size);
    return model->oops.enabled ? compression_decode(&model->oops, value)
                               : object_from_handle(model, value);
}

/* Where a slot lies in an object, by which its field can be named. Not for a chunk's stack. */
static inline uint64_t object_slot_offset(const struct object_model *model,
                                          const struct object *object, uint32_t slot)
{
    const struct shape *shape = object->shape;
    return slot < shape->offset_count
               ? shape->offsets[slot]
               : shape->size + (uint64_t)(slot - shape->offset_count) * model->slot_size;
}

/* Where the reference in a slot below `slot_count` leads; 0 if it is null. The slots of a chunk
 * that needs a map are guesses. */
static inline uint64_t object_slot(const struct object_model *model, const struct object *object,
                                   uint32_t slot)
{
    const struct shape *shape = object->shape;
    if (shape->kind == SHAPE_STACK_CHUNK && slot >= shape->offset_count)
        return object_chunk_slot(model, object, slot - shape->offset_count);
    return object_reference_at(model, object, object_slot_offset(model, object, slot));
}

/* Where the slots from `first` up to `end` lead, but for those that are null. Returns how many it
 * has put in `out`, which needs space for all. */
static ALWAYS_INLINE uint32_t object_targets(const struct object_model *model,
                                             const struct object *object, uint32_t first,
                                             uint32_t end, uint64_t *restrict out)
{
    uint32_t count = 0;
    if (model->oops.enabled && object->bytes && object->shape->kind != SHAPE_STACK_CHUNK)
        for (uint32_t slot = first; slot < end; slot++) {
            const uint64_t narrow =
                object_load(object->bytes + object_slot_offset(model, object, slot), NARROW_SIZE);
            out[count] = model->oops.base + (narrow << model->oops.shift);
            count += narrow != 0;
        }
    else
        for (uint32_t slot = first; slot < end; slot++) {
            out[count] = object_slot(model, object, slot);
            count += out[count] != 0;
        }
    return count;
}

/* How that slot holds its object. */
static inline enum reference_strength object_slot_strength(const struct object *object,
                                                           uint32_t slot)
{
    return slot ? REFERENCE_STRONG : object->shape->strength;
}
