/* Finds and walks the memory of glibc's malloc (malloc/malloc.c and arena.c) with no symbols.
 *
 * A chunk begins with two words: the size of the chunk before it, if that is free, and its own
 * size, whose lowest bit says that the one before is in use. Chunks lie side by side in the main
 * arena, which is the program's break, and in the heaps of the other arenas. A large one has a
 * mapping of its own, and is on no list. */
#include "info/ledger.h"

enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2, SIZE_BITS = 7, ALIGNMENT = 16 };
/* A malloc_state has 254 words of bins, and fewer than this many words in all. */
enum { BIN_WORDS = 254, MAX_ARENA_WORDS = 300, FAST_BINS = 10, MAX_FAST_WORDS = 22 };
/* Enough for 250 million chunks. The segments of a damaged core may repeat the same bytes. */
enum { MAX_READS = 1 << 29, MAX_HEAPS = 1 << 20, MAX_LARGE_SIZES = 1 << 22 };
/* Sizes below it are counted in a table. */
#define SMALL_CHUNK (64 * KIB)

/* What one thread has found. */
struct walk {
    const struct ledger *ledger;
    uint64_t word, page;
    uint64_t reads;
    struct direct_extent extent; /* The part of a core that was read last. */
    uint64_t top;                /* The last top chunk that was passed. */
    struct malloc_census census;
    uint64_t zeros_in_use;
    VEC(uint64_t) large_sizes;
    uint32_t small_counts[SMALL_CHUNK / ALIGNMENT];
};

/* The chunks of one heap. Those of an arena's first heap follow the arena itself. */
struct heap {
    uint64_t arena;
    struct range chunks;
};

struct malloc_survey {
    VEC(struct heap) heaps; /* By arena. */
    range_set heap_ranges;
    bool lacks_fast_bins; /* They went in glibc 2.43. */
    size_t taken;         /* Of the heaps. */
    struct walk walks[MAX_WALKERS];
};

static bool read_word(struct walk *walk, uint64_t address, uint64_t *out)
{
    const struct ledger *ledger = walk->ledger;
    struct direct_extent *extent = &walk->extent;
    *out = 0;
    if (walk->reads++ >= MAX_READS)
        return false;
    if (ledger->core && (address < extent->start || address >= extent->end))
        *extent =
            *(direct_memory_find(&ledger->core->mapped, address) ?: &(struct direct_extent){0});
    if (!extent->bytes || extent->end - address < sizeof *out)
        return memory_word(ledger->bulk, address, out);
    memcpy(out, extent->bytes + (address - extent->start), sizeof *out);
    *out = walk->word == sizeof *out ? *out : (uint32_t)*out;
    return true;
}

static uint64_t word_at(struct walk *walk, uint64_t address)
{
    uint64_t word;
    read_word(walk, address, &word);
    return word;
}

static void count_in_use(struct walk *walk, struct range chunk)
{
    const uint64_t size = chunk.end - chunk.start;
    if (size < SMALL_CHUNK)
        walk->small_counts[size / ALIGNMENT]++;
    else if (walk->large_sizes.count < MAX_LARGE_SIZES)
        VEC_PUSH(&walk->large_sizes, size);
    if (size > walk->page && !walk->ledger->account->is_recorded)
        walk->zeros_in_use += size - ledger_resident(walk->ledger, chunk);
}

static void count_free(struct walk *walk, struct range chunk)
{
    walk->census.free += ledger_resident(walk->ledger, chunk);
    /* A free chunk begins with its header and four links. */
    walk->census.trimmable += ledger_resident(
        walk->ledger, (struct range){align_up(chunk.start + 6 * walk->word, walk->page),
                                     align_down(chunk.end, walk->page)});
}

/* The first chunk at or after an address. What is aligned is the memory after its header. */
static uint64_t align_chunk(const struct walk *walk, uint64_t address)
{
    return align_up(address + 2 * walk->word, ALIGNMENT) - 2 * walk->word;
}

/* Follows the chunks from the start of the range, and returns where it stopped: at the range's end
 * if all were sound. The last is the top chunk, which is free, or else a fence of two headers. */
static uint64_t follow_chunks(struct walk *walk, struct range range, bool count)
{
    const uint64_t word = walk->word, fence = 4 * word + ALIGNMENT;
    uint64_t at = range.start, header = word_at(walk, at + word);
    while (at < range.end && range.end - at > fence) {
        const uint64_t size = header & ~(uint64_t)SIZE_BITS, next = at + size;
        if (size < 2 * word || size > range.end - at || header & IS_MAPPED)
            return at;
        header = next < range.end ? word_at(walk, next + word) : 0;
        const bool is_free = !(header & PREVIOUS_IN_USE);
        if (size & (word - 1) || (is_free && next < range.end && word_at(walk, next) != size))
            return at;
        if (next == range.end)
            walk->top = at;
        if (count)
            (is_free ? count_free : count_in_use)(walk, (struct range){at, next});
        at = next;
    }
    return range.end;
}

