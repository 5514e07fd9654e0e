#include "capture/full/backing.h"

#include "io/content.h"

#include <sys/resource.h>
#include <xxhash.h>

/* Other work needs descriptors too. */
static bool may_open_another(const struct backings *backings)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && backings->all.count < limit.rlim_cur * 3 / 4;
}

struct backing *backings_find(struct backings *backings, const struct proc *proc,
                              const struct mapping *mapping)
{
    /* Device and inode can repeat: on btrfs, on overlayfs, and among System V segments. */
    const uint64_t identity[] = {mapping->device, mapping->inode,
                                 XXH3_64bits(mapping->path, strlen(mapping->path))};
    const uint32_t number = intern_add(&backings->numbers, identity, sizeof identity);
    if (number < backings->all.count)
        return backings->all.items[number];
    struct backing *backing = xcalloc(1, sizeof *backing);
    backing->number = number;
    backing->fd = may_open_another(backings) ? proc_open_mapped(proc, mapping) : -1;
    if (pread(backing->fd, &backing->magic, sizeof backing->magic, 0) != sizeof backing->magic)
        backing->magic = 0;
    VEC_PUSH(&backings->all, backing);
    return backing;
}

const range_set *backing_extents(struct backing *backing, uint64_t page_size)
{
    if (!backing->has_extents) {
        backing->extents.count = 0;
        const struct content file = {.in_file = true, .fd = backing->fd};
        content_extents(&file, &backing->extents);
        VEC_EACH (extent, &backing->extents)
            *extent = (struct range){align_down(extent->start, page_size),
                                     align_up(extent->end, page_size)};
        ranges_normalize(&backing->extents);
        backing->has_extents = true;
    }
    return &backing->extents;
}

void backings_forget_extents(struct backings *backings)
{
    VEC_EACH (backing, &backings->all)
        (*backing)->has_extents = false;
}

void backings_free(struct backings *backings)
{
    VEC_EACH (backing, &backings->all) {
        close_pointee(&(*backing)->fd);
        VEC_FREE(&(*backing)->extents);
        free(*backing);
    }
    VEC_FREE(&backings->all);
    intern_free(&backings->numbers);
}
