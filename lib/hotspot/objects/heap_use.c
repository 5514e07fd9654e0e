#include "hotspot/objects/heap_use.h"

#include "process/vouch.h"

/* CompactibleFreeListSpace::IndexSetSize, and ZValueStorage::Offset (gc/z/zValue.hpp). */
enum { CMS_SMALL_LISTS = 257, Z_VALUE_STRIDE = 4096, MAX_NUMA_NODES = 1024 };

struct heap_meter {
    struct vm *vm;
    uint64_t heap; /* The CollectedHeap. */
    struct heap_use use;
    heap_space_list *spaces; /* NULL unless they are wanted: a small core lacks their sizes. */
};

static uint64_t get(struct heap_meter *meter, enum vm_item item, uint64_t base)
{
    uint64_t value = 0;
    meter->use.known &= vm_has(meter->vm, item) && vm_read(meter->vm, item, base, &value);
    /* `vm_read` does not vouch for a size of 4 GiB or more. */
    if (value > UINT32_MAX && value <= meter->use.max)
        vouch_for_bytes(meter->vm->target, vm_at(meter->vm, item, base), sizeof value);
    return value;
}

static uint64_t at(struct heap_meter *meter, enum vm_item item, uint64_t base)
{
    return vm_has(meter->vm, item) ? vm_at(meter->vm, item, base) : 0;
}

/* Lists a space that is committed from `bottom` up to its field `end`. Returns `used`. */
static uint64_t list_space(struct heap_meter *meter, const char *name, uint64_t used,
                           uint64_t bottom, enum vm_item end, uint64_t space)
{
    if (meter->spaces)
        VEC_PUSH(meter->spaces, (struct heap_space){name, used, get(meter, end, space) - bottom});
    return used;
}

static uint64_t contiguous_used(struct heap_meter *meter, const char *name, enum vm_item space_item,
                                uint64_t owner)
{
    const uint64_t space = get(meter, space_item, owner), bottom = get(meter, SPACE_BOTTOM, space);
    return list_space(meter, name, get(meter, SPACE_TOP, space) - bottom, bottom, SPACE_END, space);
}

static uint64_t mutable_used(struct heap_meter *meter, const char *name, enum vm_item space_item,
                             uint64_t owner)
{
    const uint64_t space = get(meter, space_item, owner);
    const uint64_t bottom = get(meter, PS_SPACE_BOTTOM, space);
    return list_space(meter, name, get(meter, PS_SPACE_TOP, space) - bottom, bottom, PS_SPACE_END,
                      space);
}

/* What Serial and CMS share. Returns the old generation. JDK 8 keeps both in an array. */
static uint64_t measure_young_generation(struct heap_meter *meter)
{
    struct vm *vm = meter->vm;
    const uint64_t young = get(meter, YOUNG_GENERATION, meter->heap);
    const uint64_t old = vm_has(vm, OLD_GENERATION)
                             ? get(meter, OLD_GENERATION, meter->heap)
                             : get(meter, YOUNG_GENERATION, meter->heap + vm->word);
    meter->use.used = contiguous_used(meter, "eden", EDEN_SPACE, young);
    meter->use.used += contiguous_used(meter, "survivor", FROM_SPACE, young);
    meter->use.tenured_max =
        get(meter, REGION_WORDS, at(meter, GENERATION_RESERVED, old)) * vm->word;
    return old;
}

static void add_tenured(struct heap_meter *meter, uint64_t used)
{
    meter->use.tenured_used = used;
    meter->use.used += used;
}

void measure_serial(struct heap_meter *meter)
{
    add_tenured(meter,
                contiguous_used(meter, "old", TENURED_SPACE, measure_young_generation(meter)));
}

/* What is not on a free list is used. */
void measure_cms(struct heap_meter *meter)
{
    struct vm *vm = meter->vm;
    const uint64_t space = get(meter, CMS_SPACE, measure_young_generation(meter));
    const uint64_t lists = at(meter, CMS_LISTS, space);
    uint64_t free_words = get(meter, CMS_TREE_WORDS, get(meter, CMS_TREE, space)) +
                          get(meter, CMS_BLOCK_WORDS, at(meter, CMS_BLOCK, space));
    for (uint64_t words = 1;
         words < CMS_SMALL_LISTS && meter->use.known && vm_has(vm, CMS_LIST_SIZE); words++)
        free_words +=
            words * get(meter, CMS_LIST_COUNT, lists + words * vm_value(vm, CMS_LIST_SIZE));
    const uint64_t bottom = get(meter, SPACE_BOTTOM, space);
    const uint64_t used = get(meter, SPACE_END, space) - bottom - free_words * vm->word;
    add_tenured(meter, list_space(meter, "old", used, bottom, SPACE_END, space));
}

