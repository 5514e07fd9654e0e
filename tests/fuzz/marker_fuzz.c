/* The object model, the marker and the dominator tree, on a small heap that the input builds and
 * then damages. Both passes must find the same objects, whatever the number of workers. */
#include "../unit/built_heap.h"

enum { HEAP_SIZE = 1 << 14, MAX_OBJECTS = 200, LARGEST = 8 * 256 + 64, STEP_SIZE = 4 };
enum step { STEP_OBJECT, STEP_REFERENCE, STEP_FILL, STEP_ROOT, STEP_BYTE, STEP_FORWARD, STEPS };

static uint64_t add_object(unsigned kind, uint32_t size)
{
    const bool has_tail = kind == MIRROR || kind == CHUNK;
    const uint64_t address = allocate(kind, has_tail                         ? size / 8 * 8 + 8
                                            : kind == ARRAY || kind == BYTES ? size
                                                                             : 0);
    if (kind == MIRROR) {
        poke(address + FIRST, (top - address) / model.word, 4);
        poke(address + SECOND, size / 8, 4);
    } else if (kind == CHUNK) {
        poke(address + FIRST, size / 8, 4);
    }
    return address;
}

/* False if the step has damaged the heap. */
static bool take_step(struct cursor *input, address_list *objects)
{
    const enum step step = cursor_uint(input, 1) % STEPS;
    const uint64_t first = cursor_uint(input, 1), second = cursor_uint(input, 1);
    const uint32_t number = (uint32_t)cursor_uint(input, 1);
    const uint64_t from = objects->items[first % objects->count];
    const uint64_t to = objects->items[second % objects->count];
    struct object object;
    const uint32_t slots = object_read(&model, from, &object) ? object.slot_count : 0;
    if (step == STEP_OBJECT && objects->count < MAX_OBJECTS && top + LARGEST < HEAP + HEAP_SIZE) {
        const uint64_t added = add_object(second % SHAPES, number);
        if (slots)
            set_slot(from, (uint32_t)objects->count % slots, added);
        VEC_PUSH(objects, added);
    } else if (step == STEP_REFERENCE && slots) {
        set_slot(from, number % slots, to);
    } else if (step == STEP_FILL) {
        for (uint32_t slot = 0; slot < MIN(slots, number) && object_read(&model, from, &object) &&
                                slot < object.slot_count;
             slot++)
            set_slot(from, slot, objects->items[(second + slot) % objects->count]);
    } else if (step == STEP_ROOT) {
        VEC_PUSH(&graph.roots, (struct root){to, number % 2 ? ROOT_STACK : ROOT_VM,
                                             .trust = number % 2 ? number / 2 % 3 : ROOT_EXACT});
    } else if (step == STEP_BYTE) {
        poke(from + second % INSTANCE_SIZE, number, 1);
    } else if (step == STEP_FORWARD) {
        poke(from, to | MARK_FORWARDED, model.word);
    }
    return step < STEP_BYTE;
}

/* Where damage has made two copies of an object differ, the passes may read different ones. */
static void check(const struct analysis *found, bool has_one_reading)
{
    struct tally live = {0};
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        tally_add(&live, found->marking.tiers[tier]);
    struct class_share shares[SHAPES] = {0};
    TREE_EACH_CHILD (child, &found->tree, 0)
        tree_add_shares(&found->tree, child, shares);
    uint64_t in_tree = 0;
    for (unsigned kind = 0; kind < SHAPES; kind++)
        in_tree += shares[kind].count;
    if (in_tree + 1 != found->tree.count ||
        (has_one_reading &&
         (in_tree != live.count || tree_retained(&found->tree, 0) != live.bytes)))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_at((struct span){data, size}, 0);
    open_heap_of((int)cursor_uint(&input, 1), HEAP_SIZE);
    const uint64_t style = cursor_uint(&input, 1);
    AUTO_VEC address_list objects = {0};
    VEC_PUSH(&objects, allocate(ARRAY, 70));
    add_root(HEAP, ROOT_CLASS);
    bool is_sound = true;
    while (cursor_remaining(&input) >= STEP_SIZE)
        is_sound &= take_step(&input, &objects);
    model.motion = (enum gc_motion)(style % GC_SLIDING);
    if (model.motion == GC_COPYING)
        object_model_find_shortened(&model);
    struct analysis found = analyse(style >> 5 == 7 ? 2 : 1);
    check(&found, is_sound || model.motion == GC_STILL);
    finish(&found);
    return 0;
}
