/* The object model, the marker and retained sizes, on heaps that are built here. Random ones are
 * checked against the definition: an object retains what is unreachable without it. */
#include "built_heap.h"
#include "run.h"

enum { MAX_NODES = 40, SEEDS = 400 };

static uint64_t retained_by(const struct analysis *analysis, uint64_t object)
{
    for (uint32_t node = 1; node < analysis->tree.count; node++)
        if (dominator_tree_object(&graph, &analysis->tree, node) == object)
            return tree_retained(&analysis->tree, node);
    return 0;
}

START_TEST(a_mirror_has_its_statics)
{
    open_heap(_i);
    const uint64_t mirror = allocate(MIRROR, 32), value = allocate(BYTES, 0);
    poke(mirror + FIRST, (INSTANCE_SIZE + 32U) / model.word, 4);
    poke(mirror + SECOND, 2, 4);
    poke_reference(mirror + INSTANCE_SIZE + model.slot_size, value);
    struct object object = object_at(mirror);
    ck_assert_uint_eq(object.size, INSTANCE_SIZE + 32);
    ck_assert_uint_eq(object.slot_count, 2);
    ck_assert_uint_eq(object_slot(&model, &object, 0), 0);
    ck_assert_uint_eq(object_slot(&model, &object, 1), value);
    poke(mirror + SECOND, 9, 4);
    ck_assert(!object_read(&model, mirror, &object));
    poke(mirror + SECOND, 2, 4);
    poke(mirror + FIRST, (INSTANCE_SIZE + 32U) / model.word - 1, 4);
    ck_assert(object_read(&model, mirror, &object) == (model.word == 8)); /* Else unaligned. */
    close_heap();
}
END_TEST

START_TEST(a_chunk_has_what_its_live_frames_hold)
{
    enum { WORDS = 16, SP = 6, DEAD = 1, LIVE = 9, NUMBER = 11 };
    open_heap(_i);
    const uint64_t chunk = allocate(CHUNK, WORDS * model.word + 8U), value = allocate(BYTES, 0);
    const uint64_t stack = chunk + INSTANCE_SIZE, per_word = model.word / model.slot_size;
    poke(chunk + FIRST, WORDS, 4);
    poke(chunk + SECOND, SP, 4);
    poke(stack + DEAD * model.word, value, model.word);
    poke(stack + LIVE * model.word, value, model.word);
    poke(stack + NUMBER * model.word, value + 8, model.word);
    const struct object object = object_at(chunk);
    ck_assert_uint_eq(object.size, value - chunk);
    for (int with_bitmap = 0; with_bitmap < 2; with_bitmap++) {
        for (uint32_t slot = 0; slot < object.slot_count; slot++)
            ck_assert_uint_eq(object_slot(&model, &object, slot),
                              slot == LIVE * per_word ? value : 0);
        poke(chunk + CHUNK_FLAGS, 0x10, 1);
        poke(stack + WORDS * model.word, 1U << DEAD * per_word | 1U << LIVE * per_word, 4);
        poke_reference(stack + LIVE * model.word, value);
    }
    close_heap();
}
END_TEST

START_TEST(both_copies_of_a_moving_array_count_once_and_whole)
{
    open_heap(_i);
    model.motion = GC_COPYING;
    const uint64_t old = allocate(ARRAY, 3), new = allocate(ARRAY, 3);
    set_slot(new, 2, allocate(BYTES, 1));
    poke(old + model.header_size, 1, 4); /* As Parallel counts its progress. */
    poke(old, new | MARK_FORWARDED, model.word);
    add_root(old, ROOT_VM);
    add_root(new, ROOT_VM);
    struct analysis found = analyse(1);
    ck_assert_uint_eq(found.marking.classes[ARRAY].count, 1);
    ck_assert_uint_eq(tree_retained(&found.tree, 0), top - new);
    finish(&found);
}
END_TEST

START_TEST(a_new_copy_gets_its_length_back_from_the_old)
{
    open_heap(_i);
    model.motion = GC_COPYING;
    const uint64_t item = allocate(BYTES, 1), stale = allocate(ARRAY, 9);
    const uint64_t old = allocate(ARRAY, 4), new = allocate(ARRAY, 4);
    set_slot(old, 3, item);
    set_slot(new, 3, item);
    poke(new + model.header_size, 2, 4); /* As G1 counts its progress. */
    poke(old, new | MARK_FORWARDED, model.word);
    poke(stale, new | MARK_FORWARDED, model.word);
    object_model_find_shortened(&model);
    ck_assert_uint_eq(model.shortened.count, 1);
    ck_assert_uint_eq(object_at(new).length, 4);

    model.motion = GC_STILL;
    ck_assert_uint_eq(object_from_guess(&model, old, 0), 0);
    close_heap();
}
END_TEST

