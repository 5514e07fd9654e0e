/* The depth-first search that gives each live object its node. */
#pragma once

#include "heap/retained.h"

/* Fills `search`, which has space for `capacity` nodes, and the tree's places and tiers. False if
 * there is no room. */
bool number_objects(const struct heap_graph *graph, const struct marking *marking,
                    const struct heap_work *work, uint32_t capacity, struct search_tree *search,
                    struct dominator_tree *tree);
