#include "hotspot/objects/stack_chunk.h"

#include "hotspot/objects/klass.h"

/* frame::metadata_words: a frame's return address and saved fp lie below its sp. */
enum { LINK_WORDS = 2 };

bool vthread_tail_chunk(struct java_heap *heap, uint64_t vthread, uint64_t *object)
{
    const uint64_t continuation = field_object(heap, vthread, JF_VTHREAD_CONTINUATION);
    *object = 0;
    /* Nothing would prove that the chunk is this thread's. */
    return !heap_is_sliding(heap) &&
           oop_load(heap, field_address(heap, continuation, JF_CONTINUATION_TAIL), object);
}

/* In words from the start of the stack area. Some JDKs record what lies beyond it instead. */
static bool read_bottom(struct java_heap *heap, uint64_t object, uint64_t size, uint64_t *bottom)
{
    uint64_t arguments;
    if (field_uint(heap, object, JF_CHUNK_BOTTOM, 4, bottom))
        return true;
    if (!field_uint(heap, object, JF_CHUNK_ARGUMENTS, 4, &arguments))
        return false;
    *bottom = size - arguments;
    return true;
}

static uint64_t stack_area(const struct java_heap *heap, const struct klass *klass, uint64_t object)
{
    return object + align_down((uint32_t)klass->layout, heap->vm->word);
}

bool stack_chunk_read(struct java_heap *heap, uint64_t object, struct stack_chunk *out)
{
    const uint64_t word = heap->vm->word;
    const struct klass *klass = oop_klass(heap, object);
    uint64_t size, sp, bottom;
    *out = (struct stack_chunk){.object = object};
    if (!klass || !field_uint(heap, object, JF_CHUNK_SIZE, 4, &size) ||
        !field_uint(heap, object, JF_CHUNK_SP, 4, &sp) ||
        !read_bottom(heap, object, size, &bottom) || sp > size || bottom > size)
        return false;
    const uint64_t area = stack_area(heap, klass, object);
    out->sp = area + sp * word;
    out->end = area + (bottom - LINK_WORDS) * word;
    return oop_load(heap, field_address(heap, object, JF_CHUNK_PARENT), &out->parent);
}

/* ZStackChunkGCData (zStackChunkGCData.hpp) follows the stack area. */
uint64_t stack_chunk_colour(struct java_heap *heap, uint64_t chunk)
{
    const struct klass *klass = oop_klass(heap, chunk);
    uint64_t size;
    if (!klass || !field_uint(heap, chunk, JF_CHUNK_SIZE, 4, &size))
        return 0;
    return memory_word_or_zero(heap->vm->memory,
                               stack_area(heap, klass, chunk) + size * heap->vm->word);
}

bool stack_chunk_is_narrow(struct java_heap *heap, uint64_t chunk)
{
    uint64_t flags;
    return heap->oops.enabled && field_uint(heap, chunk, JF_CHUNK_FLAGS, 1, &flags) &&
           flags & CHUNK_HAS_BITMAP;
}
