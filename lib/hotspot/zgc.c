#include "hotspot/zgc.h"

enum {
    GRANULE_SHIFT = 21,
    MAX_PROBES = 4096,
    MAX_HEAP_STRUCT = 64 * 1024,
    /* A generational pointer: the address, then 4 remap bits, 6 mark bits, 2 remembered bits. */
    REMAP_SHIFT = 12,
    COLOUR_BITS = 16,
    REMEMBERED_BITS = 0x30,
    /* JDK 11 and 12 keep the forwarding table in the page. */
    MEDIUM_PAGE = 1,
    MEDIUM_OBJECT_SHIFT = 12,
};

/* An open-addressed table from an object's index in its old page to its new offset. */
struct forwarding {
    uint64_t entries, count, page_start, object_shift;
    uint64_t empty;
    unsigned offset_shift, index_shift; /* An entry's new offset lies between these bits. */
};

static uint64_t read_global(struct vm *vm, enum vm_item globals, enum vm_item pointer)
{
    return memory_word_or_zero(vm->memory, vm_get(vm, pointer, vm_get(vm, globals, 0)));
}

static void init_single(struct zgc *zgc, uint64_t collected_heap)
{
    struct vm *vm = zgc->vm;
    zgc->good_mask = read_global(vm, Z_GLOBALS, Z_GOOD_MASK);
    zgc->stale_mask = read_global(vm, Z_GLOBALS, Z_STALE_MASK);
    const uint64_t colours = zgc->good_mask | zgc->stale_mask;
    zgc->offset_mask = (colours & -colours) - 1;

    const uint64_t z_heap = vm_at(vm, Z_HEAP, collected_heap);
    if (vm_has(vm, Z_PAGE_FORWARDING)) {
        zgc->tables[0] = memory_word_or_zero(vm->memory, vm_at(vm, Z_PAGES, z_heap));
        return;
    }
    zgc->tables[0] = vm_get(vm, Z_MAP_SLOTS, vm_at(vm, Z_FORWARDING_TABLE, z_heap));
    zgc->forwarding_size = vm_value(vm, Z_FORWARDING_SIZE);
}

/* The generations lie inside the ZHeap at offsets that are not exported. Each begins with its id,
 * pointers to the heap's allocator and page table, and its forwarding table. */
static void find_generations(struct zgc *zgc, uint64_t z_heap)
{
    struct vm *vm = zgc->vm;
    const uint64_t allocator = vm_at(vm, ZGEN_ALLOCATOR, z_heap);
    const uint64_t pages = vm_at(vm, ZGEN_PAGES, z_heap);
    const uint64_t end = z_heap + MIN(vm_value(vm, ZGEN_HEAP_SIZE), MAX_HEAP_STRUCT);
    for (uint64_t at = pages; at >= z_heap && at < end && !(zgc->tables[0] && zgc->tables[1]);
         at += vm->word) {
        const uint64_t table = at + 2 * vm->word;
        if (memory_word_or_zero(vm->memory, at) != allocator ||
            memory_word_or_zero(vm->memory, at + vm->word) != pages)
            continue;
        const uint64_t id = memory_uint_or_zero(vm->memory, at - vm->word, 1);
        if (id < ZGC_GENERATIONS)
            zgc->tables[id] = vm_get(vm, Z_MAP_SLOTS, table);
    }
}

void zgc_init(struct zgc *zgc, struct vm *vm, uint64_t collected_heap)
{
    *zgc = (struct zgc){.vm = vm};
    zgc->generational =
        vm_has(vm, ZGEN_FLAG) ? vm_flag(vm, ZGEN_FLAG, 1) != 0 : vm_has(vm, ZGEN_GOOD_MASK);
    if (!zgc->generational) {
        init_single(zgc, collected_heap);
        return;
    }
    zgc->good_mask = read_global(vm, ZGEN_GLOBALS, ZGEN_GOOD_MASK);
    zgc->offset_mask = read_global(vm, ZGEN_GLOBALS, ZGEN_OFFSET_MASK);
    zgc->forwarding_size = vm_value(vm, ZGEN_FORWARDING_SIZE);
    find_generations(zgc, vm_at(vm, ZGEN_HEAP, collected_heap));
}

static struct forwarding forwarding_in_page(struct vm *vm, uint64_t page)
{
    const uint64_t table = vm_at(vm, Z_PAGE_FORWARDING, page);
    const uint64_t alignment = vm_flag(vm, OBJECT_ALIGNMENT, 4);
    const bool medium = (uint8_t)vm_get(vm, Z_PAGE_TYPE, page) == MEDIUM_PAGE;
    return (struct forwarding){.entries = memory_word_or_zero(vm->memory, table),
                               .count = memory_word_or_zero(vm->memory, table + vm->word),
                               .page_start = vm_get(vm, Z_PAGE_RANGE, page),
                               .object_shift = medium ? MEDIUM_OBJECT_SHIFT
                                                      : (uint64_t)ffsll((long long)alignment) - 1,
                               .empty = UINT64_MAX,
                               .index_shift = 42};
}

static struct forwarding forwarding_of_granule(const struct zgc *zgc, uint64_t slot)
{
    struct vm *vm = zgc->vm;
    if (vm_has(vm, Z_PAGE_FORWARDING))
        return forwarding_in_page(vm, slot & ~UINT64_C(1));
    return (struct forwarding){.entries = slot + zgc->forwarding_size,
                               .count = vm_get(vm, Z_FORWARDING_COUNT, slot),
                               .page_start = vm_get(vm, Z_FORWARDING_RANGE, slot),
                               .object_shift = vm_get(vm, Z_FORWARDING_SHIFT, slot),
                               .offset_shift = 1,
                               .index_shift = 46};
}

