#include "hotspot/objects/zgc.h"

#include "process/vouch.h"

enum {
    GRANULE_SHIFT = 21,
    MAX_PROBES = 4096,
    MAX_HEAP_STRUCT = 64 * 1024,
    /* A zpointer (zAddress.hpp): the address, then 4 remap bits, 6 mark bits, 2 remembered bits. */
    REMAP_SHIFT = 12,
    COLOUR_BITS = 16,
    REMEMBERED_BITS = 0x30,
    /* JDK 11 and 12 keep a ZForwardingTable in the ZPage (zPage.hpp, zGlobals.hpp). */
    MEDIUM_PAGE = 1,
    MEDIUM_OBJECT_SHIFT = 12,
};

/* A ZForwarding: an open-addressed table from an object's index in its old page to its new offset.
 * The bits of an entry are in zForwardingEntry.hpp, and until JDK 12 in zForwardingTableEntry.hpp.
 */
struct forwarding {
    uint64_t entries, count, page_start, object_shift;
    uint64_t empty;
    unsigned offset_shift, index_shift; /* An entry's new offset lies between these bits. */
};

static uint64_t read_global(struct vm *vm, enum vm_item globals, enum vm_item pointer)
{
    const uint64_t address = vm_get(vm, pointer, vm_get(vm, globals, 0));
    vouch_for_bytes(vm->target, address, vm->word);
    return memory_word_or_zero(vm->memory, address);
}

static void init_single(struct zgc *zgc, uint64_t collected_heap)
{
    struct vm *vm = zgc->vm;
    zgc->good_mask = read_global(vm, Z_GLOBALS, Z_GOOD_MASK);
    zgc->stale_mask = read_global(vm, Z_GLOBALS, Z_STALE_MASK);
    const uint64_t colours = zgc->good_mask | zgc->stale_mask;
    zgc->offset_mask = (colours & -colours) - 1;

    const uint64_t z_heap = vm_at(vm, Z_HEAP, collected_heap);
    zgc->tables_in_pages = vm_has(vm, Z_PAGE_FORWARDING);
    if (zgc->tables_in_pages) {
        zgc->tables[0] = memory_word_or_zero(vm->memory, vm_at(vm, Z_PAGES, z_heap));
        return;
    }
    zgc->tables[0] = vm_get(vm, Z_MAP_SLOTS, vm_at(vm, Z_FORWARDING_TABLE, z_heap));
    zgc->forwarding.entries = vm_value(vm, Z_FORWARDING_SIZE);
}

/* Each ZGeneration (zGeneration.hpp) lies inside the ZHeap at an offset that is not exported. It
 * begins with _id, _page_allocator, _page_table and _forwarding_table. */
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

static void init_generational(struct zgc *zgc, uint64_t collected_heap)
{
    struct vm *vm = zgc->vm;
    zgc->good_mask = read_global(vm, ZGEN_GLOBALS, ZGEN_GOOD_MASK);
    zgc->offset_mask = read_global(vm, ZGEN_GLOBALS, ZGEN_OFFSET_MASK);
    zgc->forwarding.entries = vm_value(vm, ZGEN_FORWARDING_SIZE);
    find_generations(zgc, vm_at(vm, ZGEN_HEAP, collected_heap));
}

void zgc_init(struct zgc *zgc, struct vm *vm, uint64_t collected_heap)
{
    *zgc = (struct zgc){
        .vm = vm, .memory = vm->memory, .inverts_remap_bits = vm->target->arch->id == ARCH_AARCH64};
    zgc->generational =
        vm_has(vm, ZGEN_FLAG) ? vm_flag(vm, ZGEN_FLAG, 1) != 0 : vm_has(vm, ZGEN_GOOD_MASK);
    (zgc->generational ? init_generational : init_single)(zgc, collected_heap);
    if (!zgc->tables[0])
        return;
    const bool paged = zgc->tables_in_pages;
    zgc->forwarding.start = vm_value(vm, paged ? Z_PAGE_RANGE : Z_FORWARDING_RANGE);
    zgc->forwarding.shift = vm_value(vm, paged ? Z_PAGE_TYPE : Z_FORWARDING_SHIFT);
    zgc->forwarding.count = vm_value(vm, paged ? Z_PAGE_FORWARDING : Z_FORWARDING_COUNT);
}

