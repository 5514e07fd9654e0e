#include "heap/retained.h"

#include "base/text.h"
#include "base/workers.h"
#include "heap/numbering.h"

enum { LOOK_AHEAD = 16 };

struct sizing {
    const struct heap_graph *graph;
    struct dominator_tree *tree;
    uint32_t taken; /* The workers share this count of nodes. */
};

/* Sets the shape and the shallow size of each node. */
static void read_sizes(void *context, unsigned index)
{
    enum { BATCH = 1 << 16 };
    struct sizing *sizing = context;
    const struct heap_graph *graph = sizing->graph;
    struct dominator_tree *tree = sizing->tree;
    (void)index;
    for (uint32_t node;
         (node = __atomic_fetch_add(&sizing->taken, BATCH, __ATOMIC_RELAXED)) < tree->count;)
        for (const uint32_t end = MIN(node + BATCH, tree->count); node < end; node++) {
            struct object object;
            if (node + LOOK_AHEAD < end)
                object_prefetch(graph->model,
                                dominator_tree_object(graph, tree, node + LOOK_AHEAD));
            tree->nodes[node].first_child = 0;
            tree->nodes[node].facts =
                object_read(graph->model, dominator_tree_object(graph, tree, node), &object)
                    ? object.size >> RETAINED_SHIFT << SHAPE_BITS | object.shape->index
                    : 0;
        }
}

/* Adds each node to its dominator, whose number `next` holds until now. */
static void link_nodes(struct dominator_tree *tree)
{
    union node_record *nodes = tree->nodes;
    nodes[0] = (union node_record){0};
    for (uint32_t node = tree->count - 1; node; node--) {
        const uint32_t dominator = tree->next[node], sibling = nodes[dominator].first_child;
        nodes[dominator].facts += nodes[node].facts >> SHAPE_BITS << SHAPE_BITS;
        tree->next[node] = sibling ? sibling : NODE_FLAG | dominator;
        nodes[dominator].first_child = node;
    }
}

void tree_add_shares(const struct dominator_tree *tree, uint32_t top, struct class_share *shares)
{
    struct tree_walk walk = {top, top, false};
    do {
        struct class_share *share = &shares[tree_shape(tree, walk.node)];
        if (walk.leaving) {
            share->open--;
        } else {
            share->count++;
            share->retained += share->open++ ? 0 : tree_retained(tree, walk.node);
        }
    } while (tree_walk_step(tree, &walk));
}

/* Leaves each node's dominator in `next`. False if there is no room. */
static bool find_dominators(const struct heap_graph *graph, struct marking *marking,
                            const struct heap_work *work, uint32_t capacity,
                            struct dominator_tree *tree)
{
    const bool is_wide = graph_place_count(graph) >> 32;
    struct search_tree search;
    bool ok = search_tree_init(&search, capacity, marking->repeats, tree->room);
    tree->nodes = search.nodes;
    tree->low = ok ? room_take(tree->room, capacity, sizeof *tree->low) : NULL;
    tree->high = ok && is_wide ? room_take(tree->room, capacity, sizeof *tree->high) : NULL;
    ok = tree->low && (tree->high || !is_wide) &&
         number_objects(graph, marking, work, capacity, &search, tree);
    free(marking->shared);
    marking->shared = NULL;
    tree->count = search.count;
    progress_show(work->progress, "sizes", 0, 3);
    tree->next = ok ? dominators_find(&search) : NULL;
    search_tree_free(&search);
    return tree->next != NULL;
}

bool dominator_tree_build(const struct heap_graph *graph, struct marking *marking,
                          const struct heap_work *work, struct room *room,
                          struct dominator_tree *out, struct error *error)
{
    if (marking_place_count(marking) + 1 >= NODE_FLAG || graph->model->shapes.count >> SHAPE_BITS)
        return error_set(error, "the heap has over 2 billion objects; use --histogram");
    uint32_t count = 0;
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        count += (uint32_t)marking->tiers[tier].count;
    free(marking->live);
    marking->live = NULL;
    *out = (struct dominator_tree){.room = room};
    if (!find_dominators(graph, marking, work, count + 1, out)) {
        dominator_tree_free(out);
        return error_set(error,
                         "the retained sizes of %" PRIu32 " objects need more than the %s of "
                         "memory that is left; %s, or use --histogram",
                         count, size_text(room->memory_left).text,
                         room->must_not_page ? "take a core with snapcore and read it elsewhere"
                                             : "set TMPDIR to a folder on disk with room");
    }
    progress_show(work->progress, "sizes", 1, 3);
    workers_run(work->workers, read_sizes, &(struct sizing){graph, out, 1});
    progress_show(work->progress, "sizes", 2, 3);
    link_nodes(out);
    return true;
}

void dominator_tree_free(struct dominator_tree *tree)
{
    void *const arrays[] = {tree->low, tree->high, tree->nodes, tree->next};
    for (size_t i = 0; i < ARRAY_SIZE(arrays); i++)
        room_give_back(tree->room, arrays[i]);
    *tree = (struct dominator_tree){0};
}
