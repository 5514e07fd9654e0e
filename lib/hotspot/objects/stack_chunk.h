/* The jdk.internal.vm.StackChunk objects into which a virtual thread's frames are frozen. */
#pragma once

#include "hotspot/objects/java_heap.h"

/* stackChunkOopDesc::FLAG_HAS_BITMAP (stackChunkOop.hpp), in the injected field `flags`. */
enum { CHUNK_HAS_BITMAP = 1 << 4 };

/* Empty if sp >= end. */
struct stack_chunk {
    uint64_t object, parent; /* `parent` holds older frames; 0 ends the chain. */
    uint64_t sp, end;        /* Addresses. */
};

/* The innermost chunk's object, which is 0 if nothing is frozen. False if unreadable. */
bool vthread_tail_chunk(struct java_heap *heap, uint64_t vthread, uint64_t *object);
/* False unless the object is a chunk whose bounds are sane. */
bool stack_chunk_read(struct java_heap *heap, uint64_t object, struct stack_chunk *out);
/* Whether a collection has compressed the oops in the chunk's frames. */
bool stack_chunk_is_narrow(struct java_heap *heap, uint64_t chunk);
/* Under generational ZGC, the colour of the plain addresses in its frames; 0 if unknown. */
uint64_t stack_chunk_colour(struct java_heap *heap, uint64_t chunk);
