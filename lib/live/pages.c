#include "live/pages.h"

#include "base/addrmap.h"
#include "base/workers.h"
#include "proc/maps.h"
#include "proc/quota.h"

#include <xxhash.h>

enum {
    PAGE = 4096, /* Of the cache. The process's own pages may be larger. */
    RECENT_SLOTS = 1024,
    SLAB_PAGES = 32,
    BATCH_PAGES = 1 << 16,
    CLAIM_PAGES = 64,
    PAGES_WORTH_A_THREAD = 256,
    /* A live stack this small is taken for resident without asking. At worst, a page that a large
     * local array spans is then backed by the kernel's shared page of zeros. */
    SMALL_STACK = 8 * PAGE,
};

enum page_source {
    SOURCE_UNKNOWN,
    SOURCE_NONE,
    SOURCE_ZEROS,
    SOURCE_FILE,
    SOURCE_MEMORY,
    SOURCE_FORKED_MEMORY, /* The fast way to read would give the process a copy of its own. */
};

struct page {
    uint64_t address;
    uint8_t *bytes;
    uint64_t constant_id; /* Tells the file and the place in it; 0 if the page can change. */
    enum page_source source;
    bool current;
    bool readable;
    bool used;
};

struct pages {
    const struct proc *proc;
    const mapping_list *mappings;
    const struct pagemap *pagemap;
    range_set forbidden;

    struct addrmap by_address;
    struct page *recent[RECENT_SLOTS];
    VEC(struct page *) all;

    VEC(uint8_t *) slabs;
    uint8_t *spare;
    size_t spare_count;
    uint64_t size, room; /* Of the slabs, and for more of them. */

    struct addrmap files; /* From `place_id` to a descriptor, or -1. */
    VEC(int) descriptors;

    const struct freeze *freeze;
    bool sealed;
    struct page_losses losses;
    struct line_set *changes;

    VEC(struct page *) batch;
    size_t claimed; /* Of the batch, by the workers. */
    unsigned cpus;
};

struct pages *pages_create(const struct proc *proc, const struct pagemap *pagemap,
                           const mapping_list *mappings)
{
    struct pages *pages = xcalloc(1, sizeof *pages);
    pages->proc = proc;
    pages->mappings = mappings;
    pages->pagemap = pagemap;
    const struct own_limits limits = proc_own_limits();
    pages->cpus = limits.cpus;
    /* We may share the target's cgroup. A snapshot, which has a budget, raises this. */
    pages->room = MIN(MAX_CACHE_SIZE, limits.memory / 12);
    return pages;
}

void pages_free(struct pages *pages)
{
    if (!pages)
        return;
    VEC_EACH (fd, &pages->descriptors)
        close_pointee(fd);
    VEC_EACH (slab, &pages->slabs)
        free(*slab);
    VEC_FREE(&pages->descriptors);
    VEC_FREE(&pages->slabs);
    VEC_FREE(&pages->all);
    VEC_FREE(&pages->batch);
    VEC_FREE(&pages->forbidden);
    VEC_FREE(&pages->losses.uncopied);
    addrmap_free(&pages->files);
    addrmap_free(&pages->by_address);
    free(pages);
}

static void add_slab(struct pages *pages, size_t count)
{
    pages->spare_count = MIN(count, pages->room / PAGE);
    pages->room -= pages->spare_count * PAGE;
    pages->size += pages->spare_count * PAGE;
    if (!pages->spare_count)
        return;
    pages->spare = xmalloc(pages->spare_count * PAGE);
    VEC_PUSH(&pages->slabs, pages->spare);
}

uint64_t pages_size(const struct pages *pages)
{
    return pages->size;
}

void pages_reserve(struct pages *pages, uint64_t size, uint64_t room)
{
    pages->room = MIN(room, MAX_CACHE_SIZE - pages->size);
    if (size / PAGE <= pages->spare_count)
        return;
    add_slab(pages, size / PAGE);
    for (size_t i = 0; i < pages->spare_count; i++)
        pages->spare[i * PAGE] = 0;
}

