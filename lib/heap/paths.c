#include "heap/paths.h"

#include "heap/stack_roots.h"
#include "hotspot/objects/value_text.h"

/* A long array is what a suspect retains far more often than what leads to one, so its elements are
 * searched last. A path of more steps than MAX_STEPS loses its middle. */
enum { LONG_ARRAY = 1024, MAX_STEPS = 64, LOOK_AHEAD = 16 };

#define FROM_ROOT UINT32_MAX

struct arrival {
    uint64_t object;
    uint32_t from; /* An earlier arrival, or FROM_ROOT. */
    uint32_t edge; /* Of that object, or the index of the root. */
};

/* Breadth first, from all roots of one tier at once. */
struct search {
    struct live_heap *heap;
    struct arena *arena;
    bool values;
    VEC(struct arrival) queue; /* The room's, so it never grows. */
    VEC(uint32_t) postponed;
    uint64_t *seen; /* A bit for each place. */
    struct wanted {
        uint64_t place;
        uint32_t arrival; /* FROM_ROOT until it is found. */
    } * wanted;
    size_t wanted_count, missing;
    uint64_t filter; /* A bit for each wanted place, modulo 64. */
};

const char *mirrored_class_name(struct live_heap *heap, uint64_t object)
{
    struct object read;
    if (!object_read(heap->model, object, &read) || read.shape->kind != SHAPE_MIRROR)
        return NULL;
    return klass_name(heap->jvm->heap, klass_of_mirror(heap->jvm->heap, read.address));
}

struct heap_value heap_value_of(struct live_heap *heap, uint64_t object)
{
    struct value_texts texts = {.heap = heap->jvm->heap};
    const struct value_text value = value_of_object(&texts, object);
    value_texts_free(&texts);
    return (struct heap_value){value.text, value.is_string};
}

struct heap_value key_of_entry(struct live_heap *heap, uint64_t object)
{
    struct java_heap *java = heap->jvm->heap;
    const struct klass *klass = oop_klass(java, object);
    struct declared_field field;
    uint64_t key;
    return klass && starts_with(klass->name, "java.util.") &&
                   class_find_field(java, klass->address, "key", &field) && !field.is_static &&
                   field.signature[0] == 'L' && class_field_value(java, &field, object, &key) && key
               ? heap_value_of(heap, key)
               : (struct heap_value){0};
}

static void arrive(struct search *search, struct arrival arrival)
{
    uint64_t place;
    if (!graph_place(&search->heap->graph, arrival.object, &place) ||
        bitmap_has(search->seen, place) || search->queue.count == search->queue.capacity)
        return;
    search->seen[place / 64] |= UINT64_C(1) << place % 64;
    for (size_t i = 0; search->filter >> place % 64 & 1 && i < search->wanted_count; i++)
        if (search->wanted[i].place == place) {
            search->wanted[i].arrival = (uint32_t)search->queue.count;
            search->missing--;
        }
    search->queue.items[search->queue.count++] = arrival;
}

static void expand(struct search *search, uint32_t index, bool may_postpone)
{
    const struct heap_graph *graph = &search->heap->graph;
    struct node node;
    if (index + LOOK_AHEAD < search->queue.count)
        object_prefetch(graph->model, search->queue.items[index + LOOK_AHEAD].object);
    if (!node_read(graph, search->queue.items[index].object, &node))
        return;
    if (may_postpone && node.object.slot_count > LONG_ARRAY &&
        node.object.shape->kind == SHAPE_OBJECT_ARRAY) {
        VEC_PUSH(&search->postponed, index);
        return;
    }
    for (uint32_t edge = node_first_strong_edge(&node); edge < node.edge_count && search->missing;
         edge++) {
        const uint64_t target = node_edge(graph, &node, edge);
        if (target)
            arrive(search, (struct arrival){target, index, edge});
    }
}

/* Of roots that hold one object, the first kind names it, and of a stack's the oldest frame. */
static void add_exact_roots(struct search *search, enum tier tier)
{
    const struct heap_graph *graph = &search->heap->graph;
    for (enum root_kind kind = ROOT_CLASS; kind <= ROOT_STACK; kind++)
        for (size_t i = graph->roots.count; i--;)
            if (graph->roots.items[i].kind == kind && graph->roots.items[i].trust == ROOT_EXACT &&
                root_tier(&graph->roots.items[i]) == tier)
                arrive(search,
                       (struct arrival){graph->roots.items[i].object, FROM_ROOT, (uint32_t)i});
}

/* Only those that the marking has kept, since another may be stale, and name the wrong frame. */
static void add_guesses(struct search *search, enum tier tier)
{
    const struct heap_graph *graph = &search->heap->graph;
    struct addrmap kept = {0};
    VEC_EACH (entry, &search->heap->marking.entries[tier])
        addrmap_add(&kept, *entry, 0);
    for (size_t i = graph->roots.count; i--;)
        if (root_tier(&graph->roots.items[i]) == tier &&
            addrmap_find(&kept, graph->roots.items[i].object))
            arrive(search, (struct arrival){graph->roots.items[i].object, FROM_ROOT, (uint32_t)i});
    addrmap_free(&kept);
}

