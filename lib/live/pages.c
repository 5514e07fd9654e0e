#include "live/pages.h"

#include "base/addrmap.h"
#include "base/workers.h"
#include "live/page_copy.h"
#include "proc/maps.h"
#include "proc/quota.h"

#include <xxhash.h>

/* Most processes need less than the first, and so no page of theirs is ever packed. Once that is
 * passed, the second is enough: reads come mostly in the order of addresses. */
#define UNPACKED_AT_FIRST (32 * MIB)
#define UNPACKED_LATER (8 * MIB)

enum {
    PAGE = COPY_SIZE, /* Of the cache. The process's own pages may be larger. */
    LARGE_BATCH = 1 << 14,
    CLAIM_PAGES = 64,
    PAGES_WORTH_A_THREAD = 256,
    /* A live stack this small is taken for resident without asking. At worst, a page that a large
     * local array spans is then backed by the kernel's shared page of zeros. */
    SMALL_STACK = 8 * PAGE,
    /* In the process's own pages. Metaspace has holes that look like guards, but are larger. */
    MAX_GUARD_PAGES = 8,
    /* One thread's step may have read only the header of a lock, and left its other fields to
     * another's. So a change counts for this many bytes on either side. */
    CHANGE_REACH = 64,
    /* The entries in the two lists of pages, and malloc's header. */
    COST_OF_LISTING = 48,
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
    uint64_t constant_id; /* Tells the file and the place in it; 0 if the page can change. */
    enum page_source source : 8;
    bool current;
    bool readable;
    bool used;
    bool used_lately;
    bool pinned; /* It is never packed. */
    struct page_copy copy;
};

struct pages {
    const struct proc *proc;
    const mapping_list *mappings;
    const struct pagemap *pagemap;
    range_set forbidden;

    struct addrmap by_address;
    VEC(struct page *) all;

    VEC(struct page *) unpacked; /* But for those that were pinned from the start. */
    size_t hand;                 /* The next of them to consider for packing. */
    bool packs;
    struct digester digester;
    VEC(uint8_t *) spare;
    uint64_t size, limit; /* Of all our memory for pages. */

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
    digester_init(&pages->digester, PAGE);
    /* We may share the target's cgroup. A snapshot, which has a budget, raises this. */
    pages->limit = MIN(MAX_CACHE_SIZE, limits.memory / 12);
    return pages;
}

static void free_copies(struct pages *pages)
{
    VEC_EACH (buffer, &pages->spare)
        free(*buffer);
    VEC_EACH (page, &pages->all) {
        free((*page)->copy.bytes);
        free((*page)->copy.packed);
    }
    VEC_FREE(&pages->spare);
    VEC_FREE(&pages->unpacked);
    VEC_FREE(&pages->all);
    addrmap_free(&pages->by_address);
    pages->size = 0;
}

bool pages_release(struct pages *pages)
{
    const bool pays = pages->size >= UNPACKED_AT_FIRST;
    if (pays)
        free_copies(pages);
    return pays;
}

void pages_free(struct pages *pages)
{
    if (!pages)
        return;
    free_copies(pages);
    VEC_EACH (fd, &pages->descriptors)
        close_pointee(fd);
    VEC_FREE(&pages->descriptors);
    VEC_FREE(&pages->forbidden);
    VEC_FREE(&pages->losses.uncopied);
    addrmap_free(&pages->files);
    free(pages);
}

uint64_t pages_size(const struct pages *pages)
{
    return pages->size;
}

uint64_t pages_extent(const struct pages *pages)
{
    return (uint64_t)pages->all.count * PAGE;
}

static uint64_t room_left(const struct pages *pages)
{
    return MAX(pages->limit, pages->size) - pages->size;
}

static uint8_t *new_buffer(struct pages *pages)
{
    pages->size += PAGE;
    return xmalloc(PAGE);
}

void pages_allow(struct pages *pages, uint64_t room)
{
    pages->limit = MIN(pages->size + MIN(room, MAX_CACHE_SIZE), MAX_CACHE_SIZE);
}

void pages_reserve(struct pages *pages, uint64_t size)
{
    while (pages->spare.count < size / PAGE && room_left(pages) >= PAGE) {
        uint8_t *buffer = new_buffer(pages);
        buffer[0] = buffer[PAGE - 1] = 0;
        VEC_PUSH(&pages->spare, buffer);
    }
}

static void drop_packed(struct pages *pages, struct page *page)
{
    pages->size -= page->copy.packed_size;
    page_copy_drop_packed(&page->copy);
}

/* Takes a page off the list that has not been read since the hand last passed it. Returns its
 * buffer, or NULL if it has been pinned meanwhile. */