static bool give_bytes(struct pages *pages, struct page *page)
{
    if (page->bytes)
        return true;
    if (!pages->spare_count)
        add_slab(pages, SLAB_PAGES);
    if (!pages->spare_count) {
        pages->losses.out_of_room = true;
        return false;
    }
    page->bytes = pages->spare;
    pages->spare += PAGE;
    pages->spare_count--;
    return true;
}

static struct page *page_at(struct pages *pages, uint64_t address)
{
    struct page **slot = &pages->recent[address / PAGE % RECENT_SLOTS];
    if (*slot && (*slot)->address == address)
        return *slot;
    *slot = addrmap_find(&pages->by_address, address);
    if (!*slot) {
        *slot = addrmap_add(&pages->by_address, address, sizeof **slot);
        (*slot)->address = address;
        VEC_PUSH(&pages->all, *slot);
    }
    return *slot;
}

/* Differs once another file, or another part of one, is mapped at the same address. Never 0. */
static uint64_t place_id(const struct mapping *mapping)
{
    const uint64_t place[] = {mapping->device, mapping->inode, mapping->start - mapping->offset};
    return XXH3_64bits(place, sizeof place) | 1;
}

static int mapped_file(struct pages *pages, const struct mapping *mapping)
{
    int *fd = addrmap_find(&pages->files, place_id(mapping));
    if (!fd) {
        fd = addrmap_add(&pages->files, place_id(mapping), sizeof *fd);
        *fd = proc_open_mapped(pages->proc, mapping);
        VEC_PUSH(&pages->descriptors, *fd);
    }
    return *fd;
}

static uint64_t constant_id(const struct mapping *mapping)
{
    const bool constant = mapping && mapping->readable && !mapping->writable && !mapping->shared &&
                          (mapping->inode || mapping_is_vdso(mapping));
    return constant ? place_id(mapping) : 0;
}

static enum page_source source_of_absent(struct pages *pages, const struct mapping *mapping)
{
    if (!mapping || !mapping->readable)
        return SOURCE_NONE;
    if (mapping_is_anonymous(mapping))
        return mapping_is_vdso(mapping) ? SOURCE_MEMORY : SOURCE_ZEROS;
    if (mapped_file(pages, mapping) >= 0)
        return SOURCE_FILE;
    /* The file is out of our reach. A private page costs only clean cache, and ZGC's heap has data
     * in pages that just another of its views maps. Other shared memory might be a device's. */
    const bool harmless =
        !mapping->shared || (mapping->path && starts_with(mapping->path, "/memfd:"));
    return harmless ? SOURCE_MEMORY : SOURCE_NONE;
}

/* A resident page counts even in no known mapping, which may be newer than our list. */
static enum page_source find_source(struct pages *pages, uint64_t address,
                                    const struct mapping *mapping)
{
    if (ranges_find(&pages->forbidden, address))
        return SOURCE_NONE;
    const enum page_state state = pagemap_state(pages->pagemap, address);
    if (state == PAGE_UNKNOWN)
        return mapping && mapping->readable ? SOURCE_FORKED_MEMORY : SOURCE_NONE;
    if (state == PAGE_ABSENT)
        return source_of_absent(pages, mapping);
    return state == PAGE_HELD ? SOURCE_MEMORY : SOURCE_FORKED_MEMORY;
}

static bool fill(struct pages *pages, const struct page *page, const struct mapping *mapping,
                 uint8_t *out)
{
    if (page->source == SOURCE_MEMORY || page->source == SOURCE_FORKED_MEMORY)
        return proc_read(pages->proc, page->address, out, PAGE) == PAGE;
    memset(out, 0, PAGE);
    return page->source == SOURCE_ZEROS ||
           pread(mapped_file(pages, mapping), out, PAGE,
                 (off_t)(mapping->offset + page->address - mapping->start)) > 0;
}

static bool may_copy(const struct pages *pages)
{
    return !pages->sealed && (!pages->freeze || freeze_holds(pages->freeze));
}