void measure_parallel(struct heap_meter *meter)
{
    const uint64_t young = get(meter, PS_YOUNG, meter->heap), old = get(meter, PS_OLD, meter->heap);
    meter->use.used = mutable_used(meter, "eden", PS_EDEN, young);
    meter->use.used += mutable_used(meter, "survivor", PS_FROM, young);
    /* Where the generations share one space, the old one may grow into all of it. */
    if (!vm_has(meter->vm, PS_SHARED_SPACE))
        meter->use.tenured_max = get(meter, PS_OLD_MAX, old);
    add_tenured(meter, mutable_used(meter, "old", PS_OLD_SPACE, old));
}

static uint64_t count_regions(struct heap_meter *meter, enum vm_item set_item)
{
    const uint64_t set = at(meter, set_item, meter->heap);
    return get(meter, G1_SET_LENGTH,
               vm_has(meter->vm, G1_SET_COUNT) ? at(meter, G1_SET_COUNT, set) : set);
}

/* G1 brings these figures up to date whenever it takes or frees a region. */
static void list_g1_spaces(struct heap_meter *meter)
{
    const uint64_t sizes = get(meter, G1_MONITORING, meter->heap);
    list_space(meter, "eden", get(meter, G1_EDEN_USED, sizes), 0, G1_EDEN_SIZE, sizes);
    list_space(meter, "survivor", get(meter, G1_SURVIVOR_USED, sizes), 0, G1_SURVIVOR_SIZE, sizes);
    list_space(meter, "old", get(meter, G1_OLD_USED, sizes), 0, G1_OLD_SIZE, sizes);
}

/* The end of a humongous object's last region is of no use to others, so regions count whole. */
void measure_g1(struct heap_meter *meter)
{
    const uint64_t owner =
        vm_has(meter->vm, G1_ALLOCATOR) ? get(meter, G1_ALLOCATOR, meter->heap) : meter->heap;
    meter->use.used = get(meter, G1_USED, owner);
    meter->use.tenured_used =
        (count_regions(meter, G1_OLD_SET) + count_regions(meter, G1_HUMONGOUS_SET)) *
        get(meter, G1_REGION_BYTES, 0);
    if (meter->spaces)
        list_g1_spaces(meter);
}

void measure_shenandoah(struct heap_meter *meter)
{
    const uint64_t owner = vm_has(meter->vm, SHENANDOAH_GLOBAL)
                               ? get(meter, SHENANDOAH_GLOBAL, meter->heap)
                               : meter->heap;
    add_tenured(meter, get(meter, SHENANDOAH_USED, owner));
}

void measure_zgc(struct heap_meter *meter)
{
    struct vm *vm = meter->vm;
    if (vm_has(vm, X_USED) && !vm_flag(vm, ZGEN_FLAG, 1)) {
        add_tenured(meter,
                    get(meter, X_USED, at(meter, X_ALLOCATOR, at(meter, Z_HEAP, meter->heap))));
        return;
    }
    const uint64_t allocator = at(meter, ZGEN_ALLOCATOR, at(meter, ZGEN_HEAP, meter->heap));
    if (!vm_has(vm, Z_PARTITIONS)) {
        add_tenured(meter, get(meter, Z_USED, allocator));
        return;
    }
    const uint64_t first = get(meter, Z_FIRST_PARTITION, at(meter, Z_PARTITIONS, allocator));
    const uint64_t nodes = get(meter, Z_NUMA_NODES, 0);
    uint64_t used = 0;
    for (uint64_t node = 0; node < MIN(nodes, MAX_NUMA_NODES); node++)
        used += get(meter, Z_USED, first + node * Z_VALUE_STRIDE);
    add_tenured(meter, used);
}

void measure_epsilon(struct heap_meter *meter)
{
    add_tenured(meter, contiguous_used(meter, "old", EPSILON_SPACE, meter->heap));
}

static struct heap_use run_meter(struct vm *vm, void (*measure)(struct heap_meter *meter),
                                 heap_space_list *spaces)
{
    if (!measure)
        return (struct heap_use){0};
    const uint64_t max = vm_flag(vm, MAX_HEAP_SIZE, vm->word);
    struct heap_meter meter = {vm,
                               vm_get(vm, COLLECTED_HEAP, 0),
                               {.known = max > 0, .max = max, .tenured_max = max},
                               spaces};
    measure(&meter);
    const struct heap_use *use = &meter.use;
    const bool sound = use->known && use->used <= max && use->tenured_max &&
                       use->tenured_max <= max && use->tenured_used <= use->tenured_max;
    if (sound)
        vouch_for_bytes(vm->target, vm_value(vm, MAX_HEAP_SIZE), vm->word);
    return sound ? *use : (struct heap_use){0};
}

struct heap_use heap_use_read(struct vm *vm, void (*measure)(struct heap_meter *meter))
{
    return run_meter(vm, measure, NULL);
}

void heap_spaces_read(struct vm *vm, void (*measure)(struct heap_meter *meter),
                      heap_space_list *out)
{
    if (!run_meter(vm, measure, out).known)
        out->count = 0;
}
