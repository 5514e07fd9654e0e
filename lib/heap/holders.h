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

/* Class loaders that have each defined a class of one name, as redeployments leave them. */
struct loader_leak {
    const char *class_name;
    uint32_t count;
    uint64_t retained;
    struct addrmap members; /* The identities of the loaders, and of their classes' mirrors. */
};

/* Its count is 0 if there is none. The caller frees `members`. */
struct loader_leak loader_leak_find(struct live_heap *heap, const struct dominator_tree *tree);
/* Whether the node is one of its members. */
bool loader_leak_has(const struct loader_leak *leak, const struct live_heap *heap,
                     const struct dominator_tree *tree, uint32_t node);
/* What its members retain at and below `top`. Adds that to `shares`, unless it is NULL. */
uint64_t loader_leak_below(const struct loader_leak *leak, const struct live_heap *heap,
                           const struct dominator_tree *tree, uint32_t top,
                           struct class_share *shares);

/* Whether a class that is no array is the JDK's own, by its name. */
bool is_jdk_class(const char *name);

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