static uint8_t *pack_one(struct pages *pages)
{
    struct page **slot;
    while ((*(slot = &pages->unpacked.items[pages->hand++ % pages->unpacked.count]))->used_lately)
        (*slot)->used_lately = false;
    struct page *page = *slot;
    *slot = pages->unpacked.items[--pages->unpacked.count];
    pages->hand = (size_t)(slot - pages->unpacked.items) + 1;
    if (page->pinned)
        return NULL;
    pages->size -= page->copy.packed_size;
    uint8_t *buffer = page_copy_pack(&page->copy, &pages->digester);
    pages->size += page->copy.packed_size;
    return buffer;
}

/* Packs pages while too many are unpacked, and returns the last one's buffer, or NULL. */
static uint8_t *reuse_buffer(struct pages *pages)
{
    /* Nothing is gained by the first packing once the process is stopped, and it takes time. */
    pages->packs |=
        !pages->freeze && pages->unpacked.count * PAGE >= MIN(UNPACKED_AT_FIRST, pages->limit / 2);
    uint8_t *buffer = NULL;
    while (pages->packs && pages->unpacked.count * PAGE > MIN(UNPACKED_LATER, pages->limit / 8)) {
        pages->size -= buffer ? PAGE : 0;
        free(buffer);
        buffer = pack_one(pages);
    }
    return buffer;
}

/* What has been packed can always be unpacked, since it may have been promised to a file. */
static bool give_bytes(struct pages *pages, struct page *page)
{
    if (page->copy.bytes)
        return true;
    const bool has_room = page->copy.packed || pages->spare.count || room_left(pages) >= PAGE;
    if (!has_room) {
        pages->losses.out_of_room = true;
        return false;
    }
    uint8_t *buffer = page->pinned ? NULL : reuse_buffer(pages);
    if (!buffer)
        buffer = pages->spare.count ? pages->spare.items[--pages->spare.count] : new_buffer(pages);
    if (page->copy.packed)
        page_copy_unpack(&page->copy, buffer);
    page->copy.bytes = buffer;
    if (!page->pinned)
        VEC_PUSH(&pages->unpacked, page);
    return true;
}

static struct page *page_at(struct pages *pages, uint64_t address)
{
    struct page *page = addrmap_find_often(&pages->by_address, address);
    if (!page) {
        page = addrmap_add(&pages->by_address, address, sizeof *page);
        page->address = address;
        VEC_PUSH(&pages->all, page);
        pages->size += sizeof *page + COST_OF_LISTING;
    }
    return page;
}

/* Differs once another file, or another part of one, is mapped at the same address. Never 0. */
static uint64_t place_id(const struct mapping *mapping)
{
    const uint64_t place[] = {mapping->device, mapping->inode, mapping->start - mapping->offset};
    return XXH3_64bits(place, sizeof place) | 1;
}