/* While changes are watched: takes the page's new bytes, or NULL if it is unreadable now. */
static void update(const struct pages *pages, struct page *page, bool was_readable,
                   const uint8_t *bytes)
{
    const bool comparable = bytes && was_readable;
    if (comparable ? memcmp(page->bytes, bytes, PAGE) == 0 : !bytes && !was_readable)
        return;
    for (size_t at = 0; at < PAGE; at += LINE_SIZE)
        if (!comparable || memcmp(page->bytes + at, bytes + at, LINE_SIZE) != 0)
            line_set_add(pages->changes, line_of(page->address + at));
    if (bytes)
        memcpy(page->bytes, bytes, PAGE);
}

static void copy_one(struct pages *pages, struct page *page)
{
    const struct mapping *mapping = mappings_find(pages->mappings, page->address);
    page->constant_id = constant_id(mapping);
    page->source = find_source(pages, page->address, mapping);
    const bool was_readable = page->readable;
    page->current = true;
    page->readable = false;
    uint8_t fresh[PAGE];
    if (page->source != SOURCE_NONE) {
        const bool tried = (page->constant_id || may_copy(pages)) && give_bytes(pages, page);
        const bool filled =
            tried && fill(pages, page, mapping, pages->changes ? fresh : page->bytes);
        if (tried && (page->constant_id || may_copy(pages)))
            page->readable = filled;
        else
            ranges_add(&pages->losses.uncopied, page->address, page->address + PAGE);
    }
    if (pages->changes)
        update(pages, page, was_readable, page->readable ? fresh : NULL);
}

static size_t read_pages(void *source, uint64_t address, void *out, size_t size)
{
    struct pages *pages = source;
    size_t done = 0;
    while (done < size) {
        const uint64_t offset = (address + done) % PAGE;
        struct page *page = page_at(pages, address + done - offset);
        if (!page->current)
            copy_one(pages, page);
        if (!page->readable)
            break;
        page->used = true;
        const size_t part = MIN(size - done, PAGE - offset);
        /* gcc turns a memcpy of at most a page into `rep movs`, which is slow for a few bytes. */
        memmove((uint8_t *)out + done, page->bytes + offset, part);
        done += part;
    }
    return done;
}

struct memory pages_memory(struct pages *pages)
{
    return (struct memory){read_pages, pages, pages->proc->arch->word_size};
}

void pages_forbid(struct pages *pages, const range_set *ranges)
{
    ranges_unite(ranges, &pages->forbidden);
}

static int compare_pages(const void *left, const void *right)
{
    return compare_u64((*(struct page *const *)left)->address,
                       (*(struct page *const *)right)->address);
}

void pages_watch(struct pages *pages, struct line_set *changes)
{
    pages->changes = changes;
    if (changes)
        VEC_SORT(&pages->all, compare_pages);
}

void pages_expire(struct pages *pages, const struct freeze *freeze)
{
    pages->freeze = freeze;
    pages->losses.uncopied.count = 0;
    pages->losses.out_of_room = false;
    VEC_EACH (each, &pages->all) {
        struct page *page = *each;
        page->current &=
            page->constant_id &&
            page->constant_id == constant_id(mappings_find(pages->mappings, page->address));
    }
}

/* The kernel's cost is by the piece as much as by the byte, so pages that adjoin are read as one
 * if there is a `buffer`. Without one, each goes straight to its own place. */
static void copy_claim(const struct pages *pages, struct page *const *claim, size_t count,
                       uint8_t *buffer)
{
    struct proc_piece pieces[CLAIM_PAGES];
    size_t piece_count = 0;
    for (size_t i = 0; i < count; i++) {
        uint8_t *place = buffer ? buffer + i * PAGE : claim[i]->bytes;
        if (buffer && i && claim[i]->address == claim[i - 1]->address + PAGE)
            pieces[piece_count - 1].size += PAGE;
        else
            pieces[piece_count++] = (struct proc_piece){claim[i]->address, place, PAGE, 0};
    }
    if (may_copy(pages))
        proc_read_pieces(pages->proc, pieces, piece_count);
    const bool in_time = may_copy(pages);
    for (size_t i = 0, next = 0; i < piece_count; i++) {
        for (size_t at = 0; at < pieces[i].size; at += PAGE, next++) {
            struct page *page = claim[next];
            const bool copied = at + PAGE <= pieces[i].copied;
            /* Those after an unreadable one were not tried, and are copied when they are read. */
            page->current = in_time && at <= pieces[i].copied;
            if (buffer)
                update(pages, page, page->readable, copied ? buffer + next * PAGE : NULL);
            page->readable = copied;
        }
    }
}

