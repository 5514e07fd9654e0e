#include "hotspot/objects/object_model.h"

#include "hotspot/objects/stack_chunk.h"

/* An OopMapBlock (instanceKlass.hpp) is two u4: an offset, and a count of references from there. */
enum { OOP_MAP_BLOCK_SIZE = 8, MAX_REFERENCE_FIELDS = 1 << 18 };
enum { MIN_ALIGNMENT_SHIFT = 3, MAX_ALIGNMENT_SHIFT = 8 };

typedef VEC(uint32_t) offset_list;

struct chunk_map {
    size_t size; /* In a damaged heap, two copies of one chunk may differ in it. */
    uint8_t bytes[];
};

/* The boot classes whose objects, and those of their subclasses, the JVM treats in its own way. */
static const struct {
    const char *name;
    struct shape traits;
} SPECIAL_CLASSES[] = {
    {"java.lang.Class", {.kind = SHAPE_MIRROR}},
    {"java.lang.ClassLoader", {.is_class_loader = true}},
    {"jdk.internal.vm.StackChunk", {.kind = SHAPE_STACK_CHUNK}},
    {"java.lang.ref.SoftReference", {.strength = REFERENCE_SOFT}},
    {"java.lang.ref.FinalReference", {.strength = REFERENCE_FINAL}},
    {"java.lang.ref.WeakReference", {.strength = REFERENCE_WEAK}},
    {"java.lang.ref.PhantomReference", {.strength = REFERENCE_PHANTOM}},
};

/* Sets `*special` to the class in that table that `klass` is or extends, if there is one. */
static struct shape inherited_traits(struct java_heap *heap, uint64_t klass, uint64_t *special)
{
    const char *name;
    for (unsigned depth = 0; depth < MAX_SUPERCLASSES && (name = klass_name(heap, klass));
         depth++) {
        *special = klass;
        for (size_t i = 0; i < ARRAY_SIZE(SPECIAL_CLASSES); i++)
            if (strcmp(name, SPECIAL_CLASSES[i].name) == 0)
                return SPECIAL_CLASSES[i].traits;
        klass = vm_get(heap->vm, KLASS_SUPER, klass);
    }
    return (struct shape){0};
}

/* InstanceKlass::start_of_nonstatic_oop_maps: they follow the vtable and the itable. JDK 8, which
 * alone exports no loader's classes, pads each of the three to 8 bytes. */
static uint64_t start_of_oop_maps(struct vm *vm, uint64_t klass)
{
    const uint64_t padding = vm_has(vm, LOADER_KLASSES) ? vm->word : 8;
    return klass + align_up(vm_value(vm, INSTANCE_KLASS_SIZE), padding) +
           align_up(vm_get(vm, KLASS_VTABLE_WORDS, klass) * vm->word, padding) +
           align_up(vm_get(vm, KLASS_ITABLE_WORDS, klass) * vm->word, padding);
}

/* Leaves out what would lie outside an instance, so that reading a slot needs no check. */
static bool add_offset(const struct object_model *model, const struct shape *shape, uint64_t offset,
                       offset_list *offsets)
{
    if (offset < model->header_size || offset + model->slot_size > shape->size ||
        offsets->count == MAX_REFERENCE_FIELDS)
        return false;
    VEC_PUSH(offsets, (uint32_t)offset);
    return true;
}

static void add_oop_maps(const struct object_model *model, struct vm *vm, uint64_t klass,
                         const struct shape *shape, offset_list *offsets)
{
    const uint64_t start = start_of_oop_maps(vm, klass);
    const uint64_t size = vm_get(vm, KLASS_OOP_MAP_WORDS, klass) * vm->word;
    for (uint64_t at = 0, block;
         at < size && memory_uint(vm->memory, start + at, OOP_MAP_BLOCK_SIZE, &block) &&
         block >> 32;
         at += OOP_MAP_BLOCK_SIZE)
        for (uint64_t i = 0; i < block >> 32; i++)
            if (!add_offset(model, shape, (uint32_t)block + i * model->slot_size, offsets))
                return;
}

/* InstanceRefKlass::update_nonstatic_oop_maps takes `referent` and `discovered` out of the maps,
 * and in JDK 8 also `next`, which links the references in a queue. */