/* Thomas Wang's 32-bit mix, which decides where the collector puts an entry. */
static uint32_t mix(uint32_t key)
{
    key = key * 32767 - 1;
    key = (key ^ key >> 12) * 5;
    key = (key ^ key >> 4) * 2057;
    return key ^ key >> 16;
}

uint64_t zgc_moved_to(const struct zgc *zgc, unsigned generation, uint64_t address)
{
    const struct memory *memory = zgc->vm->memory;
    const uint64_t offset = address & zgc->offset_mask;
    const uint64_t table = zgc->tables[generation];
    const uint64_t slot =
        table ? memory_word_or_zero(memory, table + (offset >> GRANULE_SHIFT) * zgc->vm->word) : 0;
    if (!slot)
        return 0;

    const struct forwarding forwarding = forwarding_of_granule(zgc, slot);
    const uint64_t index = (offset - forwarding.page_start) >> (forwarding.object_shift & 63);
    const uint64_t first = mix((uint32_t)index);
    for (uint64_t i = 0; i < MIN(forwarding.count, MAX_PROBES); i++) {
        uint64_t entry;
        const uint64_t at = forwarding.entries + ((first + i) & (forwarding.count - 1)) * 8;
        if (!memory_uint(memory, at, sizeof entry, &entry) || entry == forwarding.empty)
            break;
        if (entry >> forwarding.index_shift != index)
            continue;
        const uint64_t fields = entry ^ index << forwarding.index_shift;
        return (address & ~zgc->offset_mask) | fields >> forwarding.offset_shift;
    }
    return 0;
}

/* ZPageTable (zPageTable.hpp) is one ZGranuleMap, like the forwarding tables. */
bool zgc_may_be_in_use(const struct zgc *zgc, uint64_t address)
{
    struct vm *vm = zgc->vm;
    const uint64_t pages =
        vm_at(vm, ZGEN_PAGES, vm_at(vm, ZGEN_HEAP, vm_get(vm, COLLECTED_HEAP, 0)));
    const uint64_t map = vm_get(vm, Z_MAP_SLOTS, pages);
    const uint64_t granule = (address & zgc->offset_mask) >> GRANULE_SHIFT;
    uint64_t page;
    return !map || !memory_word(vm->memory, map + granule * vm->word, &page) || page;
}

static bool is_aarch64(const struct zgc *zgc)
{
    return zgc->vm->target->arch->id == ARCH_AARCH64;
}

static unsigned remap_bits(const struct zgc *zgc, uint64_t pointer)
{
    return (is_aarch64(zgc) ? ~pointer : pointer) >> REMAP_SHIFT & 0xf;
}

/* Which of the four remap bits is set, or on aarch64 clear; -1 if none. */
static int remap_index(const struct zgc *zgc, uint64_t pointer)
{
    return ffs((int)remap_bits(zgc, pointer)) - 1;
}

/* A bit for each generation that has relocated since the pointer was written. */
static unsigned missed_relocations(const struct zgc *zgc, uint64_t pointer)
{
    return (unsigned)(remap_index(zgc, pointer) ^ remap_index(zgc, zgc->good_mask));
}

/* It has one remap bit, and one of each pair of remembered, young and old bits. */
bool zgc_is_colour(const struct zgc *zgc, uint64_t value)
{
    enum { UNUSED_BITS = 0xf, PAIRS = 0x510 };
    return value >> COLOUR_BITS == 0 && !(value & UNUSED_BITS) &&
           ((value ^ value >> 1) & PAIRS) == PAIRS &&
           __builtin_popcount(remap_bits(zgc, value)) == 1;
}

bool zgc_may_be_stale(const struct zgc *zgc, unsigned generation, uint64_t colour)
{
    return !zgc_is_colour(zgc, colour) || missed_relocations(zgc, colour) >> generation & 1;
}

static uint64_t load_generational(const struct zgc *zgc, uint64_t pointer)
{
    const int colour = remap_index(zgc, pointer);
    if (pointer >> COLOUR_BITS == 0 || colour < 0)
        return 0;
    const uint64_t address = pointer >> (is_aarch64(zgc) ? COLOUR_BITS : REMAP_SHIFT + 1 + colour);

    const unsigned missed = missed_relocations(zgc, pointer);
    const bool young = missed >> ZGC_YOUNG & 1, old = missed >> ZGC_OLD & 1;
    if (missed && !(zgc->tables[ZGC_YOUNG] && zgc->tables[ZGC_OLD]))
        return 0;
    const bool known_old = old && (pointer & REMEMBERED_BITS) == REMEMBERED_BITS;
    uint64_t moved = young && !known_old ? zgc_moved_to(zgc, ZGC_YOUNG, address) : 0;
    if (!moved && old)
        moved = zgc_moved_to(zgc, ZGC_OLD, address);
    return moved ? moved : address;
}

uint64_t zgc_load(const struct zgc *zgc, uint64_t pointer)
{
    if (zgc->generational)
        return load_generational(zgc, pointer);
    const uint64_t address = (pointer & zgc->offset_mask) | zgc->good_mask;
    if (!(pointer & zgc->stale_mask))
        return pointer ? address : 0;
    if (!zgc->tables[0])
        return 0;
    const uint64_t moved = zgc_moved_to(zgc, 0, address);
    return moved ? moved : address;
}

bool zgc_is_coloured(const struct zgc *zgc, uint64_t value)
{
    /* A plain address is an offset plus the one bit above it. */
    return !zgc->generational || value >> 1 > zgc->offset_mask;
}