static uint64_t word_at(const struct zgc *zgc, uint64_t base, uint64_t index)
{
    const uint64_t address = base + index * zgc->memory->word_size;
    vouch_for_bytes(zgc->vm->target, address, zgc->memory->word_size);
    return memory_word_or_zero(zgc->memory, address);
}

static struct forwarding forwarding_in_page(const struct zgc *zgc, uint64_t page)
{
    const uint64_t alignment =
        vm_has(zgc->vm, OBJECT_ALIGNMENT)
            ? memory_uint_or_zero(zgc->memory, zgc->vm->items[OBJECT_ALIGNMENT].field.place, 4)
            : 0;
    const bool medium =
        memory_uint_or_zero(zgc->memory, page + zgc->forwarding.shift, 1) == MEDIUM_PAGE;
    return (struct forwarding){.entries = word_at(zgc, page + zgc->forwarding.count, 0),
                               .count = word_at(zgc, page + zgc->forwarding.count, 1),
                               .page_start = word_at(zgc, page + zgc->forwarding.start, 0),
                               .object_shift = medium ? MEDIUM_OBJECT_SHIFT
                                                      : (uint64_t)ffsll((long long)alignment) - 1,
                               .empty = UINT64_MAX,
                               .index_shift = 42};
}

static struct forwarding forwarding_of_granule(const struct zgc *zgc, uint64_t slot)
{
    if (zgc->tables_in_pages)
        return forwarding_in_page(zgc, slot & ~UINT64_C(1));
    return (struct forwarding){.entries = slot + zgc->forwarding.entries,
                               .count = word_at(zgc, slot + zgc->forwarding.count, 0),
                               .page_start = word_at(zgc, slot + zgc->forwarding.start, 0),
                               .object_shift = word_at(zgc, slot + zgc->forwarding.shift, 0),
                               .offset_shift = 1,
                               .index_shift = 46};
}

/* ZHash::uint32_to_uint32, which is Thomas Wang's 32-bit mix, decides where an entry lies. */
static uint32_t mix(uint32_t key)
{
    key = key * 32767 - 1;
    key = (key ^ key >> 12) * 5;
    key = (key ^ key >> 4) * 2057;
    return key ^ key >> 16;
}