static void walk_heap(struct walk *walk, struct range chunks)
{
    const uint64_t stop = follow_chunks(walk, chunks, true);
    walk->census.unwalked += ledger_resident(walk->ledger, (struct range){stop, chunks.end});
}

/* A malloc_state ends with system_mem and max_system_mem, the first two multiples of the page size
 * after its bins. What precedes them differs between releases. 0 if they are not there. */
static uint64_t arena_end(struct walk *walk, uint64_t arena)
{
    /* Without fast bins they come where others have their last bins, which hold addresses. */
    enum { SIZES_WITHOUT_FAST_BINS = BIN_WORDS + 8, SIZE_LIMIT_BITS = 38 };
    const uint64_t early = arena + SIZES_WITHOUT_FAST_BINS * walk->word;
    const uint64_t early_size = walk->word == 8 ? word_at(walk, early) : 0;
    if (early_size && !(early_size >> SIZE_LIMIT_BITS) && early_size % walk->page == 0) {
        walk->ledger->malloc->lacks_fast_bins = true;
        return early + 2 * walk->word;
    }
    for (uint64_t i = BIN_WORDS + FAST_BINS; i < MAX_ARENA_WORDS; i++) {
        const uint64_t at = arena + i * walk->word;
        const uint64_t size = word_at(walk, at), largest = word_at(walk, at + walk->word);
        if (size && size <= largest && (size | largest) % walk->page == 0)
            return at + 2 * walk->word;
    }
    return 0;
}

/* A heap begins at a multiple of its largest size, with a heap_info: its arena, the heap before it,
 * its size, and how much of it is writable. An arena lies right after its first heap's header. */
static void try_heap(struct walk *walk, uint64_t heap, uint64_t largest)
{
    const uint64_t word = walk->word, arena = word_at(walk, heap), header = arena % largest;
    const uint64_t previous = word_at(walk, heap + word), size = word_at(walk, heap + 2 * word);
    const uint64_t writable = word_at(walk, heap + 3 * word);
    const bool is_first = arena - header == heap;
    if (header < 4 * word || header > 8 * word || previous % largest || is_first != !previous ||
        !size || size > writable || writable > largest || (size | writable) % walk->page)
        return;
    struct malloc_survey *survey = walk->ledger->malloc;
    ranges_add(&survey->heap_ranges, heap, heap + largest);
    walk->census.arenas += is_first;
    const uint64_t start = is_first ? arena_end(walk, arena) : heap + header;
    if (start)
        VEC_PUSH(&survey->heaps, (struct heap){arena, {align_chunk(walk, start), heap + size}});
    else
        walk->census.unwalked += ledger_resident(walk->ledger, (struct range){heap, heap + size});
    count_free(walk, (struct range){heap + size, heap + largest});
}

void claim_malloc_heaps(struct ledger *ledger)
{
    struct malloc_survey *survey = ledger->malloc = xcalloc(1, sizeof *survey);
    struct walk *walk = survey->walks;
    for (unsigned i = 0; i < MAX_WALKERS; i++) {
        walk[i].ledger = ledger;
        walk[i].word = ledger->target->arch->word_size;
        walk[i].page = ledger->target->page_size;
    }
    const uint64_t largest = walk->word == 8 ? 64 * MIB : MIB; /* HEAP_MAX_SIZE */
    size_t tried = 0;
    VEC_EACH (range, &ledger->footprint->resident)
        for (uint64_t at = align_up(range->start, largest);
             range_contains(*range, at) && tried++ < MAX_HEAPS; at += largest)
            if (ledger_room_at(ledger, at).end > at && word_at(walk, at))
                try_heap(walk, at, largest);
    VEC_SORT_BY(&survey->heaps, arena);
    range_set claimed = {0};
    ranges_unite(&survey->heap_ranges, &claimed);
    ledger_claim(ledger, MEMORY_MALLOC, &claimed);
}

/* A small chunk that is freed goes to a fast bin, and to its neighbours it still looks used. Since
 * glibc 2.32 each link is masked with its own address, which leaves it unaligned or unmapped. */
