#include "heap/hprof/threads.h"

#include "heap/hprof/objects.h"
#include "heap/stack_roots.h"
#include "hotspot/frames/chunk_walk.h"

#define UNKNOWN_DEPTH UINT32_MAX
#define UNKNOWN_LINE ((uint32_t)-1)
#define NATIVE_LINE ((uint32_t)-3)

/* Where the slots of a physical frame begin, and the depth of its outermost call. */
struct frame_place {
    uint64_t start;
    uint32_t depth;
};

struct threads {
    struct hprof_classes *classes;
    struct live_heap *heap;
    struct records *frames, *traces, *roots;
    struct addrmap frame_ids; /* Of each site_call. */
    uint32_t frame_count, serial;
    VEC(struct frame_place) places; /* Of the thread that has that serial, sorted. */
    struct addrmap guesses;         /* The objects that only stacks hold, to their tier. */
    struct addrmap chunks;          /* Those whose roots are written. */
};

static void write_root(struct threads *threads, enum hprof_subtag tag, uint64_t object,
                       uint32_t last)
{
    const uint64_t id = hprof_id_if_live(threads->heap, object);
    struct records *out = threads->roots;
    if (!id)
        return;
    records_make_room(out);
    records_put(out, tag, 1);
    records_put(out, id, threads->classes->id_size);
    if (tag == HPROF_GC_ROOT_JNI_GLOBAL)
        records_put(out, 0, threads->classes->id_size); /* The handle. */
    if (tag == HPROF_GC_ROOT_JNI_GLOBAL || tag == HPROF_GC_ROOT_STICKY_CLASS ||
        tag == HPROF_GC_ROOT_UNKNOWN)
        return;
    records_put(out, threads->serial, 4);
    if (tag != HPROF_GC_ROOT_THREAD_BLOCK)
        records_put(out, last, 4);
}

/* 0 for a stub, and for a method whose class is left out. */
static uint32_t frame_id(struct threads *threads, const struct site_call *call)
{
    uint32_t *id = addrmap_find(&threads->frame_ids, (uintptr_t)call);
    if (id)
        return *id;
    id = addrmap_add(&threads->frame_ids, (uintptr_t)call, sizeof *id);
    struct hprof_classes *classes = threads->classes;
    const struct source_frame *frame = &call->frame;
    const struct method *method = call->method ? method_at(threads->heap->jvm, call->method) : NULL;
    const uint32_t serial = method ? hprof_class_serial(classes, method->klass) : 0;
    if (!serial)
        return 0;
    *id = ++threads->frame_count;
    struct records *out = threads->frames;
    records_begin(out, HPROF_FRAME, 4 * classes->id_size + 8);
    records_put(out, *id, classes->id_size);
    records_put(out, hprof_name(classes, strrchr(method->frame.function, '.') + 1),
                classes->id_size);
    records_put(out, hprof_name(classes, frame->signature), classes->id_size);
    records_put(out, hprof_name(classes, frame->file ?: "Unknown Source"), classes->id_size);
    records_put(out, serial, 4);
    records_put(out, method->is_native ? NATIVE_LINE : frame->line ?: UNKNOWN_LINE, 4);
    return *id;
}

static void write_trace(struct threads *threads, const address_list *ids)
{
    const size_t id_size = threads->classes->id_size;
    records_begin(threads->traces, HPROF_TRACE, 12 + ids->count * id_size);
    records_put(threads->traces, HPROF_EMPTY_TRACE + threads->serial, 4);
    records_put(threads->traces, threads->serial, 4);
    records_put(threads->traces, ids->count, 4);
    VEC_EACH (id, ids)
        records_put(threads->traces, *id, id_size);
}

/* The trace ends where frames are lost, since the format cannot show a gap. */
static void begin_thread(struct threads *threads, uint64_t object, const frame_stack *frames)
{
    AUTO_VEC address_list ids = {0};
    threads->serial++;
    threads->places.count = 0;
    bool after_gap = false;
    VEC_EACH (frame, frames) {
        after_gap |= frame->after_gap && ids.count;
        const size_t before = ids.count;
        for (size_t i = 0; frame->site && !after_gap && i < frame->site->count; i++) {
            const uint32_t id = frame_id(threads, &frame->site->calls[i]);
            if (id)
                VEC_PUSH(&ids, id);
        }
        if (frame->site)
            VEC_PUSH(
                &threads->places,
                (struct frame_place){frame_words_start(threads->heap->jvm, frame),
                                     ids.count > before ? (uint32_t)ids.count - 1 : UNKNOWN_DEPTH});
    }
    VEC_SORT_BY(&threads->places, start);
    write_trace(threads, &ids);
    write_root(threads, HPROF_GC_ROOT_THREAD_OBJ, object, HPROF_EMPTY_TRACE + threads->serial);
}

static uint32_t depth_of(const struct threads *threads, uint64_t slot)
{
    const size_t below = VEC_COUNT_UP_TO(&threads->places, start, slot);
    return below ? threads->places.items[below - 1].depth : UNKNOWN_DEPTH;
}

/* A guess may be stale, so it is written only for an object that nothing surer holds, and once. */
static bool take_guess(struct threads *threads, const struct root *root)
{
    enum tier *untaken =
        addrmap_find(&threads->guesses, object_identity(threads->heap->model, root->object));
    if (!untaken || *untaken != root_tier(root))
        return false;
    *untaken = TIER_COUNT;
    return true;
}

static void list_guesses(struct threads *threads, enum tier tier)
{
    VEC_EACH (entry, &threads->heap->marking.entries[tier])
        *(enum tier *)addrmap_add(&threads->guesses, object_identity(threads->heap->model, *entry),
                                  sizeof tier) = tier;
}

