#include "proc/residency.h"

#include <fcntl.h>
#include <sys/ioctl.h>

/* PAGEMAP_SCAN's pm_scan_arg and page_region (uapi/linux/fs.h), which older headers lack. */
struct scan_request {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t inverted, all_of, any_of, reported;
};

struct scan_region {
    uint64_t start, end, categories;
};

#define SCAN_IOCTL _IOWR('f', 16, struct scan_request)

enum {
    IS_WATCHED = 1 << 0,
    IS_WRITTEN = 1 << 1,
    IS_FILE = 1 << 2,
    IS_PRESENT = 1 << 3,
    IS_SWAPPED = 1 << 4,
    IS_ZERO_PAGE = 1 << 5,
    IS_GUARD = 1 << 8, /* MADV_GUARD_INSTALL leaves a marker that looks like a swapped page. */
};

/* The bits of an entry, which every kernel gives. */
#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61)
#define PAGEMAP_GUARD (UINT64_C(1) << 58)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)

enum { PROTECT_MATCHING = 1 };
enum { REGIONS_PER_SCAN = 256, ENTRIES_PER_READ = 8192 };
/* The process can map and unmap nothing during a scan. This many pages take 0.1 ms. */
enum { PAGES_PER_SCAN = 16384 };

static bool scan_accepts(int fd, uint64_t categories)
{
    struct scan_request request = {.size = sizeof request, .all_of = categories};
    return ioctl(fd, SCAN_IOCTL, &request) >= 0;
}

void pagemap_open(struct pagemap *pagemap, const struct proc *proc)
{
    *pagemap = (struct pagemap){.fd = proc_open_entry(proc, "pagemap", O_RDONLY),
                                .page_size = proc->page_size};
    pagemap->can_scan = scan_accepts(pagemap->fd, IS_PRESENT);
    pagemap->knows_guards = scan_accepts(pagemap->fd, IS_GUARD);
}

void pagemap_close(struct pagemap *pagemap)
{
    close_pointee(&pagemap->fd);
    pagemap->fd = -1;
}

/* Of the pages that hold data. */
struct selection {
    uint64_t wanted, unwanted, flags;
};

/* Returns the address up to which it got. */
static uint64_t scan(const struct pagemap *pagemap, struct range range, struct selection selection,
                     range_set *out)
{
    const uint64_t unwanted =
        selection.unwanted | IS_ZERO_PAGE | (pagemap->knows_guards ? IS_GUARD : 0U);
    while (range.start < range.end) {
        struct scan_region regions[REGIONS_PER_SCAN];
        struct scan_request request = {.size = sizeof request,
                                       .flags = selection.flags,
                                       .start = range.start,
                                       .end = range.end,
                                       .regions = (uintptr_t)regions,
                                       .region_count = REGIONS_PER_SCAN,
                                       .max_pages = PAGES_PER_SCAN,
                                       .inverted = unwanted,
                                       .all_of = unwanted | selection.wanted,
                                       .any_of = IS_PRESENT | IS_SWAPPED};
        const int count = ioctl(pagemap->fd, SCAN_IOCTL, &request);
        if (count < 0)
            break;
        uint64_t pages = 0;
        for (int i = 0; i < count; i++) {
            ranges_add(out, regions[i].start, regions[i].end);
            pages += (regions[i].end - regions[i].start) / pagemap->page_size;
        }
        if (count < REGIONS_PER_SCAN && pages < PAGES_PER_SCAN)
            return range.end;
        /* The walk's end can lie before that of the last region. */
        range.start = MAX(request.walk_end, regions[count - 1].end);
    }
    return range.start;
}

static void read_entries(const struct pagemap *pagemap, struct range range, enum page_kind kind,
                         range_set *out)
{
    const uint64_t unwanted = PAGEMAP_GUARD | (kind == PAGES_PRIVATE ? PAGEMAP_FILE : 0) |
                              (kind == PAGES_RESIDENT ? PAGEMAP_SWAPPED : 0);
    const uint64_t page = pagemap->page_size;
    while (range.start < range.end) {
        uint64_t entries[ENTRIES_PER_READ];
        const size_t wanted = MIN(howmany(range.end - range.start, page), ENTRIES_PER_READ);
        const ssize_t got = pread(pagemap->fd, entries, wanted * sizeof *entries,
                                  (off_t)(range.start / page * sizeof *entries));
        if (got < (ssize_t)sizeof *entries)
            return;
        for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, range.start += page)
            if (entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED) && !(entries[i] & unwanted))
                ranges_add(out, range.start, range.start + page);
    }
}

void pagemap_find(const struct pagemap *pagemap, struct range range, enum page_kind kind,
                  range_set *out)
{
    const struct selection selection = {.wanted = kind == PAGES_RESIDENT ? IS_PRESENT : 0U,
                                        .unwanted = kind == PAGES_PRIVATE ? IS_FILE : 0U};
    if (pagemap->can_scan)
        range.start = scan(pagemap, range, selection, out);
    read_entries(pagemap, range, kind, out);
}

enum page_state pagemap_state(const struct pagemap *pagemap, uint64_t address)
{
    uint64_t entry;
    const off_t place = (off_t)(address / pagemap->page_size * sizeof entry);
    if (pread(pagemap->fd, &entry, sizeof entry, place) != sizeof entry)
        return PAGE_UNKNOWN;
    if (!(entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)))
        return PAGE_ABSENT;
    return entry & (PAGEMAP_FILE | PAGEMAP_EXCLUSIVE) ? PAGE_HELD : PAGE_MAYBE_FORKED;
}

bool pagemap_has_guard(const struct pagemap *pagemap, struct range range)
{
    struct scan_region first;
    struct scan_request request = {.size = sizeof request,
                                   .start = align_down(range.start, pagemap->page_size),
                                   .end = range.end,
                                   .regions = (uintptr_t)&first,
                                   .region_count = 1,
                                   .all_of = IS_GUARD};
    return pagemap->knows_guards && ioctl(pagemap->fd, SCAN_IOCTL, &request) > 0;
}

void pagemap_protect(const struct pagemap *pagemap, struct range range)
{
    /* Asked for no list, the kernel would mark the absent pages too. */
    AUTO_VEC range_set listed = {0};
    scan(pagemap, range, (struct selection){.wanted = IS_WATCHED, .flags = PROTECT_MATCHING},
         &listed);
}

void pagemap_find_protected(const struct pagemap *pagemap, struct range range, range_set *out)
{
    scan(pagemap, range, (struct selection){.wanted = IS_WATCHED, .unwanted = IS_WRITTEN}, out);
}