START_TEST(a_weaker_hold_takes_nothing_from_a_stronger)
{
    open_heap(_i);
    const uint64_t soft = allocate(SOFT, 0), owner = allocate(PAIR, 0), owned = allocate(PAIR, 0);
    const uint64_t cached = allocate(PAIR, 0), local = allocate(PAIR, 0);
    set_slot(soft, 0, cached);
    set_slot(owner, 0, owned);
    set_slot(cached, 0, owned);
    set_slot(local, 0, owned);
    add_root(owned, ROOT_STACK);
    add_root(owned, ROOT_JNI_LOCAL);
    add_root(local, ROOT_STACK);
    add_root(soft, ROOT_CLASS);
    add_root(owner, ROOT_CLASS);
    struct analysis found = analyse(2);
    ck_assert_uint_eq(found.marking.tiers[TIER_STRONG].count, 3);
    ck_assert_uint_eq(found.marking.tiers[TIER_STACK].count, 1);
    ck_assert_uint_eq(found.marking.tiers[TIER_SOFT].count, 1);
    ck_assert_uint_eq(retained_by(&found, owner), 2 * INSTANCE_SIZE);
    ck_assert_uint_eq(retained_by(&found, soft), INSTANCE_SIZE);
    finish(&found);
}
END_TEST

START_TEST(what_only_a_doubtful_word_leads_to_is_unsure)
{
    open_heap(_i);
    const uint64_t used = allocate(PAIR, 0), stale = allocate(PAIR, 0), soft = allocate(SOFT, 0);
    set_slot(stale, 0, used);
    set_slot(stale, 1, soft);
    set_slot(soft, 0, allocate(BYTES, 0));
    VEC_PUSH(&graph.roots, (struct root){used, ROOT_STACK, .trust = ROOT_IN_USE});
    VEC_PUSH(&graph.roots, (struct root){stale, ROOT_STACK, .trust = ROOT_DOUBTFUL});
    struct analysis found = analyse(2);
    ck_assert_uint_eq(found.marking.tiers[TIER_STACK].count, 1);
    ck_assert_uint_eq(found.marking.tiers[TIER_SOFT].count, 0);
    ck_assert_uint_eq(found.marking.unsure[PAIR].count, 1);
    ck_assert_uint_eq(found.marking.unsure[BYTES].count, 1);
    ck_assert_uint_eq(retained_by(&found, stale), 2 * INSTANCE_SIZE);
    finish(&found);
}
END_TEST

/* A random graph, kept apart from the heap that holds it. */
struct sketch {
    unsigned count;
    uint64_t address[MAX_NODES + 1], targets[MAX_NODES], roots; /* Sets have a bit for each node. */
    unsigned kind[MAX_NODES];
};

static uint64_t reachable(const struct sketch *sketch, uint64_t removed)
{
    uint64_t seen = sketch->roots & ~removed;
    for (unsigned round = 0; round < sketch->count; round++)
        for (unsigned i = 0; i < sketch->count; i++)
            seen |= seen >> i & 1 ? sketch->targets[i] & ~removed : 0;
    return seen;
}

static uint64_t size_of(const struct sketch *sketch, uint64_t set)
{
    uint64_t size = 0;
    for (unsigned i = 0; i < sketch->count; i++)
        size += set >> i & 1 ? sketch->address[i + 1] - sketch->address[i] : 0;
    return size;
}

static struct sketch random_heap(unsigned seed)
{
    struct sketch sketch = {.count = 2 + (unsigned)rand_r(&seed) % (MAX_NODES - 1)};
    const unsigned sparseness = seed / 2 % 4;           /* Null slots leave objects unshared. */
    const unsigned reach = seed % 2 ? 7 : sketch.count; /* Near targets make deep trees. */
    for (unsigned i = 0; i < sketch.count; i++) {
        sketch.kind[i] = rand_r(&seed) % 8 ? (unsigned)rand_r(&seed) % 2 : BYTES;
        sketch.address[i] =
            allocate(sketch.kind[i], sketch.kind[i] == PAIR ? 0 : (uint32_t)rand_r(&seed) % 6);
    }
    sketch.address[sketch.count] = top;
    for (unsigned i = 0; i < sketch.count; i++) {
        for (uint32_t slot = 0; slot < object_at(sketch.address[i]).slot_count; slot++) {
            const unsigned target =
                (i + 2 * sketch.count - 2 + (unsigned)rand_r(&seed) % reach) % sketch.count;
            if ((unsigned)rand_r(&seed) % 8 < sparseness)
                continue;
            set_slot(sketch.address[i], slot, sketch.address[target]);
            sketch.targets[i] |= UINT64_C(1) << target;
        }
        if (!i || rand_r(&seed) % 30 == 0) {
            add_root(sketch.address[i], ROOT_VM);
            sketch.roots |= UINT64_C(1) << i;
        }
    }
    return sketch;
}

