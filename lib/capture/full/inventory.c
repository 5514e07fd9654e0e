#include "capture/full/inventory.h"

#include "base/ranges.h"

/* A shared page's key is this flag, the number of its mapped file, and its offset there. */
#define SHARED_KEY (UINT64_C(1) << 63)
enum { OFFSET_BITS = 46 };
#define OFFSET_LIMIT (UINT64_C(1) << OFFSET_BITS)
#define NUMBER_LIMIT ((SHARED_KEY >> OFFSET_BITS) - 1)

/* A shorter stretch without data is a hole in the file; a longer one takes no place there. */
#define LONGEST_HOLE (2 * MIB)
/* Stored parts begin at multiples of this, so that a stack can grow a little within its own. */
#define STORED_ALIGNMENT (64 * KIB)
/* To search through less is quicker than to make another system call. */
#define SHORTEST_SKIP MIB

struct walk {
    struct page_finder *finder;
    struct inventory *inventory;
    const range_set *held;
    run_list changing[RANK_COUNT];
    range_set shared[RANK_COUNT];
    range_set pages, file_pages; /* Of the current mapping, by address. */
    const struct mapping *mapping;
    struct range range;
    enum rank rank;
};

static void add_stored(struct walk *walk, struct range part, uint64_t mapping_key)
{
    VEC_PUSH(&walk->inventory->stored,
             (struct stored){part.start, mapping_key + (part.start - walk->mapping->start),
                             part.end - part.start, walk->rank});
}

/* `longest_hole` is 0 where what lies between the data is not known to be zero. */
static void store_around(struct walk *walk, const range_set *data, uint64_t mapping_key,
                         uint64_t longest_hole)
{
    const struct range whole = walk->range;
    struct range part = {whole.start, whole.start};
    VEC_EACH (range, data) {
        const bool below_stack = walk->rank == RANK_STACK && part.end == whole.start;
        if (range->start - part.end >= (below_stack ? 0 : longest_hole)) {
            if (part.end > part.start)
                add_stored(walk, part, mapping_key);
            part.start = longest_hole ? MAX(align_down(range->start, STORED_ALIGNMENT), part.end)
                                      : range->start;
        }
        part.end = range->end;
    }
    if (whole.end - part.end < longest_hole && mapping_is_accessible(walk->mapping))
        part.end = whole.end;
    if (part.end > part.start)
        add_stored(walk, part, mapping_key);
}

static void find_pages(struct walk *walk, enum page_kind kind)
{
    const struct page_finder *finder = walk->finder;
    walk->pages.count = 0;
    /* An old kernel takes a second to tell us that a terabyte is still only reserved. */
    if (!finder->pagemap->can_scan && !mapping_is_accessible(walk->mapping) &&
        ranges_cover(&finder->policy.traits.empty, walk->range))
        return;
    AUTO_VEC range_set held = {0};
    ranges_within(walk->held, walk->range, &held);
    struct range rest = walk->range;
    VEC_EACH (known, &held) {
        if (known->end - known->start < SHORTEST_SKIP)
            continue;
        pagemap_find(finder->pagemap, (struct range){rest.start, known->start}, kind, &walk->pages);
        ranges_add(&walk->pages, known->start, known->end);
        rest.start = known->end;
    }
    pagemap_find(finder->pagemap, rest, kind, &walk->pages);
}

static void add_memory_runs(struct walk *walk)
{
    const bool forked = ranges_find(&walk->finder->policy.traits.forked, walk->range.start);
    VEC_EACH (range, &walk->pages)
        VEC_PUSH(&walk->changing[walk->rank],
                 (struct run){.key = range->start,
                              .size = range->end - range->start,
                              .source = forked ? FROM_FORKED_MEMORY : FROM_MEMORY});
}

static uint64_t file_offset_of(const struct walk *walk, uint64_t address)
{
    return walk->mapping->offset + (address - walk->mapping->start);
}

static void find_file_pages(struct walk *walk, struct mapped_file *file)
{
    const struct range offsets = {file_offset_of(walk, walk->range.start),
                                  file_offset_of(walk, walk->range.end)};
    walk->file_pages.count = 0;
    ranges_within(mapped_file_extents(file, walk->finder->proc->page_size), offsets,
                  &walk->file_pages);
    const uint64_t shift = walk->range.start - offsets.start;
    VEC_EACH (range, &walk->file_pages)
        *range = (struct range){range->start + shift, range->end + shift};
}

/* The file's bytes, except where `walk->pages` has the process's own. */
static void list_file_contents(struct walk *walk, struct mapped_file *file)
{
    AUTO_VEC range_set clean = {0};
    add_memory_runs(walk);
    find_file_pages(walk, file);
    ranges_subtract(&walk->file_pages, &walk->pages, &clean);
    VEC_EACH (range, &clean)
        VEC_PUSH(&walk->inventory->fixed,
                 (struct run){range->start, range->end - range->start, FROM_FILE, file->fd,
                              file_offset_of(walk, range->start)});
    ranges_unite(&walk->file_pages, &walk->pages);
    store_around(walk, &walk->pages, walk->mapping->start, LONGEST_HOLE);
}

/* Without the file, only the pages that the process holds can be read harmlessly. */
static void list_without_file(struct walk *walk)
{
    find_pages(walk, PAGES_HELD);
    add_memory_runs(walk);
    store_around(walk, &walk->pages, walk->mapping->start, 0);
    if (mapping_is_accessible(walk->mapping))
        ranges_without(&walk->pages, walk->range, &walk->inventory->unreachable);
}