static void count_fast_bin(struct walk *walk, uint64_t chunk, const range_set *owned)
{
    const uint64_t word = walk->word, size = word_at(walk, chunk + word) & ~(uint64_t)SIZE_BITS;
    /* The count also ends a ring, which a double free makes. */
    while (size && size <= MAX_FAST_WORDS * word && walk->small_counts[size / ALIGNMENT] &&
           ranges_find(owned, chunk) &&
           (word_at(walk, chunk + word) & ~(uint64_t)SIZE_BITS) == size) {
        walk->small_counts[size / ALIGNMENT]--;
        walk->census.free += size;
        const uint64_t link = chunk + 2 * word, stored = word_at(walk, link);
        const uint64_t unmasked = stored ^ link >> 12;
        const bool is_masked =
            align_chunk(walk, unmasked) == unmasked && ranges_find(owned, unmasked);
        chunk = is_masked ? unmasked : stored;
    }
}

/* `bins` is where an arena's array of them begins, give or take a word. The same walker must have
 * passed the arena's chunks, which lie in `owned`. */
static void count_fast_bins(struct walk *walk, uint64_t bins, const range_set *owned)
{
    for (uint64_t i = 0; i <= FAST_BINS && !walk->ledger->malloc->lacks_fast_bins; i++)
        count_fast_bin(walk, word_at(walk, bins + i * walk->word), owned);
}

void walk_malloc_arenas(const struct ledger *ledger, unsigned walker)
{
    struct malloc_survey *survey = ledger->malloc;
    struct walk *walk = &survey->walks[walker];
    const struct heap *heaps = survey->heaps.items;
    const size_t count = survey->heaps.count;
    for (size_t i; (i = __atomic_fetch_add(&survey->taken, 1, __ATOMIC_RELAXED)) < count;) {
        const uint64_t arena = heaps[i].arena;
        const size_t first = i;
        if (i && heaps[i - 1].arena == arena)
            continue;
        for (; i < count && heaps[i].arena == arena; i++)
            walk_heap(walk, heaps[i].chunks);
        count_fast_bins(walk, arena + walk->word, &survey->heap_ranges);
        while (ledger->core && i-- > first)
            mapped_core_release(ledger->core, heaps[i].chunks);
    }
}

/* The main arena is among libc's variables, and its pointer to the top chunk follows its fast bins.
 */
static void count_main_fast_bins(struct walk *walk, const range_set *owned)
{
    VEC_EACH (mapping, &walk->ledger->target->mappings) {
        const char *name = lbasename(mapping->path ?: "");
        if (!walk->top || walk->reads >= MAX_READS)
            return;
        if (!mapping->writable || (!starts_with(name, "libc.so") && !starts_with(name, "libc-2.")))
            continue;
        for (uint64_t at = mapping->start; at < MIN(mapping->end, mapping->start + SMALL_CHUNK);
             at += walk->word)
            if (word_at(walk, at) == walk->top) {
                count_fast_bins(walk, at - (FAST_BINS + 1) * walk->word, owned);
                return;
            }
    }
}

/* No core names the break. Where the capture does not either, it is memory whose chunks lead from
 * its first byte exactly to its last. */
static void find_main_arena(struct walk *walk, range_set *owned)
{
    const struct ledger *ledger = walk->ledger;
    const uint64_t known = ledger->footprint->break_start;
    VEC_EACH (piece, &ledger->unclaimed) {
        const uint64_t start = range_contains(*piece, known) ? known : piece->start;
        const struct range room = ledger_room_at(ledger, start);
        const struct range chunks = {align_chunk(walk, start), room.end};
        if (room.end == start || (known && start != known) || word_at(walk, chunks.start) ||
            (word_at(walk, chunks.start + walk->word) & SIZE_BITS) != PREVIOUS_IN_USE ||
            (!known && follow_chunks(walk, chunks, false) != room.end))
            continue;
        walk->census.arenas++;
        walk->top = 0;
        walk_heap(walk, chunks);
        ranges_add(owned, room.start, room.end);
        count_main_fast_bins(walk, owned);
        return;
    }
}

/* Two words are little evidence, and a page of a bitmap or of the metaspace can begin alike. So a
 * small chunk, which malloc maps only if told to, must also begin where a mapping could. */
