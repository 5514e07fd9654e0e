#include "heap/dominators.h"

/* The nodes are taken from the last to the first. Those above the current one form a forest. */
struct forest {
    uint32_t *ancestor; /* At first the parent. */
    uint32_t *semi;     /* Until a node is taken, its list of edges. */
    uint32_t *label;    /* The node of least `semi` on the path that `ancestor` skips. */
    VEC(uint32_t) path;
};

void search_tree_init(struct search_tree *tree, uint32_t capacity)
{
    *tree = (struct search_tree){.count = 1,
                                 .parent = xcalloc(capacity, sizeof *tree->parent),
                                 .first_edge = xcalloc(capacity, sizeof *tree->first_edge)};
    VEC_PUSH(&tree->edges, (struct other_edge){0});
}

void search_tree_free(struct search_tree *tree)
{
    free(tree->parent);
    free(tree->first_edge);
    VEC_FREE(&tree->edges);
    *tree = (struct search_tree){.count = tree->count};
}

/* EVAL: of the nodes above `current` on the way from `node` to the root, the one of least `semi`.
 */
static uint32_t evaluate(struct forest *forest, uint32_t node, uint32_t current)
{
    for (; forest->ancestor[node] > current; node = forest->ancestor[node])
        VEC_PUSH(&forest->path, node);
    while (forest->path.count) {
        const uint32_t below = forest->path.items[--forest->path.count];
        if (forest->semi[forest->label[node]] < forest->semi[forest->label[below]])
            forest->label[below] = forest->label[node];
        forest->ancestor[below] = forest->ancestor[node];
        node = below;
    }
    return forest->label[node];
}

/* A node's slot in `slots` serves three ends in turn: until the node is taken it heads the bucket
 * of those whose semidominator it is, then it links the node into such a bucket, and at last it
 * holds the dominator, or a node that has the same one. */
static void empty_bucket(struct forest *forest, uint32_t *slots, uint32_t current)
{
    for (uint32_t node = slots[current], next; node; node = next) {
        next = slots[node];
        const uint32_t least = evaluate(forest, node, current);
        slots[node] = forest->semi[least] < current ? least : current;
    }
}

uint32_t *dominators_find(struct search_tree *tree)
{
    struct forest forest = {.ancestor = tree->parent,
                            .semi = tree->first_edge,
                            .label = xcalloc(tree->count, sizeof *forest.label)};
    uint32_t *slots = xcalloc(tree->count, sizeof *slots);
    for (uint32_t node = tree->count - 1; node; node--) {
        empty_bucket(&forest, slots, node);
        uint32_t semi = forest.ancestor[node];
        for (uint32_t edge = forest.semi[node]; edge && semi; edge = tree->edges.items[edge].next) {
            const uint32_t source = tree->edges.items[edge].source;
            const uint32_t candidate =
                source <= node ? source : forest.semi[evaluate(&forest, source, node)];
            semi = MIN(semi, candidate);
        }
        forest.semi[node] = semi;
        forest.label[node] = node;
        /* A semidominator that is the parent, or the root, is the dominator. */
        if (semi == forest.ancestor[node] || !semi) {
            slots[node] = semi;
        } else {
            slots[node] = slots[semi];
            slots[semi] = node;
        }
    }
    for (uint32_t node = 1; node < tree->count; node++)
        if (slots[node] != forest.semi[node])
            slots[node] = slots[slots[node]];
    free(forest.label);
    VEC_FREE(&forest.path);
    search_tree_free(tree);
    return slots;
}