static void add_reference_fields(const struct object_model *model, struct vm *vm, uint64_t special,
                                 struct shape *shape, offset_list *offsets)
{
    const uint64_t reference = vm_get(vm, KLASS_SUPER, special);
    if (!add_offset(model, shape, field_offset(vm, reference, "referent"), offsets))
        shape->strength = REFERENCE_STRONG;
    if (!vm_has(vm, LOADER_KLASSES))
        add_offset(model, shape, field_offset(vm, reference, "next"), offsets);
}

/* Of an array whose elements are value objects that lie flat in it. */
static bool may_hold_references(struct vm *vm, uint64_t klass)
{
    uint64_t words;
    return !vm_read(vm, KLASS_OOP_MAP_WORDS, vm_get(vm, ARRAY_ELEMENT_KLASS, klass), &words) ||
           words;
}

static struct shape read_shape(struct object_model *model, struct java_heap *heap, uint64_t klass)
{
    struct vm *vm = heap->vm;
    const int32_t layout = klass_at(heap, klass)->layout;
    if (layout < 0) {
        const enum array_elements elements = layout_elements(vm, layout);
        const bool of_objects = elements == ELEMENTS_REFERENCES;
        vm->doubts[LAYOUT_FLAT_ARRAYS] |=
            elements == ELEMENTS_OTHER && may_hold_references(vm, klass);
        return (struct shape){.kind = of_objects ? SHAPE_OBJECT_ARRAY : SHAPE_PRIMITIVE_ARRAY,
                              .size = MAX(layout_header_size(layout), model->header_size + 4U),
                              .element_shift = of_objects ? (uint8_t)__builtin_ctz(model->slot_size)
                                                          : layout_element_shift(layout)};
    }
    uint64_t special = 0;
    struct shape shape = inherited_traits(heap, klass, &special);
    shape.size = (uint32_t)MAX(align_down((uint32_t)layout, model->word), model->header_size);
    if (shape.kind == SHAPE_STACK_CHUNK) {
        model->chunk_size_at = field_offset(vm, special, "size");
        model->chunk_sp_at = field_offset(vm, special, "sp");
        model->chunk_flags_at = field_offset(vm, special, "flags");
    }
    AUTO_VEC offset_list offsets = {0};
    if (shape.strength != REFERENCE_STRONG)
        add_reference_fields(model, vm, special, &shape, &offsets);
    add_oop_maps(model, vm, klass, &shape, &offsets);
    vm_spend(vm, offsets.count * sizeof *offsets.items);
    shape.offset_count = (uint32_t)offsets.count;
    if (offsets.count)
        shape.offsets =
            arena_copy(&model->arena, offsets.items, offsets.count * sizeof *offsets.items);
    return shape;
}

void object_model_index(struct object_model *model)
{
    const size_t count = model->shapes.count;
    model->table_shift = (unsigned)__builtin_clzll(4 * count + 1);
    /* The room after the last bucket spares a search from wrapping around. */
    model->table =
        xcalloc((size_t)(UINT64_MAX >> model->table_shift) + count + 2, sizeof *model->table);
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t klass = model->classes.items[i].klass;
        const uint64_t class_word = (klass - model->klasses.base) >> model->klasses.shift;
        model->shapes.items[i].index = i;
        /* Abstract classes may lie outside the class space, and no header can name those. */
        if (compression_decode(&model->klasses, class_word) != klass)
            continue;
        struct shape_entry *entry = &model->table[object_class_hash(model, class_word)];
        while (entry->shape)
            entry++;
        *entry = (struct shape_entry){class_word, &model->shapes.items[i]};
    }
}

static size_t read_outside(void *source, uint64_t address, void *out, size_t size)
{
    return direct_memory_read(source, address, out, size) ? size : 0;
}

static bool map_heap(struct object_model *model, const struct java_heap *heap, struct error *error)
{
    const struct target *target = heap->vm->target;
    struct range range = heap->gc.reserved;
    if (model->coloured) {
        model->outside_reader = (struct memory){read_outside, &model->outside, model->word};
        model->zgc = heap->gc.zgc;
        model->zgc.memory = &model->outside_reader;
        /* ZAddressHeapBase, or with one generation the view of the heap that is good just now. */
        range.start = model->zgc.generational ? model->zgc.offset_mask + 1 : model->zgc.good_mask;
        range.end = range.start + model->zgc.offset_mask + 1;
        if (!direct_memory_open(target, (struct range){0, UINT64_MAX}, &model->outside, error))
            return false;
    }
    return direct_memory_open(target, range, &model->memory, error) &&
           (model->memory.extents.count ||
            error_set(error, "the core holds no Java heap; take one with `snapcore PID`"));
}

