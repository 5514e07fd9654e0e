#include "capture/full/store.h"

#include "base/workers.h"

#include <errno.h>
#include <sys/mman.h>

void store_extend(struct store *store, uint64_t length)
{
    if (store->packed)
        packed_extend(store->packed, length);
    else
        sink_extend(store->sink, length);
}

void store_write(struct store *store, unsigned worker, struct span bytes, uint64_t offset)
{
    if (store->packed) {
        packed_write(store->packed, worker, bytes, offset);
    } else {
        sink_prepare(store->sink, offset, bytes.size);
        sink_write_at(store->sink, bytes, offset);
    }
}

void store_flush(struct store *store, unsigned worker)
{
    if (store->packed)
        packed_flush(store->packed, worker);
}

void store_prepare_patches(struct store *store, size_t capacity)
{
    void *buffer = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (buffer != MAP_FAILED) {
        store->buffer = buffer;
        store->capacity = capacity;
    }
}

/* False if there is no room. */
static bool patch_in_buffer(struct store *store, struct span bytes, uint64_t offset)
{
    uint8_t *place = NULL;
    pthread_mutex_lock(&store->lock);
    if (bytes.size <= store->capacity - store->used) {
        place = store->buffer + store->used;
        store->used += bytes.size;
        VEC_PUSH(&store->patches, (struct patch){offset, .bytes = {place, bytes.size}});
    }
    pthread_mutex_unlock(&store->lock);
    if (place)
        memcpy(place, bytes.data, bytes.size);
    return place != NULL;
}

static void patch_in_log(struct store *store, unsigned worker, struct span bytes, uint64_t offset)
{
    const struct span squeezed = packed_squeeze(store->packed, worker, bytes);
    pthread_mutex_lock(&store->lock);
    const struct range place = {store->log_size, store->log_size + squeezed.size};
    store->log_size = place.end;
    VEC_PUSH(&store->patches, (struct patch){offset, .in_log = place});
    pthread_mutex_unlock(&store->lock);
    if (!sink_write_at(store->log, squeezed, place.start)) {
        errno = store->log->failure;
        sink_fail(store->sink);
    }
}

void store_patch(struct store *store, unsigned worker, struct span bytes, uint64_t offset)
{
    if (patch_in_buffer(store, bytes, offset))
        return;
    if (store->packed)
        patch_in_log(store, worker, bytes, offset);
    else
        sink_write_at(store->sink, bytes, offset);
}

/* In a plain core the patches would overwrite newer pages that found no room in the buffer. */
void store_begin_round(struct store *store)
{
    if (store->packed)
        VEC_PUSH(&store->rounds, store->patches.count);
    else
        store_apply_patches(store);
}

struct round {
    struct store *store;
    size_t next, end;
};

/* A worker takes all the patches of a few frames, so that most frames are compressed once. */
static void apply_round(void *context, unsigned worker)
{
    struct round *round = context;
    struct store *store = round->store;
    const struct patch *patches = store->patches.items;
    for (size_t first = 0, end = 0; !store->sink->failure;) {
        pthread_mutex_lock(&store->lock);
        for (first = end = round->next;
             end < round->end && patches[end].file_offset / (4 * PACKED_FRAME_SIZE) ==
                                     patches[first].file_offset / (4 * PACKED_FRAME_SIZE);)
            end++;
        round->next = end;
        pthread_mutex_unlock(&store->lock);
        if (first == end)
            break;
        for (const struct patch *patch = &patches[first]; patch < &patches[end]; patch++)
            if (patch->bytes.data)
                store_write(store, worker, patch->bytes, patch->file_offset);
            else
                packed_write_squeezed(store->packed, worker, store->log->fd, patch->in_log,
                                      patch->file_offset);
    }
    store_flush(store, worker);
}

void store_apply_patches(struct store *store)
{
    VEC_PUSH(&store->rounds, store->patches.count);
    struct round round = {.store = store};
    VEC_EACH (end, &store->rounds) {
        round.next = round.end;
        round.end = *end;
        if (round.next == round.end)
            continue;
        sort_by_key(store->patches.items + round.next, round.end - round.next, sizeof(struct patch),
                    offsetof(struct patch, file_offset));
        workers_run(store->packed ? store->workers : 1, apply_round, &round);
    }
    store->used = store->patches.count = store->rounds.count = 0;
}

void store_free_patches(struct store *store)
{
    if (store->buffer)
        munmap(store->buffer, store->capacity);
    if (store->log_size)
        sink_extend(store->log, 0);
    store->buffer = NULL;
    store->capacity = store->used = store->log_size = 0;
    VEC_FREE(&store->patches);
    VEC_FREE(&store->rounds);
}
