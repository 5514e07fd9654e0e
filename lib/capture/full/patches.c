#include "capture/full/patches.h"

#include <sys/mman.h>

void patches_init(struct patches *patches, size_t capacity)
{
    *patches = (struct patches){.lock = PTHREAD_MUTEX_INITIALIZER};
    void *buffer = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (buffer != MAP_FAILED) {
        patches->buffer = buffer;
        patches->capacity = capacity;
    }
}

bool patches_add(struct patches *patches, struct span bytes, uint64_t file_offset)
{
    uint8_t *place = NULL;
    pthread_mutex_lock(&patches->lock);
    if (bytes.size <= patches->capacity - patches->used) {
        place = patches->buffer + patches->used;
        patches->used += bytes.size;
        VEC_PUSH(&patches->list, (struct patch){{place, bytes.size}, file_offset});
    }
    pthread_mutex_unlock(&patches->lock);
    if (place)
        memcpy(place, bytes.data, bytes.size);
    return place != NULL;
}

void patches_write(const struct patches *patches, struct sink *sink)
{
    VEC_EACH (patch, &patches->list)
        sink_write_at(sink, patch->bytes, patch->file_offset);
}

void patches_free(struct patches *patches)
{
    if (patches->buffer)
        munmap(patches->buffer, patches->capacity);
    VEC_FREE(&patches->list);
    *patches = (struct patches){0};
}