static void run_search(struct search *search)
{
    for (size_t next = 0, resumed = 0; search->missing;)
        if (next < search->queue.count)
            expand(search, (uint32_t)next++, true);
        else if (resumed < search->postponed.count)
            expand(search, search->postponed.items[resumed++], false);
        else
            return;
}

/* An instance's field may be inherited; a static one is the class's own. */
const char *slot_name(struct live_heap *heap, const struct object *object, uint32_t slot)
{
    struct java_heap *java = heap->jvm->heap;
    const uint64_t offset = object_slot_offset(heap->model, object, slot);
    const bool is_static = slot >= object->shape->offset_count;
    uint64_t klass = is_static ? klass_of_mirror(java, object->address)
                               : heap->model->classes.items[object->shape->index].klass;
    const char *name = NULL;
    for (unsigned depth = 0; !name && klass && depth < MAX_SUPERCLASSES; depth++) {
        declared_field_list fields = {0};
        class_list_fields(java, klass, &fields);
        VEC_EACH (field, &fields)
            if (field->offset == offset && field->is_static == is_static)
                name = field->name;
        VEC_FREE(&fields);
        klass = is_static ? 0 : vm_get(java->vm, KLASS_SUPER, klass);
    }
    return name ? name : "<field>";
}

static const char *name_link(struct live_heap *heap, const struct node *node, uint32_t edge)
{
    struct object target;
    if (edge - node->object.slot_count >= node->metadata_count)
        return "<class>";
    if (!object_read(heap->model, node_edge(&heap->graph, node, edge), &target))
        return "<handle>";
    if (target.shape->is_class_loader)
        return "<loader>";
    if (target.shape->kind == SHAPE_MIRROR)
        return "<defined>";
    return node->object.shape->kind == SHAPE_MIRROR ? "<constants>" : "<handle>";
}

static void name_edge(struct search *search, const struct node *node, uint32_t edge,
                      struct path_step *step)
{
    struct live_heap *heap = search->heap;
    const struct object *object = &node->object;
    if (edge >= object->slot_count) {
        step->field = name_link(heap, node, edge);
    } else if (object->shape->kind == SHAPE_OBJECT_ARRAY) {
        step->field = arena_printf(search->arena, "[%" PRIu32 "]", edge);
    } else if (object->shape->kind == SHAPE_STACK_CHUNK && edge >= object->shape->offset_count) {
        step->field = "<frame>";
    } else {
        step->is_static = edge >= object->shape->offset_count;
        step->field = slot_name(heap, object, edge);
    }
}

/* A step before its names are read, which a list of millions must not pay for at each link. */
struct hop {
    struct node node;
    uint32_t edge, count;
};

static struct path_step describe_step(struct search *search, const struct hop *hop, bool is_last)
{
    struct live_heap *heap = search->heap;
    const struct object *object = &hop->node.object;
    const char *mirrored = mirrored_class_name(heap, object->address);
    struct path_step step = {.class_name =
                                 mirrored ?: live_heap_class_name(heap, object->shape->index),
                             .count = hop->count,
                             .is_class = mirrored != NULL};
    if (!is_last)
        name_edge(search, &hop->node, hop->edge, &step);
    if (search->values && hop->count == 1)
        step.key = key_of_entry(heap, object->address);
    return step;
}

static const char *thread_name(struct jvm *jvm, uint64_t thread)
{
    return java_string_text(jvm->heap, field_object(jvm->heap, thread, JF_THREAD_NAME));
}

static void describe_root(struct search *search, const struct root *root, struct heap_path *path)
{
    static const enum path_root KINDS[] = {[ROOT_CLASS] = PATH_CLASS_LOADER,
                                           [ROOT_THREAD] = PATH_THREAD,
                                           [ROOT_JNI_GLOBAL] = PATH_JNI_GLOBAL,
                                           [ROOT_JNI_LOCAL] = PATH_JNI_LOCAL,
                                           [ROOT_VM] = PATH_VM,
                                           [ROOT_STACK] = PATH_FRAME};
    struct jvm *jvm = search->heap->jvm;
    path->root = KINDS[root->kind];
    if (root->kind == ROOT_CLASS && path->steps->is_static)
        path->root = PATH_STATIC;
    const uint64_t thread = root->thread ? oop_in_vm_field(jvm->heap, THREAD_OBJECT, root->thread,
                                                           oop_is_handle(jvm->heap, THREAD_OBJECT))
                                         : root->object;
    path->thread = thread_name(jvm, thread);
    if (path->thread && root->kind == ROOT_VM)
        path->root = PATH_THREAD;
    if (root->kind == ROOT_STACK)
        path->frame = stack_root_frame(jvm, root);
}