static void copy_claims(void *context, unsigned worker)
{
    struct pages *pages = context;
    (void)worker;
    AUTO_FREE uint8_t *buffer = pages->changes ? xmalloc((size_t)CLAIM_PAGES * PAGE) : NULL;
    /* Workers that read side by side would contend for the lock of one page table. */
    const size_t share = pages->batch.count > BATCH_PAGES / 4 ? 16 * CLAIM_PAGES : CLAIM_PAGES;
    for (size_t first; (first = __atomic_fetch_add(&pages->claimed, share, __ATOMIC_RELAXED)) <
                       pages->batch.count;)
        for (const size_t end = MIN(first + share, pages->batch.count); first < end;
             first += CLAIM_PAGES)
            copy_claim(pages, pages->batch.items + first, MIN(CLAIM_PAGES, end - first), buffer);
}

static void copy_batch(struct pages *pages)
{
    pages->claimed = 0;
    workers_run((unsigned)MIN(pages->cpus, pages->batch.count / PAGES_WORTH_A_THREAD), copy_claims,
                pages);
    pages->batch.count = 0;
}

static void copy_soon(struct pages *pages, struct page *page)
{
    if (page->current || !may_copy(pages))
        return;
    if (page->source != SOURCE_MEMORY || !give_bytes(pages, page)) {
        copy_one(pages, page);
        return;
    }
    page->current = true;
    VEC_PUSH(&pages->batch, page);
    if (pages->batch.count == BATCH_PAGES)
        copy_batch(pages);
}

static uint64_t size_without_bytes(const struct pages *pages, const range_set *stacks)
{
    uint64_t size = 0;
    VEC_EACH (stack, stacks)
        for (uint64_t at = align_down(stack->start, PAGE); at < stack->end; at += PAGE) {
            const struct page *page = addrmap_find(&pages->by_address, at);
            size += page && page->bytes ? 0 : PAGE;
        }
    return size;
}

static void share_room(struct pages *pages, range_set *stacks)
{
    const uint64_t room = pages->room + pages->spare_count * PAGE, total = ranges_total(stacks);
    if (total <= room || (total <= room + pages->size && size_without_bytes(pages, stacks) <= room))
        return;
    pages->losses.out_of_room = true;
    const uint64_t share = room / 2 / stacks->count;
    VEC_EACH (stack, stacks) {
        const uint64_t end = MIN(stack->end, align_up(stack->start + share, PAGE));
        ranges_add(&pages->losses.uncopied, end, stack->end);
        stack->end = end;
    }
}

void pages_copy(struct pages *pages, range_set *stacks)
{
    share_room(pages, stacks);
    VEC_EACH (stack, stacks) {
        const bool small = stack->end - stack->start <= SMALL_STACK;
        for (uint64_t at = align_down(stack->start, PAGE); at < stack->end; at += PAGE) {
            struct page *page = page_at(pages, at);
            if (small && page->source == SOURCE_UNKNOWN && !ranges_find(&pages->forbidden, at))
                page->source = SOURCE_MEMORY;
            copy_soon(pages, page);
        }
    }
    VEC_EACH (page, &pages->all)
        if ((*page)->used)
            copy_soon(pages, *page);
    copy_batch(pages);
}

void pages_seal(struct pages *pages)
{
    pages->sealed = true;
    pages->freeze = NULL;
}

const struct page_losses *pages_losses(const struct pages *pages)
{
    return &pages->losses;
}
