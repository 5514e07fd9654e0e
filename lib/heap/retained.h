/* The dominator tree of the live objects, and what each retains: the bytes that would be freed with
 * it. A referent is no edge, so what only a soft or weak reference holds hangs from the root. */
#pragma once

#include "heap/dominators.h"
#include "heap/mark.h"

/* Nodes are numbered a tier at a time, and a dominator comes before all that it dominates. Node 0
 * is no object: it stands for all the roots. */
struct dominator_tree {
    uint32_t count;
    uint32_t first_of_tier[TIER_COUNT];

    /* Private. A node's place in the graph; `high` is NULL unless that needs over 32 bits. */
    uint32_t *low;
    uint16_t *high;
    union node_record *nodes;
    uint32_t *next; /* Its next sibling; from the last, NODE_FLAG and its dominator. */
    struct room *room;
};

enum { SHAPE_BITS = 24, RETAINED_SHIFT = 3 };

/* Uses up the marking's bitmaps. Fails, with nothing to free, for a heap of more objects than 31
 * bits count, and if the room is too small. That must outlive the tree. */
bool dominator_tree_build(const struct heap_graph *graph, struct marking *marking,
                          const struct heap_work *work, struct room *room,
                          struct dominator_tree *out, struct error *error);
/* Frees what it holds. */
void dominator_tree_free(struct dominator_tree *tree);

/* The address of a node above 0, which `object_read` accepts. */
static inline uint64_t dominator_tree_object(const struct heap_graph *graph,
                                             const struct dominator_tree *tree, uint32_t node)
{
    const uint64_t place = (uint64_t)(tree->high ? tree->high[node] : 0) << 32 | tree->low[node];
    return graph->model->memory.span.start + (place << graph->model->alignment_shift);
}

static inline uint64_t tree_retained(const struct dominator_tree *tree, uint32_t node)
{
    return tree->nodes[node].facts >> SHAPE_BITS << RETAINED_SHIFT;
}

static inline enum tier tree_tier(const struct dominator_tree *tree, uint32_t node)
{
    enum tier tier = 0;
    while (tier + 1 < TIER_COUNT && node >= tree->first_of_tier[tier + 1])
        tier++;
    return tier;
}

/* The index of the shape of a node above 0. */
static inline uint32_t tree_shape(const struct dominator_tree *tree, uint32_t node)
{
    return (uint32_t)tree->nodes[node].facts & ((1U << SHAPE_BITS) - 1);
}

/* Declares `child`: each node whose immediate dominator is `node`, in the order of their numbers.
 */
#define TREE_EACH_CHILD(child, tree, node)                                                         \
    for (uint32_t(child) = (tree)->nodes[node].first_child; (child) && !((child)&NODE_FLAG);       \
         (child) = (tree)->next[child])

/* Enters and leaves a node and all that it dominates, with no stack. Begin with {top, top}, which
 * stands for entering the top. */
struct tree_walk {
    uint32_t top, node;
    bool leaving;
};

/* False once the top has been left. */
static inline bool tree_walk_step(const struct dominator_tree *tree, struct tree_walk *walk)
{
    if (!walk->leaving) {
        const uint32_t child = tree->nodes[walk->node].first_child;
        walk->node = child ? child : walk->node;
        walk->leaving = !child;
        return true;
    }
    if (walk->node == walk->top)
        return false;
    walk->leaving = tree->next[walk->node] & NODE_FLAG;
    walk->node = tree->next[walk->node] & ~NODE_FLAG;
    return true;
}

/* The objects of one class in a part of the tree. */
struct class_share {
    uint64_t retained; /* By those that no other of them dominates, so no byte counts twice. */
    uint32_t count;
    uint32_t open; /* Private. */
};

/* Adds a node above 0, and all that it dominates, to `shares`, which has an item for each shape. */
void tree_add_shares(const struct dominator_tree *tree, uint32_t top, struct class_share *shares);
