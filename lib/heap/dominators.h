/* Immediate dominators by Lengauer and Tarjan's method, with plain path compression and no
 * recursion. The faster-looking Semi-NCA and the iterative method take quadratic time on a long
 * list whose items are also in an array, which heaps do have. */
#pragma once

#include "heap/room.h"

/* Nodes are fewer than this, so the bit is free to mark a number. */
#define NODE_FLAG (UINT32_C(1) << 31)

/* What is kept of a node, by each step in turn. */
union node_record {
    struct { /* The search. */
        uint32_t parent;
        uint32_t source; /* One more than that of the last edge to it; 0 if it is unshared. */
        uint32_t next_edge;
    };
    struct { /* The forest of the nodes that Lengauer and Tarjan's method has taken. */
        uint32_t ancestor;
        uint32_t least; /* The least semidominator on the path that `ancestor` skips. */
        uint32_t label; /* The node that has it. */
    };
    struct __attribute__((packed)) { /* The dominator tree. */
        uint64_t facts; /* Its retained size in units of 8 bytes, above the index of its shape. */
        uint32_t first_child;
    };
};

struct other_edge {
    uint32_t source, target;
};

enum { DELAYED_EDGES = 16 };

/* A graph as a depth-first search leaves it. Nodes are numbered in preorder, from the root's 0. */
struct search_tree {
    uint32_t count;
    union node_record *nodes;

    /* Private. The edges that no record holds, in a chain of blocks for each band of targets. They
     * are written once and read a band at a time, so they may as well be on a disk. */
    struct room *room;
    struct edge_band *bands;
    struct edge_block *blocks;
    uint32_t block_count, block_capacity;
    uint64_t most_in_memory;
    struct other_edge delayed[DELAYED_EDGES]; /* While their targets' records are fetched. */
    uint64_t edge_count;
};

/* Only the root, with space for `capacity` nodes in all and that many other edges than the tree's.
 * False if there is no room. Either way `search_tree_free` follows. */
bool search_tree_init(struct search_tree *tree, uint32_t capacity, uint64_t other_edges,
                      struct room *room);

/* Returns the new node's number. Only a node that `is_shared` may be the target of other edges. */
static inline uint32_t search_tree_add_node(struct search_tree *tree, uint32_t parent,
                                            bool is_shared)
{
    tree->nodes[tree->count] =
        (union node_record){.parent = parent, .source = is_shared ? parent + 1 : 0};
    return tree->count++;
}

/* An edge from the node that the search is at, to one that has its number already. */
void search_tree_add_edge(struct search_tree *tree, uint32_t source, uint32_t target);

/* Frees all but `nodes`, which is the room's. */
void search_tree_free(struct search_tree *tree);

/* The immediate dominator of each node, which has a lower number; the root's is 0. Uses up the
 * records. The result is the room's, and NULL if there was none. */
uint32_t *dominators_find(struct search_tree *tree);
