/* The heap as a graph. Its edges are the objects' own references, and those that only the JVM's
 * metadata holds, by which a class and its loader live:
 *
 *   object -> the mirror of its class, unless that class is never unloaded
 *   mirror -> the resolved references of its constant pool, and its loader
 *   loader -> each of its classes' mirrors, and each handle of its ClassLoaderData
 *
 * Once it is built, any number of threads may read it. */
#pragma once

#include "hotspot/objects/object_model.h"
#include "report/heap_report.h"

enum root_kind {
    ROOT_CLASS,  /* Of a loader that is never unloaded; also the handles of that loader. */
    ROOT_THREAD, /* A thread's own object, or an exception or result in flight. */
    ROOT_JNI_GLOBAL,
    ROOT_JNI_LOCAL,
    ROOT_VM,    /* The JVM's own tables. */
    ROOT_STACK, /* A slot of a frame, or a register. */
};

enum root_trust {
    ROOT_EXACT,    /* The JVM's own records call it a reference. */
    ROOT_IN_USE,   /* An interpreted frame uses the word, though perhaps as a number. */
    ROOT_DOUBTFUL, /* It only looks like a reference, and may be left over from earlier work. */
};

enum { MAX_ROOTS = 1 << 27 };

struct root {
    uint64_t object;
    enum root_kind kind;
    enum root_trust trust;
    uint64_t thread; /* The JavaThread that holds it, or 0. */
    uint64_t slot;   /* Where a ROOT_STACK was found; 0 in a register. */
};

static inline enum tier root_tier(const struct root *root)
{
    if (root->trust == ROOT_DOUBTFUL)
        return TIER_UNSURE;
    /* What a thread holds only for the length of a call, as a compiler holds a method's constants,
     * counts only if nothing else holds it. */
    return root->kind == ROOT_STACK || root->kind == ROOT_JNI_LOCAL ? TIER_STACK : TIER_STRONG;
}

struct metadata_edge {
    uint64_t from; /* The identity of a mirror or loader. */
    uint64_t to;
};

struct heap_graph {
    const struct object_model *model;
    VEC(struct root) roots;                   /* An object may be among them several times. */
    VEC(struct metadata_edge) metadata_edges; /* Sorted by `from`. */
    uint64_t *mirrors; /* For each shape, the mirror that its objects keep alive, or 0. */
    struct frame_words *frame_words; /* To read frames with; only for the thread that marks. */
};

/* An object, whose edges are numbered: its slots, then its metadata edges, then its class. */
struct node {
    struct object object;
    uint32_t edge_count;
    uint32_t metadata_count;
    const struct metadata_edge *metadata;
};

/* A graph with no roots and no metadata edges yet: see roots.h. The model must outlive it. */
void graph_init(struct heap_graph *graph, const struct object_model *model);
/* Frees what it holds. */
void graph_deinit(struct heap_graph *graph);

/* Private: the rare case of `node_read`. */
void node_find_metadata(const struct heap_graph *graph, struct node *node);

/* False if the address holds no object. */
static ALWAYS_INLINE bool node_read(const struct heap_graph *graph, uint64_t address,
                                    struct node *out)
{
    if (!object_read(graph->model, address, &out->object))
        return false;
    const struct shape *shape = out->object.shape;
    out->metadata_count = 0;
    if (shape->kind == SHAPE_MIRROR || shape->is_class_loader)
        node_find_metadata(graph, out);
    out->edge_count =
        out->object.slot_count + out->metadata_count + (graph->mirrors[shape->index] != 0);
    return true;
}

/* A referent, which is no edge of the strong graph, comes first. */
static inline uint32_t node_first_strong_edge(const struct node *node)
{
    return node->object.shape->strength != REFERENCE_STRONG;
}

/* Where an edge below `edge_count` leads; 0 if it is null. */
static inline uint64_t node_edge(const struct heap_graph *graph, const struct node *node,
                                 uint32_t edge)
{
    if (edge < node->object.slot_count)
        return object_slot(graph->model, &node->object, edge);
    edge -= node->object.slot_count;
    return edge < node->metadata_count ? node->metadata[edge].to
                                       : graph->mirrors[node->object.shape->index];
}

/* Where the edges from `first` up to `end` lead, but for those that are null. Returns how many it
 * has put in `out`, which needs space for all. */
static ALWAYS_INLINE uint32_t node_targets(const struct heap_graph *graph, const struct node *node,
                                           uint32_t first, uint32_t end, uint64_t *out)
{
    const uint32_t slots = MIN(end, node->object.slot_count);
    uint32_t count = object_targets(graph->model, &node->object, first, slots, out);
    for (uint32_t edge = MAX(first, slots); edge < end; edge++)
        out[count++] = node_edge(graph, node, edge);
    return count;
}

/* How many places the heap has at which an object can begin. */
static inline uint64_t graph_place_count(const struct heap_graph *graph)
{
    const struct range span = graph->model->memory.span;
    return (span.end - span.start) >> graph->model->alignment_shift;
}

/* The number of the place at which an object begins, the same for all its copies. False if the
 * address is not such a place. */
static inline bool graph_place(const struct heap_graph *graph, uint64_t address, uint64_t *out)
{
    const struct object_model *model = graph->model;
    const uint64_t offset = object_identity(model, address) - model->memory.span.start;
    *out = offset >> model->alignment_shift;
    return *out < graph_place_count(graph) && *out << model->alignment_shift == offset;
}

/* Begins to fetch an object's bit in a bitmap of places. Any address is allowed. */
static ALWAYS_INLINE void graph_prefetch_bit(const struct heap_graph *graph, const uint64_t *bitmap,
                                             uint64_t address)
{
    const struct object_model *model = graph->model;
    if (range_contains(model->memory.span, address))
        __builtin_prefetch(
            &bitmap[(address - model->memory.span.start) >> model->alignment_shift >> 6]);
}

/* That, and the object too. */
static ALWAYS_INLINE void graph_prefetch(const struct heap_graph *graph, const uint64_t *bitmap,
                                         uint64_t address)
{
    graph_prefetch_bit(graph, bitmap, address);
    object_prefetch(graph->model, address);
}