static struct mapped_file *find_file(const struct walk *walk)
{
    return mapped_files_find(&walk->finder->files, walk->finder->proc, walk->mapping);
}

static void list_private_file(struct walk *walk)
{
    struct mapped_file *file = find_file(walk);
    find_pages(walk, PAGES_PRIVATE);
    const enum file_extent extent =
        policy_file_extent(&walk->finder->policy, walk->mapping, file, walk->pages.count > 0);
    if (extent == FILE_NOTHING)
        return;
    if (extent == FILE_FIRST_PAGE) {
        walk->range.end = walk->range.start + walk->finder->proc->page_size;
        walk->pages.count = 0;
    }
    if (file->fd >= 0)
        list_file_contents(walk, file);
    else
        list_without_file(walk);
}

static void list_shared(struct walk *walk)
{
    const struct mapping *mapping = walk->mapping;
    struct mapped_file *file = find_file(walk);
    if (file->fd < 0 || file->number >= NUMBER_LIMIT ||
        file_offset_of(walk, mapping->end) >= OFFSET_LIMIT) {
        list_without_file(walk);
        return;
    }
    if (!mapping->writable && !mapping_is_deleted(mapping)) {
        walk->pages.count = 0;
        list_file_contents(walk, file);
        return;
    }
    const uint64_t key = SHARED_KEY | (uint64_t)file->number << OFFSET_BITS | mapping->offset;
    find_file_pages(walk, file);
    VEC_EACH (range, &walk->file_pages)
        ranges_add(&walk->shared[walk->rank], key + (range->start - mapping->start),
                   key + (range->end - mapping->start));
    store_around(walk, &walk->file_pages, key, LONGEST_HOLE);
}

static void list_mapping(struct walk *walk)
{
    switch (policy_treatment(&walk->finder->policy, walk->mapping)) {
    case TREAT_SKIP:
        return;
    case TREAT_PRIVATE_FILE:
        list_private_file(walk);
        return;
    case TREAT_SHARED:
        list_shared(walk);
        return;
    case TREAT_VDSO:
        walk->pages.count = 0;
        ranges_add(&walk->pages, walk->range.start, walk->range.end);
        break;
    case TREAT_ANONYMOUS:
        find_pages(walk, PAGES_HELD);
        break;
    }
    add_memory_runs(walk);
    store_around(walk, &walk->pages, walk->mapping->start, LONGEST_HOLE);
}

static void collect_rank(struct walk *walk, enum rank rank)
{
    run_list *out = &walk->inventory->changing;
    VEC_EACH (run, &walk->changing[rank])
        VEC_PUSH(out, *run);
    ranges_normalize(&walk->shared[rank]);
    VEC_EACH (keys, &walk->shared[rank]) {
        const struct mapped_file *file =
            walk->finder->files.all.items[(keys->start - SHARED_KEY) >> OFFSET_BITS];
        VEC_PUSH(out, (struct run){keys->start, keys->end - keys->start, FROM_FILE, file->fd,
                                   keys->start % OFFSET_LIMIT});
    }
    VEC_FREE(&walk->changing[rank]);
    VEC_FREE(&walk->shared[rank]);
}

void inventory_take(struct page_finder *finder, const mapping_list *mappings, const range_set *held,
                    struct inventory *out)
{
    struct walk walk = {.finder = finder, .inventory = out, .held = held};
    mapped_files_forget_extents(&finder->files);
    VEC_EACH (mapping, mappings) {
        walk.rank = policy_rank(&finder->policy, mapping, walk.mapping);
        walk.mapping = mapping;
        walk.range = (struct range){mapping->start, mapping->end};
        list_mapping(&walk);
    }
    for (enum rank rank = 0; rank < RANK_COUNT; rank++)
        collect_rank(&walk, rank);
    VEC_FREE(&walk.pages);
    VEC_FREE(&walk.file_pages);
}

void inventory_free(struct inventory *inventory)
{
    VEC_FREE(&inventory->changing);
    VEC_FREE(&inventory->fixed);
    VEC_FREE(&inventory->stored);
    VEC_FREE(&inventory->unreachable);
}

uint64_t runs_size(const run_list *runs)
{
    uint64_t size = 0;
    VEC_EACH (run, runs)
        size += run->size;
    return size;
}

void runs_keys(const run_list *runs, range_set *out)
{
    VEC_EACH (run, runs)
        ranges_add(out, run->key, run->key + run->size);
    ranges_normalize(out);
}

static void add_moved(const range_set *set, uint64_t distance, range_set *out)
{
    VEC_EACH (range, set)
        ranges_add(out, range->start + distance, range->end + distance);
}

void inventory_keys(const struct inventory *inventory, const range_set *left_out, range_set *out)
{
    AUTO_VEC range_set kept = {0};
    VEC_EACH (part, &inventory->stored) {
        kept.count = 0;
        ranges_without(left_out, (struct range){part->address, part->address + part->size}, &kept);
        add_moved(&kept, part->key - part->address, out);
    }
    ranges_normalize(out);
}

void inventory_addresses(const struct inventory *inventory, const range_set *keys, range_set *out)
{
    AUTO_VEC range_set found = {0};
    VEC_EACH (part, &inventory->stored) {
        found.count = 0;
        ranges_within(keys, (struct range){part->key, part->key + part->size}, &found);
        add_moved(&found, part->address - part->key, out);
    }
}