static void write_thread_root(struct threads *threads, const struct root *root, uint64_t object)
{
    if (root->kind == ROOT_JNI_LOCAL)
        write_root(threads, HPROF_GC_ROOT_JNI_LOCAL, root->object, UNKNOWN_DEPTH);
    else if (root->kind == ROOT_THREAD && root->object != object)
        write_root(threads, HPROF_GC_ROOT_THREAD_BLOCK, root->object, 0);
    else if (root->kind == ROOT_STACK && (root->trust == ROOT_EXACT || take_guess(threads, root)))
        write_root(threads, HPROF_GC_ROOT_JAVA_FRAME, root->object, depth_of(threads, root->slot));
}

static void write_global_root(struct threads *threads, const struct root *root)
{
    const uint64_t id = object_identity(threads->heap->model, root->object);
    if (root->kind == ROOT_JNI_GLOBAL)
        write_root(threads, HPROF_GC_ROOT_JNI_GLOBAL, id, 0);
    else if (root->kind == ROOT_CLASS && hprof_is_class(threads->classes, id))
        write_root(threads, HPROF_GC_ROOT_STICKY_CLASS, id, 0);
    else if (!addrmap_find(&threads->classes->constants, id))
        write_root(threads, HPROF_GC_ROOT_UNKNOWN, id, 0);
}

static void write_platform_threads(struct threads *threads)
{
    struct jvm *jvm = threads->heap->jvm;
    const struct heap_graph *graph = &threads->heap->graph;
    AUTO_VEC VEC(struct root) roots = {0};
    VEC_EACH (root, &graph->roots)
        if (root->thread)
            VEC_PUSH(&roots, *root);
        else
            write_global_root(threads, root);
    VEC_SORT_BY(&roots, thread);
    list_guesses(threads, TIER_STACK);
    list_guesses(threads, TIER_UNSURE);
    struct stack stack = {0};
    VEC_EACH (thread, &jvm->threads) {
        const uint64_t object = oop_in_vm_field(jvm->heap, THREAD_OBJECT, thread->address,
                                                oop_is_handle(jvm->heap, THREAD_OBJECT));
        const bool has_object = hprof_id_if_live(threads->heap, object);
        if (has_object) {
            stack_roots_walk(jvm, thread, &stack);
            begin_thread(threads, object, &stack.frames);
        }
        for (size_t i = VEC_COUNT_UP_TO(&roots, thread, thread->address - 1);
             i < roots.count && roots.items[i].thread == thread->address; i++)
            if (has_object)
                write_thread_root(threads, &roots.items[i], object);
            else
                write_root(threads, HPROF_GC_ROOT_UNKNOWN, roots.items[i].object, 0);
    }
    VEC_FREE(&stack.frames);
}

static void write_chunk_roots(struct threads *threads, uint64_t address, enum hprof_subtag tag)
{
    const struct object_model *model = threads->heap->model;
    struct object chunk;
    if (addrmap_find(&threads->chunks, object_identity(model, address)) ||
        !object_read(model, address, &chunk) || chunk.shape->kind != SHAPE_STACK_CHUNK)
        return;
    addrmap_add(&threads->chunks, object_identity(model, address), 0);
    for (uint32_t slot = chunk.shape->offset_count; slot < chunk.slot_count; slot++) {
        const uint64_t object = object_slot(model, &chunk, slot);
        if (object)
            write_root(threads, tag, object,
                       depth_of(threads, address + object_slot_offset(model, &chunk, slot)));
    }
}

static void write_virtual_threads(struct threads *threads)
{
    struct live_heap *heap = threads->heap;
    const struct object_model *model = heap->model;
    AUTO_FREE bool *wanted = xcalloc(model->shapes.count, sizeof *wanted);
    bool has_chunks = false;
    VEC_EACH (shape, &model->shapes) {
        const bool is_chunk = shape->kind == SHAPE_STACK_CHUNK;
        has_chunks |= is_chunk && heap->marking.classes[shape->index].count;
        wanted[shape->index] = is_chunk || strcmp(live_heap_class_name(heap, shape->index),
                                                  "java.lang.VirtualThread") == 0;
    }
    AUTO_VEC address_list found = {0};
    if (has_chunks)
        hprof_find_objects(heap, wanted, &found);
    const thread_list *kernel = &heap->jvm->vm.target->threads;
    const uint64_t signature_mask = kernel->count ? kernel->items[0].signature_mask : 0;
    AUTO_VEC frame_stack frames = {0};
    VEC_EACH (object, &found) {
        if (!field_address(heap->jvm->heap, *object, JF_VTHREAD_STATE) ||
            field_object(heap->jvm->heap, *object, JF_VTHREAD_CARRIER) ||
            chunk_walk(heap->jvm, *object, signature_mask, &frames) || !frames.count)
            continue;
        begin_thread(threads, *object, &frames);
        VEC_EACH (frame, &frames)
            write_chunk_roots(threads, frame->chunk, HPROF_GC_ROOT_JAVA_FRAME);
    }
    VEC_EACH (object, &found)
        write_chunk_roots(threads, *object, HPROF_GC_ROOT_UNKNOWN);
}

void hprof_write_threads(struct hprof_classes *classes, struct records *frames,
                         struct records *traces, struct records *roots)
{
    struct threads threads = {classes, classes->heap, frames, traces, .roots = roots};
    write_trace(&threads, &(address_list){0});
    write_platform_threads(&threads);
    write_virtual_threads(&threads);
    addrmap_free(&threads.frame_ids);
    addrmap_free(&threads.guesses);
    addrmap_free(&threads.chunks);
    VEC_FREE(&threads.places);
}