/* The place of the oop maps is not exported. Those of String must list its field `value`. */
static bool are_oop_maps_found(const struct object_model *model, struct vm *vm)
{
    for (size_t i = 0; i < model->classes.count; i++) {
        const struct java_class *each = &model->classes.items[i];
        const struct shape *shape = &model->shapes.items[i];
        if (!each->loader && strcmp(each->name, "java.lang.String") == 0)
            return shape->offset_count &&
                   shape->offsets[0] == field_offset(vm, each->klass, "value");
    }
    return true;
}

static bool check_layouts(const struct object_model *model, struct vm *vm, struct error *error)
{
    return (!vm->doubts[LAYOUT_MARKS] && !vm->doubts[LAYOUT_ARRAYS] &&
            are_oop_maps_found(model, vm)) ||
           error_set(error, "this JVM's objects are damaged, or in a form that needs a newer "
                            "corestack; take a heap dump with `jcmd PID GC.heap_dump FILE`");
}

static bool read_classes(struct object_model *model, struct java_heap *heap, struct error *error)
{
    model->classes_are_whole = classes_list(heap, &model->classes);
    VEC_EACH (each, &model->classes) {
        const struct shape shape = read_shape(model, heap, each->klass);
        VEC_PUSH(&model->shapes, shape);
    }
    object_model_index(model);
    return (model->classes.count && heap->vm->effort_left) ||
           error_set(error,
                     "the JVM's classes cannot be read; the core may be damaged or cut short");
}

struct object_model *object_model_open(struct java_heap *heap, struct error *error)
{
    struct vm *vm = heap->vm;
    /* A 32-bit JVM has no such flag. */
    const unsigned shift =
        (unsigned)__builtin_ctzll(vm_flag(vm, OBJECT_ALIGNMENT, 4) | 1 << MAX_ALIGNMENT_SHIFT);
    struct object_model *model = xmalloc(sizeof *model);
    *model = (struct object_model){

        .alignment_shift =
            vm_has(vm, OBJECT_ALIGNMENT) ? MAX(shift, MIN_ALIGNMENT_SHIFT) : MIN_ALIGNMENT_SHIFT,
        .motion = heap->gc.motion,
        .oops = heap->oops,
        .klasses = heap->klasses,
        .word = (uint8_t)vm->word,
        .slot_size = (uint8_t)oop_size(heap),
        .header_size = (uint8_t)oop_header_size(heap),
        .header_klass_shift = (uint8_t)heap->header_klass_shift,
        .mirror_size_at = (uint32_t)vm_get(vm, MIRROR_SIZE_OFFSET, 0),
        .mirror_statics_at = (uint32_t)vm_get(vm, MIRROR_STATICS_OFFSET, 0),
        .coloured = heap->gc.collector->colours_pointers};
    if (!map_heap(model, heap, error) || !read_classes(model, heap, error) ||
        !check_layouts(model, vm, error)) {
        object_model_close(model);
        return NULL;
    }
    if (model->motion == GC_COPYING && heap->gc.collector->borrows_new_length)
        object_model_find_shortened(model);
    return model;
}

void object_model_close(struct object_model *model)
{
    if (!model)
        return;
    VEC_FREE(&model->classes);
    VEC_FREE(&model->shapes);
    VEC_FREE(&model->shortened);
    addrmap_free(&model->chunk_maps);
    free(model->table);
    direct_memory_close(&model->memory);
    direct_memory_close(&model->outside);
    arena_free(&model->arena);
    free(model);
}

uint64_t object_uint_in_pieces(const struct object_model *model, uint64_t address, size_t width)
{
    uint64_t value = 0;
    return direct_memory_read(&model->memory, address, &value, width) ? value : 0;
}

bool object_read_last(const struct object_model *model, uint64_t address, const uint8_t *bytes,
                      uint64_t room, struct object *out)
{
    uint8_t header[MAX_HEADER] = {0};
    direct_memory_read(&model->memory, address, header, sizeof header);
    return object_decode(model, address, header, bytes, room, out);
}

/* A mark that leads out of the heap is no forwarding: ParNew claims an object with the address 4,
 * and a heap walk by JVMTI marks one with none. */
