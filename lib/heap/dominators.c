#include "heap/dominators.h"

#include <sys/mman.h>

/* The nodes are taken from the last to the first. Those above the current one form a forest. */
struct forest {
    uint32_t *ancestor; /* At first the parent. */
    uint32_t *semi;     /* Until a node is taken, its list of edges. */
    uint32_t *label;    /* The node of least `semi` on the path that `ancestor` skips. */
};

void *node_array(size_t count, size_t item_size)
{
    const uint64_t huge_page = 2 * MIB;
    uint8_t *array = xcalloc(count, item_size);
    const uint64_t skipped = align_up((uintptr_t)array, huge_page) - (uintptr_t)array;
    if (count * item_size > skipped)
        madvise(array + skipped, (size_t)align_down(count * item_size - skipped, huge_page),
                MADV_HUGEPAGE);
    return array;
}

void search_tree_init(struct search_tree *tree, uint32_t capacity)
{
    *tree = (struct search_tree){.count = 1,
                                 .parent = node_array(capacity, sizeof *tree->parent),
                                 .sources = node_array(capacity, sizeof *tree->sources)};
}

/* Takes the first source off a list that is not empty. */
static uint32_t take_source(const struct search_tree *tree, uint32_t *list)
{
    const struct other_edge edge = *list & NODE_FLAG ? tree->edges.items[*list & ~NODE_FLAG]
                                                     : (struct other_edge){*list - 1, 0};
    *list = edge.rest;
    return edge.source;
}

/* Millions of objects may refer to one constant, and few of those edges matter. Every path to an
 * unshared node passes its parent, so the edge may as well leave from there. If that ancestor is
 * above the source of the last edge, and younger than the target, the last edge says it all. */
bool search_tree_add_edge(struct search_tree *tree, uint32_t source, uint32_t target)
{
    enum { MAX_CLIMB = 8 };
    uint32_t rest = tree->sources[target];
    const uint32_t last = take_source(tree, &rest), floor = MAX(last, target);
    for (int i = 0; i < MAX_CLIMB && source > floor && !tree->sources[source]; i++)
        source = tree->parent[source];
    if (!last || source == target || source == last || (source > target && source < last))
        return true;
    if (!source || (!rest && last == tree->parent[target])) {
        tree->sources[target] = source + 1;
        return true;
    }
    if (tree->edges.count == NODE_FLAG)
        return false;
    VEC_PUSH(&tree->edges, (struct other_edge){source, tree->sources[target]});
    tree->sources[target] = NODE_FLAG | (uint32_t)(tree->edges.count - 1);
    return true;
}

void search_tree_free(struct search_tree *tree)
{
    free(tree->parent);
    free(tree->sources);
    VEC_FREE(&tree->edges);
    *tree = (struct search_tree){.count = tree->count};
}

/* EVAL: of the nodes above `current` on the way from `node` to the root, the one of least `semi`.
 * On the way up each link is turned around, which leaves the way back without a stack. */
static uint32_t evaluate(struct forest *forest, uint32_t node, uint32_t current)
{
    uint32_t below = 0;
    for (uint32_t above; (above = forest->ancestor[node]) > current; node = above) {
        forest->ancestor[node] = below;
        below = node;
    }
    for (uint32_t next; below; below = next) {
        next = forest->ancestor[below];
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
                            .semi = tree->sources,
                            .label = node_array(tree->count, sizeof *forest.label)};
    uint32_t *slots = node_array(tree->count, sizeof *slots);
    for (uint32_t node = tree->count - 1; node; node--) {
        empty_bucket(&forest, slots, node);
        uint32_t semi = forest.ancestor[node];
        for (uint32_t list = forest.semi[node]; list && semi;) {
            const uint32_t source = take_source(tree, &list);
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
    search_tree_free(tree);
    return slots;
}
