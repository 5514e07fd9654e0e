#include "heap/room.h"

#include "io/spool.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; an older one refuses it, which does no harm. */
#endif

#define HUGE_PAGE (2 * MIB)
/* For threads' stacks, and all else that is too small to count. */
#define SPARE (96 * MIB)

static void *huge_array(size_t size)
{
    uint8_t *array = xcalloc(size, 1);
    const uint64_t skipped = align_up((uintptr_t)array, HUGE_PAGE) - (uintptr_t)array;
    if (size > skipped + HUGE_PAGE)
        madvise(array + skipped, (size_t)align_down(size - skipped, HUGE_PAGE), MADV_HUGEPAGE);
    return array;
}

/* It leaves half of what is free to the machine's other work. The blocks are reserved at once,
 * since a full disk would later be a SIGBUS. */
static void *map_temporary_file(size_t size)
{
    struct spool spool;
    struct error error;
    struct statfs disk;
    if (!spool_open(&spool, &error))
        return NULL;
    AUTO_CLOSE const int fd = spool.fd;
    if (fstatfs(fd, &disk) != 0 || disk.f_type == TMPFS_MAGIC ||
        size > disk.f_bavail * (uint64_t)disk.f_frsize / 2 || !spool_resize(&spool, size, &error) ||
        posix_fallocate(fd, 0, (off_t)size) != 0)
        return NULL;
    void *items = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return items == MAP_FAILED ? NULL : items;
}

static size_t memory_taken(const struct room *room, const struct room_array *array)
{
    return array->is_on_disk && !room->must_not_page ? 0 : array->size;
}

void *room_take_sparingly(struct room *room, uint64_t count, size_t item_size,
                          uint64_t most_in_memory)
{
    struct room_array array = {0};
    if (__builtin_mul_overflow(count, item_size, &array.size))
        return NULL;
    const bool fits = array.size <= room->memory_left;
    if ((fits || !room->must_not_page) &&
        array.size > MIN(room->memory_left - MIN(room->memory_left, SPARE), most_in_memory))
        array.items = map_temporary_file(array.size);
    array.is_on_disk = array.items != NULL;
    if (!array.is_on_disk && !fits)
        return NULL;
    if (!array.is_on_disk)
        array.items = huge_array(array.size);
    room->memory_left -= memory_taken(room, &array);
    VEC_PUSH(&room->arrays, array);
    return array.items;
}

void *room_take(struct room *room, uint64_t count, size_t item_size)
{
    return room_take_sparingly(room, count, item_size, UINT64_MAX);
}

/* Page by page, since each call holds up other threads' changes to the address space. */
void room_prepare(const struct room *room, const void *items)
{
    VEC_EACH (array, &room->arrays)
        for (uint64_t at = align_up((uintptr_t)items, HUGE_PAGE);
             array->items == items && !array->is_on_disk &&
             at + HUGE_PAGE <= (uintptr_t)items + array->size;
             at += HUGE_PAGE)
            madvise((void *)(uintptr_t)at, HUGE_PAGE, MADV_POPULATE_WRITE);
}

void room_give_back(struct room *room, void *items)
{
    VEC_EACH (array, &room->arrays) {
        if (array->items != items)
            continue;
        if (array->is_on_disk)
            munmap(items, array->size);
        else
            free(items);
        room->memory_left += memory_taken(room, array);
        *array = room->arrays.items[--room->arrays.count];
        return;
    }
}

void room_free(struct room *room)
{
    while (room->arrays.count)
        room_give_back(room, room->arrays.items->items);
    VEC_FREE(&room->arrays);
}