/* To its user a virtual thread is a root, whatever keeps the thread. If the path passes the frames
 * of one, this makes them its root. Returns how many of the hops are left. */
static size_t begin_at_virtual_thread(struct search *search, const struct hop *hops, size_t count,
                                      struct heap_path *path)
{
    struct live_heap *heap = search->heap;
    size_t chunk = 1;
    while (chunk < count && (hops[chunk].node.object.shape->kind != SHAPE_STACK_CHUNK ||
                             hops[chunk].edge < hops[chunk].node.object.shape->offset_count))
        chunk++;
    for (size_t i = chunk + 1; i < count; i++) {
        const struct object *thread = &hops[i].node.object, *frames = &hops[chunk].node.object;
        if (strcmp(live_heap_class_name(heap, thread->shape->index), "java.lang.VirtualThread") !=
            0)
            continue;
        const char *name = thread_name(heap->jvm, thread->address);
        const uint64_t slot =
            frames->address + object_slot_offset(heap->model, frames, hops[chunk].edge);
        *path = (struct heap_path){
            .root = PATH_FRAME,
            .thread = name ?: "",
            .is_virtual = true,
            .frame = frozen_root_frame(heap->jvm, thread->address, frames->address, slot)};
        return chunk;
    }
    return count;
}

static void describe_path(struct search *search, uint32_t index, struct heap_path *path)
{
    const struct heap_graph *graph = &search->heap->graph;
    struct hop hops[MAX_STEPS]; /* From the object back to the root. */
    size_t count = 0;
    uint32_t edge = 0, skipped = 0;
    for (; index != FROM_ROOT; index = search->queue.items[index].from) {
        struct hop hop = {.edge = edge, .count = 1};
        if (!node_read(graph, search->queue.items[index].object, &hop.node))
            return;
        edge = search->queue.items[index].edge;
        struct hop *last = count > 1 ? &hops[count - 1] : NULL;
        if (last && last->edge == hop.edge && last->node.object.shape == hop.node.object.shape &&
            hop.node.object.shape->kind == SHAPE_INSTANCE) {
            last->count++;
            continue;
        }
        if (count == MAX_STEPS) {
            skipped += hops[MAX_STEPS / 2].count;
            memmove(&hops[MAX_STEPS / 2], &hops[MAX_STEPS / 2 + 1],
                    (--count - MAX_STEPS / 2) * sizeof *hops);
        }
        hops[count++] = hop;
    }
    count = begin_at_virtual_thread(search, hops, count, path);
    path->steps = arena_alloc(search->arena, (count + 1) * sizeof *path->steps);
    while (count--) {
        path->steps[path->step_count++] = describe_step(search, &hops[count], !count);
        if (skipped && count == MAX_STEPS / 2)
            path->steps[path->step_count++] =
                (struct path_step){.class_name = "...", .field = "<omitted>", .count = skipped};
    }
    if (!path->is_virtual)
        describe_root(search, &graph->roots.items[edge], path);
}

static void find_in_tier(struct search search, const path_request_list *requests, enum tier tier)
{
    AUTO_FREE struct wanted *wanted = xcalloc(requests->count, sizeof *wanted);
    search.wanted = wanted;
    VEC_EACH (request, requests) {
        struct wanted *each = &wanted[search.wanted_count++];
        *each = (struct wanted){UINT64_MAX, FROM_ROOT};
        if (request->tier == tier &&
            graph_place(&search.heap->graph, request->object, &each->place)) {
            search.filter |= UINT64_C(1) << each->place % 64;
            search.missing++;
        }
    }
    if (!search.missing)
        return;
    search.queue.capacity = (size_t)marking_place_count(&search.heap->marking);
    search.queue.items =
        room_take(&search.heap->room, search.queue.capacity, sizeof *search.queue.items);
    if (!search.queue.items)
        return;
    search.seen = xcalloc(search.heap->marking.bitmap_words, sizeof *search.seen);
    add_exact_roots(&search, tier);
    if (tier != TIER_STRONG)
        add_guesses(&search, tier);
    run_search(&search);
    for (size_t i = 0; i < requests->count; i++)
        if (wanted[i].arrival != FROM_ROOT)
            describe_path(&search, wanted[i].arrival, requests->items[i].path);
    free(search.seen);
    room_give_back(&search.heap->room, search.queue.items);
    VEC_FREE(&search.postponed);
}

void paths_find(struct live_heap *heap, const path_request_list *requests, bool values,
                struct arena *arena)
{
    const struct search search = {.heap = heap, .arena = arena, .values = values};
    for (enum tier tier = 0; tier < TIER_SOFT; tier++)
        find_in_tier(search, requests, tier);
}