uint64_t object_forwardee(const struct object_model *model, uint64_t address)
{
    const uint8_t *header = direct_memory_at(&model->memory, address, model->word);
    const uint64_t mark = header ? object_load(header, model->word) : 0;
    const uint64_t copy = mark & ~(uint64_t)MARK_BITS;
    return (mark & MARK_BITS) == MARK_FORWARDED && range_contains(model->memory.span, copy)
               ? copy
               : address;
}

/* Forwarding that an earlier pause left in a free region may lead to another array by now. The
 * proof is that the collector has not yet touched the elements past the borrowed length. */
static bool is_shortened(const struct object_model *model, struct shortened_array pair)
{
    enum { COMPARED = 256 };
    struct object original, copy;
    if (!object_read_in_place(model, pair.original, &original) ||
        original.shape->kind != SHAPE_OBJECT_ARRAY ||
        !object_read_in_place(model, pair.copy, &copy) || copy.shape != original.shape ||
        copy.length >= original.length)
        return false;
    const uint64_t offset = object_slot_offset(model, &copy, copy.length);
    const size_t size = MIN(original.length - copy.length, COMPARED) * (size_t)model->slot_size;
    const uint8_t *before = direct_memory_at(&model->memory, pair.original + offset, size);
    const uint8_t *after = direct_memory_at(&model->memory, pair.copy + offset, size);
    return before && after && memcmp(before, after, size) == 0;
}

/* G1ParScanThreadState::do_partial_array, up to JDK 21. A referrer may point at the new copy
 * already, and that has no link back. */
void object_model_find_shortened(struct object_model *model)
{
    const uint64_t alignment = UINT64_C(1) << model->alignment_shift;
    VEC_EACH (extent, &model->memory.extents)
        for (uint64_t at = 0; at < extent->end - extent->start; at += alignment) {
            if ((extent->bytes[at] & MARK_BITS) != MARK_FORWARDED)
                continue;
            const struct shortened_array pair = {object_forwardee(model, extent->start + at),
                                                 extent->start + at};
            if (pair.copy != pair.original && is_shortened(model, pair))
                VEC_PUSH(&model->shortened, pair);
        }
    VEC_SORT(&model->shortened, compare_u64_items);
}

/* Until JDK 17, G1 announces the new copy before it fills it, and up to JDK 21 each collector
 * counts its progress through a long array in the length of one copy. So a pause is read from the
 * old copy unless that has lost its class or its length. */
bool object_read_moving(const struct object_model *model, uint64_t address, struct object *out)
{
    const uint64_t copy = object_forwardee(model, address);
    const size_t below =
        model->shortened.count ? VEC_COUNT_UP_TO(&model->shortened, copy, copy) : 0;
    if (below && model->shortened.items[below - 1].copy == copy)
        return object_read_in_place(model, model->shortened.items[below - 1].original, out);
    if (copy == address || model->motion == GC_EVACUATING || model->header_klass_shift ||
        !object_read_in_place(model, address, out))
        return object_read_in_place(model, copy, out);
    struct object moved;
    if (out->shape->kind == SHAPE_OBJECT_ARRAY && object_read_in_place(model, copy, &moved) &&
        moved.shape == out->shape && moved.length > out->length)
        *out = moved;
    return true;
}

static uint32_t int_field(const struct object_model *model, const struct object *object,
                          uint32_t offset)
{
    return (uint32_t)object_uint_in_pieces(model, object->address + offset, 4);
}

/* InstanceMirrorKlass::oop_size and InstanceStackChunkKlass::instance_size. A chunk's stack is
 * followed by a bit for each of its slots, in whole words. */
bool object_measure_tail(const struct object_model *model, struct object *object)
{
    const struct shape *shape = object->shape;
    uint64_t slots;
    if (shape->kind == SHAPE_MIRROR) {
        object->size = (uint64_t)int_field(model, object, model->mirror_size_at) * model->word;
        slots = int_field(model, object, model->mirror_statics_at);
    } else {
        object->length = int_field(model, object, model->chunk_size_at);
        object->map = addrmap_find(&model->chunk_maps, object_identity(model, object->address));
        const uint64_t stack = (uint64_t)object->length * model->word;
        slots = stack / model->slot_size;
        object->size = align_up(shape->size + stack + align_up(slots, 8U * model->word) / 8,
                                UINT64_C(1) << model->alignment_shift);
    }
    object->slot_count += (uint32_t)slots;
    return slots <= INT32_MAX && !(object->size & ((UINT64_C(1) << model->alignment_shift) - 1)) &&
           shape->size + slots * model->slot_size <= object->size;
}

