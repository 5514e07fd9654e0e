/* A heap that is built in memory, in any of the layouts that JVMs have. */
#pragma once

#include "heap/retained.h"

#define HEAP UINT64_C(0x40000000)
#define KLASSES UINT64_C(0x10000000)

enum { PAIR, ARRAY, BYTES, SOFT, MIRROR, CHUNK, SHAPES };
enum { SMALL_HEAP = 1 << 16, KLASS_SIZE = 1024 };

static const struct layout {
    uint8_t word, slot_size, header_size, header_klass_shift;
} LAYOUTS[] = {{8, 4, 12, 0}, {8, 8, 16, 0}, {8, 8, 12, 0}, {8, 4, 8, 42}, {4, 4, 8, 0}};

/* Past the header of every layout. A mirror's and a chunk's numbers take the place of fields. */
enum { FIRST = 24, SECOND = 32, INSTANCE_SIZE = 40, CHUNK_FLAGS = 16 };
static const uint32_t OFFSETS[] = {FIRST, SECOND};

static struct object_model model;
static struct heap_graph graph;
static struct room room;
static uint8_t *bytes;
static uint64_t top;

static inline void open_heap_of(int number, size_t size)
{
    static uint32_t granules[2];
    const struct layout layout = LAYOUTS[(size_t)number % ARRAY_SIZE(LAYOUTS)];
    const uint32_t array_header = (uint32_t)align_up(layout.header_size + 4U, layout.slot_size);
    const struct shape shapes[SHAPES] = {
        [PAIR] = {INSTANCE_SIZE, 2, OFFSETS, .kind = SHAPE_INSTANCE},
        [ARRAY] = {array_header, .kind = SHAPE_OBJECT_ARRAY,
                   .element_shift = layout.slot_size == 4 ? 2 : 3},
        [BYTES] = {array_header, .kind = SHAPE_PRIMITIVE_ARRAY},
        [SOFT] = {INSTANCE_SIZE, 2, OFFSETS, .strength = REFERENCE_SOFT},
        [MIRROR] = {INSTANCE_SIZE, .kind = SHAPE_MIRROR},
        [CHUNK] = {INSTANCE_SIZE, .kind = SHAPE_STACK_CHUNK}};
    bytes = xcalloc(size, 1);
    top = HEAP;
    room.memory_left = UINT64_MAX;
    model = (struct object_model){
        .memory = {.granules = granules, .granule_shift = 63, .span = {HEAP, HEAP + size}},
        .alignment_shift = 3,
        .word = layout.word,
        .slot_size = layout.slot_size,
        .header_size = layout.header_size,
        .header_klass_shift = layout.header_klass_shift,
        .mirror_size_at = FIRST,
        .mirror_statics_at = SECOND,
        .chunk_size_at = FIRST,
        .chunk_sp_at = SECOND,
        .chunk_flags_at = CHUNK_FLAGS};
    if (layout.slot_size < layout.word)
        model.oops = (struct compression){true, HEAP - 8, 3};
    if (layout.header_size < 2 * layout.word)
        model.klasses = (struct compression){true, KLASSES - KLASS_SIZE, 10};
    VEC_PUSH(&model.memory.extents, (struct direct_extent){HEAP, HEAP + size, bytes});
    for (uint64_t i = 0; i < SHAPES; i++) {
        VEC_PUSH(&model.classes, (struct java_class){.klass = KLASSES + i * KLASS_SIZE});
        VEC_PUSH(&model.shapes, shapes[i]);
    }
    object_model_index(&model);
    graph_init(&graph, &model);
}

static inline void open_heap(int layout)
{
    open_heap_of(layout, SMALL_HEAP);
}

static inline void close_heap(void)
{
    room_free(&room);
    graph_deinit(&graph);
    VEC_FREE(&model.memory.extents);
    VEC_FREE(&model.classes);
    VEC_FREE(&model.shapes);
    VEC_FREE(&model.shortened);
    free(model.table);
    free(bytes);
}

static inline void poke(uint64_t address, uint64_t value, size_t width)
{
    memcpy(bytes + (address - HEAP), &value, width);
}

static inline void poke_reference(uint64_t address, uint64_t target)
{
    poke(address, target ? (target - model.oops.base) >> model.oops.shift : 0, model.slot_size);
}

static inline struct object object_at(uint64_t address)
{
    struct object object;
    if (!object_read(&model, address, &object))
        abort();
    return object;
}

/* `tail` is an array's length, or the bytes that follow another object's fields. */
static inline uint64_t allocate(unsigned kind, uint32_t tail)
{
    const struct shape *shape = &model.shapes.items[kind];
    const uint64_t address = top;
    const uint64_t class_word =
        (KLASSES + kind * KLASS_SIZE - model.klasses.base) >> model.klasses.shift;
    poke(address,
         MARK_UNLOCKED | (model.header_klass_shift ? class_word << model.header_klass_shift : 0),
         model.word);
    poke(address + model.word, class_word, model.header_size - model.word);
    if (kind == ARRAY || kind == BYTES)
        poke(address + model.header_size, tail, 4);
    top += align_up(shape->size + ((uint64_t)tail << shape->element_shift), 8);
    return address;
}

static inline void set_slot(uint64_t address, uint32_t slot, uint64_t target)
{
    const struct object object = object_at(address);
    poke_reference(address + object_slot_offset(&model, &object, slot), target);
}

static inline void add_root(uint64_t object, enum root_kind kind)
{
    VEC_PUSH(&graph.roots, (struct root){.object = object, .kind = kind});
}

struct analysis {
    struct marking marking;
    struct dominator_tree tree;
};

static inline struct analysis analyse(unsigned workers)
{
    struct analysis result;
    struct error error;
    const struct heap_work work = {.workers = workers};
    marking_run(&graph, &work, &result.marking);
    if (!dominator_tree_build(&graph, &result.marking, &work, &room, &result.tree, &error))
        abort();
    return result;
}

static inline void finish(struct analysis *analysis)
{
    dominator_tree_free(&analysis->tree);
    marking_free(&analysis->marking);
    close_heap();
}
