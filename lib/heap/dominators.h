/* Immediate dominators by Lengauer and Tarjan's method, with plain path compression and no
 * recursion. The faster-looking Semi-NCA and the iterative method take quadratic time on a long
 * list whose items are also in an array, which heaps do have. */
#pragma once

#include "base/vec.h"

struct other_edge {
    uint32_t source, next;
};

/* A graph as a depth-first search leaves it. Nodes are numbered in preorder, from the root's 0. */
struct search_tree {
    uint32_t count;
    uint32_t *parent;
    /* The edges that are not the tree's, in a list for each target. Index 0 ends a list. */
    uint32_t *first_edge;
    VEC(struct other_edge) edges;
};

/* Only the root, and room for `capacity` nodes in all. */
void search_tree_init(struct search_tree *tree, uint32_t capacity);

/* Returns the new node's number. */
static inline uint32_t search_tree_add_node(struct search_tree *tree, uint32_t parent)
{
    tree->parent[tree->count] = parent;
    return tree->count++;
}

/* An edge to a node that has its number already. The caller keeps them fewer than 2^32. */
static inline void search_tree_add_edge(struct search_tree *tree, uint32_t source, uint32_t target)
{
    /* An object that many others share, like an empty array, is mostly a root's too. */
    const uint32_t first = tree->first_edge[target];
    if (!tree->parent[target] || (first && tree->edges.items[first].source == source))
        return;
    tree->first_edge[target] = (uint32_t)tree->edges.count;
    VEC_PUSH(&tree->edges, (struct other_edge){source, first});
}

/* Frees the tree's arrays; its count stays. */
void search_tree_free(struct search_tree *tree);

/* The immediate dominator of each node, which has a lower number; the root's is 0. Uses up and
 * frees the tree. The caller frees the result. */
uint32_t *dominators_find(struct search_tree *tree);