static uint64_t if_object(const struct object_model *model, uint64_t address)
{
    struct object object;
    return object_read(model, address, &object) ? address : 0;
}

uint64_t object_from_guess(const struct object_model *model, uint64_t value, uint64_t colour)
{
    const struct zgc *zgc = &model->zgc;
    if (!model->coloured)
        return if_object(model, value);
    if (zgc_is_coloured(zgc, value)) {
        const uint64_t view = value & ~zgc->offset_mask;
        const bool fits =
            zgc->generational || (view && !(view & ~(zgc->good_mask | zgc->stale_mask)));
        return fits ? if_object(model, zgc_load(zgc, value)) : 0;
    }
    for (unsigned generation = 0; generation < ZGC_GENERATIONS && value > zgc->offset_mask;
         generation++) {
        const uint64_t moved =
            zgc_may_be_stale(zgc, generation, colour) ? zgc_moved_to(zgc, generation, value) : 0;
        if (if_object(model, moved))
            return moved;
    }
    return if_object(model, value);
}

/* A map has two bits for each place. */
enum { MAP_WIDE = 1, MAP_NARROW = 2, MAP_BITS = 2, PLACES_PER_BYTE = CHAR_BIT / MAP_BITS };

size_t object_chunk_map_size(const struct object *chunk)
{
    return chunk->slot_count / PLACES_PER_BYTE + 1;
}

void object_chunk_map_set(const struct object_model *model, const struct object *chunk,
                          uint8_t *map, uint64_t address, bool narrow)
{
    const uint64_t place = (address - chunk->address - chunk->shape->size) / model->slot_size;
    if (place < chunk->slot_count)
        map[place / PLACES_PER_BYTE] |=
            (uint8_t)((narrow ? MAP_NARROW : MAP_WIDE) << place % PLACES_PER_BYTE * MAP_BITS);
}

void object_chunk_map_add(struct object_model *model, const struct object *chunk,
                          const uint8_t *map)
{
    const size_t size = object_chunk_map_size(chunk);
    struct chunk_map *kept = addrmap_add(&model->chunk_maps, object_identity(model, chunk->address),
                                         sizeof *kept + size);
    kept->size = size;
    memcpy(kept->bytes, map, size);
}

static bool has_bitmap(const struct object_model *model, const struct object *chunk)
{
    return int_field(model, chunk, model->chunk_flags_at) & CHUNK_HAS_BITMAP;
}

bool object_chunk_is_mapped(const struct object_model *model, const struct object *chunk)
{
    return has_bitmap(model, chunk) || chunk->map;
}

/* The frames begin at sp, but the first one's saved fp, two words below, may hold a reference too.
 * With a bitmap, references are as wide as in any object; without one, as wide as on a stack. */
uint64_t object_chunk_slot(const struct object_model *model, const struct object *chunk,
                           uint32_t place)
{
    const uint64_t offset = (uint64_t)place * model->slot_size, stack = chunk->shape->size;
    const uint64_t tail = stack + (uint64_t)chunk->length * model->word;
    const uint64_t sp = int_field(model, chunk, model->chunk_sp_at);
    if (sp >= chunk->length || offset / model->word + 2 < sp)
        return 0;
    if (has_bitmap(model, chunk)) {
        if (!(object_uint(model, chunk, tail + place / 32 * 4, 4) >> place % 32 & 1))
            return 0;
        const uint64_t value = object_uint(model, chunk, stack + offset, model->slot_size);
        return model->oops.enabled ? compression_decode(&model->oops, value)
                                   : object_from_handle(model, value);
    }
    const struct chunk_map *map = chunk->map;
    const unsigned bits =
        map && place / PLACES_PER_BYTE < map->size
            ? map->bytes[place / PLACES_PER_BYTE] >> place % PLACES_PER_BYTE * MAP_BITS
            : MAP_WIDE;
    if (bits & MAP_NARROW && model->oops.enabled)
        return if_object(model, object_reference_at(model, chunk, stack + offset));
    if (!(bits & MAP_WIDE) || offset % model->word)
        return 0;
    return object_from_guess(model, object_uint(model, chunk, stack + offset, model->word),
                             object_uint(model, chunk, tail, model->word));
}
