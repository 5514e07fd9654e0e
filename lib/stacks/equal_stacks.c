#include "stacks/equal_stacks.h"

#include <xxhash.h>

/* How many classes of object the threads of one stack can wait for, and still share it. */
enum { MAX_VARIANTS = 16 };

struct stored {
    const struct shared_stack *stack;
    size_t key_size;
    uint64_t key[];
};

struct variant {
    const struct shared_stack *stack;
    struct frame_lock line;
    const struct variant *earlier;
};

static size_t key_size(const struct equal_stacks *stacks)
{
    return stacks->key.count * sizeof *stacks->key.items;
}

static uint64_t key_hash(const struct equal_stacks *stacks)
{
    return XXH3_64bits_withSeed(stacks->key.items, key_size(stacks), hash_seed);
}

static bool holds_locks(const frame_list *frames)
{
    VEC_EACH (frame, frames)
        if (frame->lock_count)
            return true;
    return false;
}

bool equal_stacks_recall(struct equal_stacks *stacks, struct jvm *jvm, const frame_stack *frozen,
                         struct report_thread *thread)
{
    VEC_RESERVE(&stacks->key, 2 * frozen->count);
    stacks->key.count = 0;
    VEC_EACH (frame, frozen) {
        stacks->key.items[stacks->key.count++] = frame->pc;
        stacks->key.items[stacks->key.count++] = (uintptr_t)frame->site;
    }
    const struct stored *stored = addrmap_find(&stacks->by_hash, key_hash(stacks));
    if (!stored || stored->key_size != key_size(stacks) ||
        memcmp(stored->key, stacks->key.items, stored->key_size) != 0)
        return false;
    /* The pc of an interpreted frame does not tell which monitors it holds. */
    VEC_EACH (frame, frozen) {
        if (!frame_may_lock(frame))
            continue;
        stacks->scratch.count = 0;
        frame_describe(jvm, 0, frame, frame > frozen->items ? frame - 1 : NULL, &stacks->scratch);
        if (holds_locks(&stacks->scratch))
            return false;
    }
    shared_stack_give(stored->stack, thread);
    return true;
}

bool equal_stacks_store(struct equal_stacks *stacks, struct report *report,
                        const frame_list *described, struct report_thread *thread)
{
    if (holds_locks(described))
        return false;
    struct stored *stored =
        addrmap_add(&stacks->by_hash, key_hash(stacks), sizeof *stored + key_size(stacks));
    stored->stack = shared_stack_add(
        report,
        arena_copy(&report->arena, described->items, described->count * sizeof *described->items),
        described->count);
    stored->key_size = key_size(stacks);
    memcpy(stored->key, stacks->key.items, stored->key_size);
    stacks->count++;
    shared_stack_give(stored->stack, thread);
    return true;
}

/* The names are the JVM's own strings, of which each class has one. */
static bool read_alike(const struct frame_lock *a, const struct frame_lock *b)
{
    return a->action == b->action && a->class_name == b->class_name &&
           a->mirror_of == b->mirror_of && a->class_initialization == b->class_initialization;
}

void equal_stacks_add_line(struct equal_stacks *stacks, struct report *report,
                           struct report_thread *thread, struct frame_lock lock)
{
    if (!thread->shared) {
        report_prepend_lock(report, thread_top_java_frame(thread), lock);
        return;
    }
    const uintptr_t plain = (uintptr_t)thread->shared;
    const struct variant *latest = addrmap_find(&stacks->with_line, plain), *variant = latest;
    size_t count = 0;
    for (; variant && !read_alike(&variant->line, &lock); variant = variant->earlier)
        count++;
    if (!variant) {
        thread->frames = arena_copy(&report->arena, thread->frames,
                                    thread->frame_count * sizeof *thread->frames);
        thread->shared = NULL;
        struct source_frame *top = thread_top_java_frame(thread);
        lock.of_thread = !top->lock_count && count < MAX_VARIANTS;
        report_prepend_lock(report, top, lock);
        if (!lock.of_thread)
            return;
        struct variant *added = addrmap_add(&stacks->with_line, plain, sizeof *added);
        *added = (struct variant){shared_stack_add(report, thread->frames, thread->frame_count),
                                  lock, latest};
        variant = added;
    }
    shared_stack_give(variant->stack, thread);
    thread->java.awaited = lock.address;
}

void equal_stacks_free(struct equal_stacks *stacks)
{
    addrmap_free(&stacks->by_hash);
    addrmap_free(&stacks->with_line);
    VEC_FREE(&stacks->key);
    VEC_FREE(&stacks->scratch);
}
