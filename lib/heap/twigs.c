#include "heap/twigs.h"

/* A bundle fits the CPU's cache, so that a search of the other elements finds them there. */
enum { MAX_EDGES = 4096, MAX_OBJECT_EDGES = 256, MAX_OBJECTS = MAX_EDGES + MAX_OBJECT_EDGES };

/* Or a list of arrays would be read again from each of its links. */
enum { MAX_DEPTH = 8 };

/* Breadth first, so that many objects are being fetched at once. */
struct reading {
    const struct heap_graph *graph;
    const struct shared_numbers *shared;
    struct bundle *bundle;
    struct twig_object *queue;
    size_t count, edges;
    uint64_t failed; /* A bit for each element that is no twig. */
};

static void add_targets(struct reading *reading, const uint64_t *targets, uint32_t count,
                        struct twig_object each)
{
    for (uint32_t i = 0; i < count; i++) {
        each.address = targets[i];
        reading->queue[reading->count++] = each;
        if (each.parent == IN_ARRAY)
            each.element++;
        graph_prefetch(reading->graph, reading->shared->bitmap, targets[i]);
    }
}

/* Clears the address of what is no object of a twig. False if its element turns out to be none. */
static bool visit(struct reading *reading, uint16_t index)
{
    struct twig_object *object = &reading->queue[index];
    const uint64_t address = object->address;
    uint64_t place, targets[MAX_OBJECT_EDGES];
    struct node node;
    object->address = 0;
    if (!graph_place(reading->graph, address, &place))
        return true;
    const uint32_t *number = shared_number(reading->shared, place);
    if (number) {
        if (*number)
            VEC_PUSH(&reading->bundle->met, *number);
        return *number;
    }
    if (!node_read(reading->graph, address, &node))
        return true;
    if (node.edge_count > MAX_OBJECT_EDGES || reading->edges > MAX_EDGES ||
        object->depth == MAX_DEPTH)
        return false;
    reading->edges += node.edge_count;
    object->address = node.object.address;
    add_targets(reading, targets,
                node_targets(reading->graph, &node, node_first_strong_edge(&node), node.edge_count,
                             targets),
                (struct twig_object){0, index, object->element, (uint8_t)(object->depth + 1)});
    return true;
}

static void keep_twigs(struct reading *reading)
{
    uint16_t moved_to[MAX_OBJECTS];
    struct bundle *bundle = reading->bundle;
    VEC_RESERVE(&bundle->objects, reading->count);
    size_t kept = 0;
    for (size_t i = 0; i < reading->count; i++) {
        struct twig_object object = reading->queue[i];
        if (!object.address || reading->failed >> object.element & 1)
            continue;
        object.parent = object.parent == IN_ARRAY ? IN_ARRAY : moved_to[object.parent];
        moved_to[i] = (uint16_t)kept;
        bundle->objects.items[kept++] = object;
    }
    bundle->objects.count = kept;
}

void bundle_read(const struct heap_graph *graph, const struct shared_numbers *shared,
                 const struct node *array, uint32_t first, struct bundle *bundle)
{
    struct twig_object queue[MAX_OBJECTS];
    uint64_t elements[BUNDLE_ELEMENTS];
    struct reading reading = {graph, shared, bundle, .queue = queue, .edges = BUNDLE_ELEMENTS};
    bundle->met.count = bundle->others.count = 0;
    const uint32_t count = node_targets(graph, array, first, first + BUNDLE_ELEMENTS, elements);
    add_targets(&reading, elements, count, (struct twig_object){.parent = IN_ARRAY});
    for (size_t i = 0; i < reading.count; i++)
        if (!(reading.failed >> queue[i].element & 1) && !visit(&reading, (uint16_t)i))
            reading.failed |= UINT64_C(1) << queue[i].element;
    keep_twigs(&reading);
    for (uint32_t i = 0; i < count; i++)
        if (reading.failed >> i & 1)
            VEC_PUSH(&bundle->others, elements[i]);
}

void bundle_free(struct bundle *bundle)
{
    VEC_FREE(&bundle->objects);
    VEC_FREE(&bundle->met);
    VEC_FREE(&bundle->others);
}
