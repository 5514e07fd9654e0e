/* Immediate dominators by Lengauer and Tarjan's method, with plain path compression and no
 * recursion. The faster-looking Semi-NCA and the iterative method take quadratic time on a long
 * list whose items are also in an array, which heaps do have. */
#pragma once

#include "base/vec.h"

/* Nodes are fewer than this, so the bit is free to mark a number. */
#define NODE_FLAG (UINT32_C(1) << 31)

/* A list of the sources of edges is 0 if it is empty, one more than the source if it has only one,
 * and else NODE_FLAG with the index of one of these. So a node of a chain needs none. */
struct other_edge {
    uint32_t source, rest;
};

/* A graph as a depth-first search leaves it. Nodes are numbered in preorder, from the root's 0. */
struct search_tree {
    uint32_t count;
    uint32_t *parent;
    uint32_t *sources; /* For each node, a list. Empty if only its parent can lead to it. */
    VEC(struct other_edge) edges;
};

/* A zeroed array with an item for each node, on huge pages where there are any. Free it. */
void *node_array(size_t count, size_t item_size);

/* Only the root, and room for `capacity` nodes in all. */
void search_tree_init(struct search_tree *tree, uint32_t capacity);

/* Returns the new node's number. Only a node that `is_shared` may be the target of other edges. */
static inline uint32_t search_tree_add_node(struct search_tree *tree, uint32_t parent,
                                            bool is_shared)
{
    tree->parent[tree->count] = parent;
    tree->sources[tree->count] = is_shared ? parent + 1 : 0;
    return tree->count++;
}

/* An edge from the node that the search is at, to one that has its number already. False if there
 * are too many. */
bool search_tree_add_edge(struct search_tree *tree, uint32_t source, uint32_t target);

/* Frees the tree's arrays; its count stays. */
void search_tree_free(struct search_tree *tree);

/* The immediate dominator of each node, which has a lower number; the root's is 0. Uses up and
 * frees the tree. The caller frees the result. */
uint32_t *dominators_find(struct search_tree *tree);