bool mappings_have_stack_at(const mapping_list *mappings, uint64_t address)
{
    const struct mapping *mapping = mappings_find(mappings, address);
    const bool has_guard =
        mapping && mapping > mappings->items &&
        mapping[-1].end - mapping[-1].start <= MAX_GUARD_PAGES * (uint64_t)getpagesize();
    return mapping && mapping_looks_like_stack(mapping, has_guard ? mapping - 1 : NULL);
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

/* Copies the page from where it is now. False if that fails, or comes too late. */
static bool fetch(struct pages *pages, struct page *page, uint8_t *out)
{
    const struct mapping *mapping = mappings_find(pages->mappings, page->address);
    page->constant_id = constant_id(mapping);
    page->source = find_source(pages, page->address, mapping);
    if (page->source == SOURCE_NONE)
        return false;
    /* The unwinder and debuggers read more of stacks and of libraries than a survey does. */
    page->pinned |= mapping && (page->constant_id || (mapping->inode && !mapping->shared) ||
                                mappings_have_stack_at(pages->mappings, page->address));
    const bool tried = (page->constant_id || may_copy(pages)) &&
                       ((page->copy.packed && !page->pinned) || give_bytes(pages, page));
    const bool filled = tried && fill(pages, page, mapping, out ? out : page->copy.bytes);
    if (tried && (page->constant_id || may_copy(pages)))
        return filled;
    ranges_add(&pages->losses.uncopied, page->address, page->address + PAGE);
    return false;
}

static void note_change(const struct pages *pages, uint64_t start, uint64_t size)
{
    for (uint64_t at = align_down(start - CHANGE_REACH, LINE_SIZE);
         pages->changes && at != align_up(start + size + CHANGE_REACH, LINE_SIZE); at += LINE_SIZE)
        line_set_add(pages->changes, line_of(at));
}

/* Takes the page's new bytes, or NULL if it is unreadable now. Several threads may do so at once,
 * for different pages. */
static void update(struct pages *pages, struct page *page, const uint8_t *bytes)
{
    if (page->readable != (bytes != NULL))
        note_change(pages, page->address, PAGE);
    page->readable = bytes;
    const uint64_t size_before = page->copy.packed_size;
    struct word_mask changed;
    if (!bytes || !page_copy_renew(&page->copy, &pages->digester, bytes, &changed))
        return;
    __atomic_fetch_add(&pages->size, page->copy.packed_size - size_before, __ATOMIC_RELAXED);
    EACH_WORD (word, &changed)
        note_change(pages, page->address + word * COPY_WORD, COPY_WORD);
}

/* Whether new bytes can simply go where the old ones are. */
static bool can_overwrite(const struct pages *pages, const struct page *page)
{
    return !pages->changes && !page->copy.packed;
}

static void copy_one(struct pages *pages, struct page *page)
{
    uint8_t fresh[PAGE];
    page->current = true;
    if (can_overwrite(pages, page))
        page->copy.whole = page->readable = fetch(pages, page, NULL);
    else
        update(pages, page, fetch(pages, page, fresh) ? fresh : NULL);
}

/* Makes the bytes available, and notes that they are used. */
static bool use(struct pages *pages, struct page *page, size_t offset, size_t size)
{
    struct page_copy *copy = &page->copy;
    if (!page->current)
        copy_one(pages, page);
    if (!page->readable || !give_bytes(pages, page))
        return false;
    page->used = page->used_lately = true;
    if (!page_copy_find_unused(copy, offset, size, false))
        return true;
    if (!copy->whole) {
        uint8_t fresh[PAGE];
        if (!fetch(pages, page, fresh))
            return false;
        page_copy_complete(copy, fresh);
    }
    if (copy->packed)
        drop_packed(pages, page);
    return page_copy_find_unused(copy, offset, size, true);
}

static size_t read_pages(void *source, uint64_t address, void *out, size_t size)
{
    struct pages *pages = source;
    size_t done = 0;
    while (done < size) {
        const size_t offset = (address + done) % PAGE, part = MIN(size - done, PAGE - offset);
        struct page *page = page_at(pages, address + done - offset);
        if (!use(pages, page, offset, part))
            break;
        copy_field((uint8_t *)out + done, page->copy.bytes + offset, part);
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
    pages->sealed = false;
    pages->losses.uncopied.count = 0;
    pages->losses.out_of_room = false;
    VEC_EACH (each, &pages->all) {
        struct page *page = *each;
        page->current &=
            page->constant_id &&
            page->constant_id == constant_id(mappings_find(pages->mappings, page->address));
    }
}

/* The kernel's cost is by the piece as much as by the byte, so pages that adjoin in the process and
 * in the `buffer` are read as one. */
static void copy_claim(struct pages *pages, struct page *const *claim, size_t count,
                       uint8_t *buffer)
{
    struct proc_piece pieces[CLAIM_PAGES];
    size_t piece_count = 0;
    for (size_t i = 0; i < count; i++) {
        const bool in_place = can_overwrite(pages, claim[i]);
        uint8_t *place = in_place ? claim[i]->copy.bytes : buffer + i * PAGE;
        if (i && claim[i]->address == claim[i - 1]->address + PAGE && !in_place &&
            !can_overwrite(pages, claim[i - 1]))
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
            if (can_overwrite(pages, page))
                page->copy.whole = page->readable = copied;
            else
                update(pages, page, copied ? buffer + next * PAGE : NULL);
        }
    }
}

static void copy_claims(void *context, unsigned worker)
{
    struct pages *pages = context;
    (void)worker;
    /* The kernel copies faster to an aligned place. */
    AUTO_FREE uint8_t *room = xmalloc((CLAIM_PAGES + 1) * (size_t)PAGE);
    uint8_t *buffer = room + -(uintptr_t)room % PAGE;
    /* Workers that read side by side would contend for the lock of one page table. */
    const size_t share = pages->batch.count > LARGE_BATCH ? 16 * CLAIM_PAGES : CLAIM_PAGES;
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
    VEC_FREE(&pages->batch);
}

static void copy_soon(struct pages *pages, struct page *page)
{
    if (page->current || !may_copy(pages))
        return;
    const bool stays_packed = page->copy.packed && !page->pinned;
    if (page->source != SOURCE_MEMORY || !(stays_packed || give_bytes(pages, page))) {
        copy_one(pages, page);
        return;
    }
    page->current = true;
    VEC_PUSH(&pages->batch, page);
}

static uint64_t size_without_bytes(const struct pages *pages, const range_set *stacks)
{
    uint64_t size = 0;
    VEC_EACH (stack, stacks)
        for (uint64_t at = align_down(stack->start, PAGE); at < stack->end; at += PAGE) {
            const struct page *page = addrmap_find(&pages->by_address, at);
            size += page && page->copy.bytes ? 0 : PAGE;
        }
    return size;
}

static void share_room(struct pages *pages, range_set *stacks)
{
    const uint64_t room = room_left(pages) + pages->spare.count * PAGE,
                   total = ranges_total(stacks);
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
            /* A coroutine's stack may lie in a page that is current, but only in part. */
            page->current &= page->copy.whole;
            page->pinned = true;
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