START_TEST(retained_sizes_equal_the_definition)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        open_heap(_i);
        const struct sketch sketch = random_heap(seed + SEEDS * (unsigned)_i);
        struct analysis found = analyse(1 + seed % 3);
        const uint64_t live = reachable(&sketch, 0);
        uint64_t of_class[SHAPES] = {0}, held_by_class[SHAPES] = {0};
        for (unsigned i = 0; i < sketch.count; i++) {
            const uint64_t bit = UINT64_C(1) << i, lost = live & ~reachable(&sketch, bit);
            ck_assert_uint_eq(retained_by(&found, sketch.address[i]), size_of(&sketch, lost));
            of_class[sketch.kind[i]] |= bit & live;
            held_by_class[sketch.kind[i]] |= lost;
        }
        struct class_share shares[SHAPES] = {0};
        TREE_EACH_CHILD (top_node, &found.tree, 0)
            tree_add_shares(&found.tree, top_node, shares);
        for (unsigned kind = 0; kind < SHAPES; kind++) {
            ck_assert_uint_eq(found.marking.classes[kind].bytes, size_of(&sketch, of_class[kind]));
            ck_assert_uint_eq(shares[kind].retained, size_of(&sketch, held_by_class[kind]));
        }
        ck_assert_uint_eq(found.marking.invalid[TIER_STRONG], 0);
        finish(&found);
    }
}
END_TEST

/* A random tree below one long array, with further edges. A parent comes before its children. */
struct forest {
    address_list addresses;
    VEC(struct other_edge) edges; /* The first lead to each node but 0 from its parent. */
    VEC(struct free_slot {
        uint32_t node;
        uint32_t slot;
    }) free_slots;
};

static void plant(struct forest *forest, unsigned kind, uint32_t length)
{
    const uint64_t address = allocate(kind, length);
    for (uint32_t slot = object_at(address).slot_count; slot--;)
        VEC_PUSH(&forest->free_slots, (struct free_slot){(uint32_t)forest->addresses.count, slot});
    VEC_PUSH(&forest->addresses, address);
}

static void link_to(struct forest *forest, uint32_t target, unsigned choice)
{
    struct free_slot *chosen = &forest->free_slots.items[choice % forest->free_slots.count];
    set_slot(forest->addresses.items[chosen->node], chosen->slot, forest->addresses.items[target]);
    VEC_PUSH(&forest->edges, (struct other_edge){chosen->node, target});
    *chosen = forest->free_slots.items[--forest->free_slots.count];
}

static struct forest random_forest(uint32_t count, uint32_t more_edges, unsigned seed)
{
    struct forest forest = {0};
    plant(&forest, ARRAY, count / 4);
    for (uint32_t node = 1; node < count; node++) {
        const unsigned choice = (unsigned)rand_r(&seed) % (unsigned)forest.free_slots.count;
        const unsigned kind = (unsigned)rand_r(&seed) % 1000;
        plant(&forest,
              kind < 2     ? ARRAY
              : kind < 600 ? PAIR
                           : BYTES,
              kind < 2 ? 70 + 300 * kind : 0);
        link_to(&forest, node, choice);
    }
    for (uint32_t i = 0; i < more_edges && forest.free_slots.count; i++)
        link_to(&forest, (uint32_t)rand_r(&seed) % (i % 2 ? count : 9), (unsigned)rand_r(&seed));
    add_root(forest.addresses.items[0], ROOT_VM);
    return forest;
}

/* By another method: lift each node to the common ancestor of its referrers, until none moves. */
static uint64_t *retained_sizes_of(const struct forest *forest)
{
    const size_t count = forest->addresses.count;
    AUTO_FREE uint32_t *dominator = xcalloc(count, sizeof *dominator);
    for (size_t node = 1; node < count; node++)
        dominator[node] = forest->edges.items[node - 1].source;
    for (bool moved = true; moved;) {
        moved = false;
        VEC_EACH (edge, &forest->edges) {
            uint32_t a = edge->source, b = dominator[edge->target];
            while (a != b)
                a > b ? (a = dominator[a]) : (b = dominator[b]);
            moved |= a != dominator[edge->target];
            dominator[edge->target] = a;
        }
    }
    uint64_t *retained = xcalloc(count, sizeof *retained);
    for (size_t node = count; node--;) {
        retained[node] += object_at(forest->addresses.items[node]).size;
        retained[dominator[node]] += node ? retained[node] : 0;
    }
    return retained;
}