uint64_t zgc_moved_to(const struct zgc *zgc, unsigned generation, uint64_t address)
{
    const uint64_t offset = address & zgc->offset_mask;
    const uint64_t table = zgc->tables[generation];
    const uint64_t slot = table ? word_at(zgc, table, offset >> GRANULE_SHIFT) : 0;
    if (!slot)
        return 0;

    const struct forwarding forwarding = forwarding_of_granule(zgc, slot);
    const uint64_t index = (offset - forwarding.page_start) >> (forwarding.object_shift & 63);
    const uint64_t first = mix((uint32_t)index);
    for (uint64_t i = 0; i < MIN(forwarding.count, MAX_PROBES); i++) {
        uint64_t entry;
        const uint64_t at = forwarding.entries + ((first + i) & (forwarding.count - 1)) * 8;
        if (!memory_uint(zgc->memory, at, sizeof entry, &entry) || entry == forwarding.empty)
            break;
        vouch_for_bytes(zgc->vm->target, at, sizeof entry);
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

static unsigned remap_bits(const struct zgc *zgc, uint64_t pointer)
{
    return (zgc->inverts_remap_bits ? ~pointer : pointer) >> REMAP_SHIFT & 0xf;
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

/* A colour alone has one ZPointerRemapped bit, and one of each pair of ZPointerRemembered,
 * ZPointerMarkedYoung and ZPointerMarkedOld. PAIRS is the lower bit of each pair. */
static bool is_colour(const struct zgc *zgc, uint64_t value)
{
    enum { UNUSED_BITS = 0xf, PAIRS = 0x510 };
    return value >> COLOUR_BITS == 0 && !(value & UNUSED_BITS) &&
           ((value ^ value >> 1) & PAIRS) == PAIRS &&
           __builtin_popcount(remap_bits(zgc, value)) == 1;
}

bool zgc_may_be_stale(const struct zgc *zgc, unsigned generation, uint64_t colour)
{
    return !is_colour(zgc, colour) || missed_relocations(zgc, colour) >> generation & 1;
}

static uint64_t load_generational(const struct zgc *zgc, uint64_t pointer)
{
    const int colour = remap_index(zgc, pointer);
    if (pointer >> COLOUR_BITS == 0 || colour < 0)
        return 0;
    const uint64_t address =
        pointer >> (zgc->inverts_remap_bits ? COLOUR_BITS : REMAP_SHIFT + 1 + colour);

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

/* Generational ZGC mends a thread's stack lazily, from the top down, and its StackWatermark
 * (stackWatermark.hpp) says which colour each part has. These are the words of _state, _jt and
 * _iterator, and of the iterator's _callee. The state is a colour, over a bit that says whether the
 * whole stack has it. */
enum { WATERMARK_STATE = 1, WATERMARK_THREAD = 4, WATERMARK_CURSOR = 5, CURSOR_SP = 1 };
enum { MAX_WATERMARK_WORDS = 64, EARLIER_PARTS = ZGC_STACK_PARTS - 1 };

static uint32_t state_of(const struct zgc *zgc, uint64_t watermark)
{
    return (uint32_t)word_at(zgc, watermark, WATERMARK_STATE);
}

static bool is_watermark(const struct zgc *zgc, uint64_t address, uint64_t vm_thread)
{
    return address && word_at(zgc, address, WATERMARK_THREAD) == vm_thread &&
           is_colour(zgc, state_of(zgc, address) >> 1);
}

static uint64_t find_watermark(struct zgc *zgc, uint64_t vm_thread)
{
    const struct range fields = vm_thread_tail(zgc->vm, vm_thread);
    for (uint64_t at = fields.start; !zgc->watermark_offset && at < fields.end; at += zgc->vm->word)
        if (is_watermark(zgc, word_at(zgc, at, 0), vm_thread))
            zgc->watermark_offset = at - vm_thread;
    const uint64_t watermark = word_at(zgc, vm_thread + zgc->watermark_offset, 0);
    return zgc->watermark_offset && is_watermark(zgc, watermark, vm_thread) ? watermark : 0;
}

/* Past a Mutex of unknown size come ZStackWatermark::_old_watermarks (zStackWatermark.hpp), pairs
 * of a colour and an sp, oldest first, and the index of the newest. Each is from a phase of the
 * collector that ended before the stack was done. */
static void read_earlier_parts(struct zgc *zgc, uint64_t watermark)
{
    uint64_t first = WATERMARK_CURSOR + 1;
    while (!is_colour(zgc, word_at(zgc, watermark, first)))
        if (++first == MAX_WATERMARK_WORDS)
            return;
    const uint64_t newest = (uint32_t)word_at(zgc, watermark, first + 2 * (uint64_t)EARLIER_PARTS);
    for (uint64_t i = 0; i <= newest && newest < EARLIER_PARTS; i++)
        zgc->parts[1 + newest - i] = (struct zgc_stack_part){
            word_at(zgc, watermark, first + 2 * i), word_at(zgc, watermark, first + 2 * i + 1)};
}

static void read_parts(struct zgc *zgc, uint64_t vm_thread)
{
    zgc->parts_thread = vm_thread;
    memset(zgc->parts, 0, sizeof zgc->parts);
    const uint64_t watermark = find_watermark(zgc, vm_thread);
    if (!watermark)
        return;
    const uint32_t state = state_of(zgc, watermark);
    zgc->parts[0].colour = state >> 1;
    if (state & 1)
        return;
    const uint64_t done_to = word_at(zgc, word_at(zgc, watermark, WATERMARK_CURSOR), CURSOR_SP);
    zgc->parts[0].last_sp = MAX(done_to, 1);
    read_earlier_parts(zgc, watermark);
}

uint64_t zgc_stack_colour(struct zgc *zgc, uint64_t vm_thread, uint64_t sp)
{
    if (vm_thread != zgc->parts_thread)
        read_parts(zgc, vm_thread);
    for (size_t i = 0; i < ZGC_STACK_PARTS; i++)
        if (!zgc->parts[i].last_sp || sp <= zgc->parts[i].last_sp)
            return zgc->parts[i].colour;
    return 0;
}
