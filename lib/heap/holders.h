/* What the dominator tree says: who retains much, and which of those look like a leak. */
#pragma once

#include "heap/paths.h"
#include "heap/retained.h"

/* Fills the report's suspects and holders, and adds a request for the path of each. */
void holders_find(struct live_heap *heap, const struct dominator_tree *tree, bool values,
                  struct heap_report *report, path_request_list *requests);

/* Fills the report's blocks. */
void blocks_find(struct live_heap *heap, const struct dominator_tree *tree,
                 struct heap_report *report);

/* Class loaders that have each defined a class of one name, as a redeployment leaves them. */
struct loader_copies {
    const char *class_name;
    uint32_t count;
    struct addrmap members; /* The identities of the loaders, and of their classes' mirrors. */
};

/* The largest such set among the loaders that are strongly held. Its count is 0 if there is none.
 * The caller frees `members`. */
struct loader_copies loader_copies_find(const struct live_heap *heap,
                                        const struct dominator_tree *tree);

/* One address for all copies of a node's object. */
static inline uint64_t tree_identity(const struct live_heap *heap,
                                     const struct dominator_tree *tree, uint32_t node)
{
    return object_identity(heap->model, dominator_tree_object(&heap->graph, tree, node));
}

static inline const struct shape *tree_shape_of(const struct live_heap *heap,
                                                const struct dominator_tree *tree, uint32_t node)
{
    return &heap->model->shapes.items[tree_shape(tree, node)];
}