/* From nearly all twigs, which several threads read, to none; in memory, and on a disk. */
START_TEST(retained_sizes_in_large_heaps_equal_those_of_another_method)
{
    enum { COUNT = 150000 };
    static const uint32_t MORE_EDGES[] = {300, 3000, 30000, COUNT, COUNT};
    open_heap_of(_i, 16 * MIB);
    room.memory_left = _i % 2 ? 0 : UINT64_MAX;
    struct forest forest = random_forest(COUNT, MORE_EDGES[_i], (unsigned)_i);
    AUTO_FREE uint64_t *retained = retained_sizes_of(&forest);
    struct analysis found = analyse(3);
    ck_assert_uint_eq(found.tree.count, COUNT + 1);
    size_t wrong = 0;
    for (uint32_t node = 1; node <= COUNT; node++) {
        const uint64_t address = dominator_tree_object(&graph, &found.tree, node);
        const size_t index = sorted_count_up_to(forest.addresses.items, COUNT, 8, 0, address) - 1;
        wrong += tree_retained(&found.tree, node) != retained[index];
    }
    ck_assert_uint_eq(wrong, 0);
    VEC_FREE(&forest.addresses);
    VEC_FREE(&forest.edges);
    VEC_FREE(&forest.free_slots);
    finish(&found);
}
END_TEST

/* The shape on which other methods take quadratic time, and recursion overflows. */
START_TEST(a_long_chain_whose_items_are_in_an_array_too)
{
    enum { LENGTH = 400000 };
    open_heap_of(0, 32 * MIB);
    const uint64_t array = allocate(ARRAY, LENGTH), holder = allocate(PAIR, 0);
    for (uint64_t i = 0, previous = holder; i < LENGTH; i++) {
        const uint64_t item = allocate(PAIR, 0);
        set_slot(previous, 0, item);
        set_slot(item, 1, i ? previous : 0);
        set_slot(array, (uint32_t)i, item);
        previous = item;
    }
    set_slot(holder, 1, array);
    add_root(holder, ROOT_CLASS);
    struct analysis found = analyse(4);
    ck_assert_uint_eq(found.marking.classes[PAIR].count, LENGTH + 1);
    ck_assert_uint_eq(retained_by(&found, holder), top - HEAP);
    ck_assert_uint_eq(retained_by(&found, array), holder - array);
    finish(&found);
}
END_TEST

START_TEST(a_damaged_heap_is_counted_alike_by_both_passes)
{
    uint64_t invalid = 0;
    for (unsigned seed = 0, state = 1; seed < SEEDS; seed++) {
        open_heap(_i);
        random_heap(seed);
        for (int i = 0; i < 12; i++)
            bytes[(uint64_t)rand_r(&state) % (top - HEAP)] ^= (uint8_t)(1 << rand_r(&state) % 8);
        struct analysis found = analyse(2);
        uint64_t count = 1;
        for (enum tier tier = 0; tier < TIER_COUNT; tier++)
            count += found.marking.tiers[tier].count;
        ck_assert_uint_eq(found.tree.count, count);
        invalid += found.marking.invalid[TIER_STRONG];
        finish(&found);
    }
    ck_assert_uint_gt(invalid, 0);
}
END_TEST

int main(void)
{
    const int layouts = ARRAY_SIZE(LAYOUTS);
    TCase *cases = tcase_create("heap");
    tcase_add_loop_test(cases, a_mirror_has_its_statics, 0, layouts);
    tcase_add_loop_test(cases, a_chunk_has_what_its_live_frames_hold, 0, layouts);
    tcase_add_loop_test(cases, both_copies_of_a_moving_array_count_once_and_whole, 0, layouts);
    tcase_add_loop_test(cases, a_new_copy_gets_its_length_back_from_the_old, 0, 3);
    tcase_add_loop_test(cases, a_weaker_hold_takes_nothing_from_a_stronger, 0, layouts);
    tcase_add_loop_test(cases, what_only_a_doubtful_word_leads_to_is_unsure, 0, layouts);
    tcase_add_loop_test(cases, retained_sizes_equal_the_definition, 0, layouts);
    tcase_add_loop_test(cases, retained_sizes_in_large_heaps_equal_those_of_another_method, 0,
                        layouts);
    tcase_add_test(cases, a_long_chain_whose_items_are_in_an_array_too);
    tcase_add_loop_test(cases, a_damaged_heap_is_counted_alike_by_both_passes, 0, layouts);
    return run_cases("heap", cases);
}
