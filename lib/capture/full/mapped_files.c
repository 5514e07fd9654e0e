#include "capture/full/mapped_files.h"

#include "io/content.h"

#include <sys/resource.h>
#include <xxhash.h>

/* Other work needs descriptors too. */
static bool may_open_another(const struct mapped_files *files)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && files->all.count < limit.rlim_cur * 3 / 4;
}

struct mapped_file *mapped_files_find(struct mapped_files *files, const struct proc *proc,
                                      const struct mapping *mapping)
{
    /* Device and inode can repeat: on btrfs, on overlayfs, and among System V segments. */
    const uint64_t identity[] = {mapping->device, mapping->inode,
                                 XXH3_64bits(mapping->path, strlen(mapping->path))};
    const uint32_t number = intern_add(&files->numbers, identity, sizeof identity);
    if (number < files->all.count)
        return files->all.items[number];
    struct mapped_file *file = xcalloc(1, sizeof *file);
    file->number = number;
    file->fd = may_open_another(files) ? proc_open_mapped(proc, mapping) : -1;
    if (pread(file->fd, &file->magic, sizeof file->magic, 0) != sizeof file->magic)
        file->magic = 0;
    VEC_PUSH(&files->all, file);
    return file;
}

const range_set *mapped_file_extents(struct mapped_file *file, uint64_t page_size)
{
    if (!file->has_extents) {
        file->extents.count = 0;
        content_extents(&(struct content){.in_file = true, .fd = file->fd}, &file->extents);
        VEC_EACH (extent, &file->extents)
            *extent = (struct range){align_down(extent->start, page_size),
                                     align_up(extent->end, page_size)};
        ranges_normalize(&file->extents);
        file->has_extents = true;
    }
    return &file->extents;
}

void mapped_files_forget_extents(struct mapped_files *files)
{
    VEC_EACH (file, &files->all)
        (*file)->has_extents = false;
}

void mapped_files_free(struct mapped_files *files)
{
    VEC_EACH (file, &files->all) {
        close_pointee(&(*file)->fd);
        VEC_FREE(&(*file)->extents);
        free(*file);
    }
    VEC_FREE(&files->all);
    intern_free(&files->numbers);
}
