/* The dominator tree of the live objects, and what each retains: the bytes that would be freed with
 * it. A referent is no edge, so what only a soft or weak reference holds hangs from the root. */
#pragma once

#include "heap/mark.h"

/* Nodes are numbered in the order of a depth-first search, a tier at a time, so a dominator comes
 * before all that it dominates. Node 0 is no object: it stands for all the roots. */
struct dominator_tree {
    uint32_t count;
    uint32_t first_of_tier[TIER_COUNT];
    uint32_t *dominator;
    uint64_t *retained;
    /* For each shape, what its objects retain, with no byte counted twice. */
    uint64_t *class_retained;

    /* Private: each node's place in the graph. `high` is NULL unless that needs over 32 bits. */
    uint32_t *low;
    uint16_t *high;
};

/* Fails, with nothing to free, only for a heap of more objects or references than 32 bits count. */
bool dominator_tree_build(const struct heap_graph *graph, const struct marking *marking,
                          struct dominator_tree *out, struct error *error);
/* Frees what it holds. */
void dominator_tree_free(struct dominator_tree *tree);

/* The address of a node above 0, which `object_read` accepts. */
uint64_t dominator_tree_object(const struct heap_graph *graph, const struct dominator_tree *tree,
                               uint32_t node);