static uint64_t mapped_size(struct walk *walk, uint64_t at, const address_list *metadata,
                            const range_set *owned)
{
    const struct ledger *ledger = walk->ledger;
    const uint64_t chunk = align_chunk(walk, at), header = word_at(walk, chunk + walk->word);
    uint64_t size = (header & ~(uint64_t)SIZE_BITS) + (chunk - at);
    /* Since glibc 2.43 the size leaves out the room for one more header. */
    size += size % walk->page ? 2 * walk->word : 0;
    if ((header & SIZE_BITS) != IS_MAPPED || !size || size % walk->page ||
        word_at(walk, chunk) != chunk - at || size > ledger_room_at(ledger, at).end - at ||
        addresses_meet(metadata, (struct range){at, at + size}))
        return 0;
    const bool at_edge =
        ledger_room_at(ledger, at - 1).end < at || (owned->count && VEC_LAST(owned)->end == at);
    return size >= SMALL_CHUNK || at_edge ? size : 0;
}

static void find_mapped_chunks(struct walk *walk, const address_list *metadata, range_set *owned)
{
    AUTO_VEC range_set pages = {0};
    VEC_EACH (piece, &walk->ledger->unclaimed)
        ranges_within(&walk->ledger->footprint->resident, *piece, &pages);
    uint64_t at = 0;
    VEC_EACH (range, &pages)
        for (at = MAX(at, range->start); range_contains(*range, at);) {
            /* A damaged record may call a terabyte resident that the core does not hold. */
            uint64_t first;
            if (!read_word(walk, at, &first))
                break;
            const uint64_t size = first ? 0 : mapped_size(walk, at, metadata, owned);
            if (size) {
                ranges_add(owned, at, at + size);
                count_in_use(walk, (struct range){at, at + size});
            }
            at += size ?: walk->page;
        }
}

size_t malloc_block_size(const struct ledger *ledger, uint64_t block, size_t limit)
{
    const uint64_t word = ledger->target->arch->word_size;
    const uint64_t size = memory_word_or_zero(ledger->bulk, block - word) & ~(uint64_t)SIZE_BITS;
    if (block % ALIGNMENT || size % ALIGNMENT || size < 4 * word || size > limit)
        return limit;
    const uint64_t next = memory_word_or_zero(ledger->bulk, block + size - word);
    const bool is_header = (next & (PREVIOUS_IN_USE | IS_MAPPED)) == PREVIOUS_IN_USE &&
                           next > ALIGNMENT && next < 64 * MIB;
    return is_header ? size - word : limit;
}

void claim_malloc(struct ledger *ledger, const address_list *metadata)
{
    range_set owned = {0};
    find_main_arena(ledger->malloc->walks, &owned);
    ledger_claim(ledger, MEMORY_MALLOC, &owned);
    find_mapped_chunks(ledger->malloc->walks, metadata, &owned);
    ledger_claim(ledger, MEMORY_MALLOC, &owned);
}

static void merge_walk(struct walk *walk, struct walk *other)
{
    walk->census.free += other->census.free;
    walk->census.trimmable += other->census.trimmable;
    walk->census.unwalked += other->census.unwalked;
    walk->zeros_in_use += other->zeros_in_use;
    for (size_t i = 0; i < ARRAY_SIZE(walk->small_counts); i++)
        walk->small_counts[i] += other->small_counts[i];
    VEC_EACH (size, &other->large_sizes)
        VEC_PUSH(&walk->large_sizes, *size);
    VEC_FREE(&other->large_sizes);
}

static void note_common(struct malloc_census *census, uint64_t size, uint64_t count)
{
    if (size * count > census->common_size * census->common_count) {
        census->common_size = size;
        census->common_count = count;
    }
}

static void find_common_size(struct walk *walk)
{
    sort_by_key(walk->large_sizes.items, walk->large_sizes.count, sizeof(uint64_t), 0);
    const uint64_t *sizes = walk->large_sizes.items;
    for (size_t i = 0, first = 0; i < walk->large_sizes.count; i++) {
        first = sizes[i] == sizes[first] ? first : i;
        note_common(&walk->census, sizes[i], i + 1 - first);
    }
    for (uint64_t size = 0; size < SMALL_CHUNK; size += ALIGNMENT)
        note_common(&walk->census, size, walk->small_counts[size / ALIGNMENT]);
}

void sum_up_malloc(struct ledger *ledger)
{
    struct malloc_survey *survey = ledger->malloc;
    struct walk *walk = survey->walks;
    for (unsigned i = 1; i < MAX_WALKERS; i++)
        merge_walk(walk, &walk[i]);
    find_common_size(walk);
    ledger->account->malloc = walk->census;
    ledger->zeros_in_use = walk->zeros_in_use;
    VEC_FREE(&walk->large_sizes);
    VEC_FREE(&survey->heaps);
    VEC_FREE(&survey->heap_ranges);
    free(survey);
}
