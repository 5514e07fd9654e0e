#include "heap/retained.h"

#include "base/workers.h"

/* KEPT is how many of the innermost visits keep their node, and need not read it again. */
enum { LOOK_AHEAD = 8, KEPT = 32, PROGRESS_EVERY = 1 << 18 };

/* A node whose edges the search has not all followed. */
struct visit {
    uint32_t node, edge;
};

/* Only an object that was reached twice can be met again, so only those are looked up: by their
 * rank among the bits of `shared`. */
struct numbering {
    const struct heap_graph *graph;
    const struct marking *marking;
    const struct heap_work *work;
    struct dominator_tree *tree;
    struct search_tree search;
    uint32_t capacity, first_of_tier;
    uint32_t *ranks;   /* For each word of that bitmap that has a bit, the bits before it. */
    uint32_t *numbers; /* By rank; 0 until the object is met. */
    VEC(struct visit) stack;
    bool overflowed;
};

uint64_t dominator_tree_object(const struct heap_graph *graph, const struct dominator_tree *tree,
                               uint32_t node)
{
    const uint64_t place = (uint64_t)(tree->high ? tree->high[node] : 0) << 32 | tree->low[node];
    return graph->model->memory.span.start + (place << graph->model->alignment_shift);
}

static void rank_shared(struct numbering *numbering)
{
    const struct marking *marking = numbering->marking;
    numbering->ranks = xcalloc(marking->bitmap_words, sizeof *numbering->ranks);
    uint32_t count = 0;
    for (size_t i = 0; i < marking->bitmap_words; i++)
        if (marking->shared[i]) {
            numbering->ranks[i] = count;
            count += (uint32_t)__builtin_popcountll(marking->shared[i]);
        }
    numbering->numbers = xcalloc(count, sizeof *numbering->numbers);
}

/* NULL for an object that was reached only once. */
static uint32_t *number_of(const struct numbering *numbering, uint64_t place)
{
    const uint64_t *shared = numbering->marking->shared;
    if (!bitmap_has(shared, place))
        return NULL;
    const uint64_t before = shared[place / 64] & ((UINT64_C(1) << place % 64) - 1);
    return &numbering
                ->numbers[numbering->ranks[place / 64] + (uint32_t)__builtin_popcountll(before)];
}

static void prefetch(const struct heap_graph *graph, const struct node *node, uint32_t edge)
{
    if (edge < node->object.slot_count)
        __builtin_prefetch(
            direct_memory_at(&graph->model->memory, node_edge(graph, node, edge), 1));
}

/* Follows an edge. Returns the number of its target, which is then in `*out`, if that is new. The
 * node keeps the address of the copy that was read, which need not be the object's identity. */
static inline uint32_t follow(struct numbering *numbering, uint32_t source, uint64_t address,
                              struct node *out)
{
    const struct heap_graph *graph = numbering->graph;
    struct search_tree *search = &numbering->search;
    uint64_t place;
    if (!graph_place(graph, address, &place))
        return 0;
    uint32_t *known = number_of(numbering, place);
    if (known && *known) {
        /* An edge from a weaker tier must not take an object from its stronger holder. */
        if (*known >= numbering->first_of_tier)
            numbering->overflowed |= !search_tree_add_edge(search, source, *known);
        return 0;
    }
    if (search->count == numbering->capacity || !node_read(graph, address, out))
        return 0;
    const uint32_t number = search_tree_add_node(search, source, known != NULL);
    if (number % PROGRESS_EVERY == 0)
        progress_show(numbering->work->progress, "dominators", number, numbering->capacity);
    place =
        (out->object.address - graph->model->memory.span.start) >> graph->model->alignment_shift;
    numbering->tree->low[number] = (uint32_t)place;
    if (numbering->tree->high)
        numbering->tree->high[number] = (uint16_t)(place >> 32);
    if (known)
        *known = number;
    return number;
}

/* The stack keeps only numbers, and nothing for a node's last edge, so a long list costs little. */
static void search_from(struct numbering *numbering, uint64_t address)
{
    const struct heap_graph *graph = numbering->graph;
    struct node nodes[KEPT]; /* By the depth of the stack. */
    size_t kept_from = 0;
    struct node *node = nodes;
    struct visit at = {follow(numbering, 0, address, node), 0};
    if (!at.node)
        return;
    for (at.edge = node_first_strong_edge(node);;) {
        const size_t depth = numbering->stack.count;
        if (at.edge >= node->edge_count) {
            if (!depth)
                return;
            at = numbering->stack.items[--numbering->stack.count];
            node = &nodes[(depth - 1) % KEPT];
            if (depth - 1 < kept_from &&
                !node_read(graph, dominator_tree_object(graph, numbering->tree, at.node), node))
                node->edge_count = 0;
            kept_from = MIN(kept_from, depth - 1);
            continue;
        }
        prefetch(graph, node, at.edge + LOOK_AHEAD);
        const uint64_t target = node_edge(graph, node, at.edge++);
        if (!target)
            continue;
        const bool is_last = at.edge == node->edge_count;
        struct node *child = &nodes[(depth + !is_last) % KEPT];
        if (depth + 2 > kept_from + KEPT)
            kept_from = depth + 2 - KEPT;
        const uint32_t number = follow(numbering, at.node, target, child);
        if (is_last && !number)
            at.edge = UINT32_MAX; /* The node may have been overwritten. */
        if (!number || (!is_last && !child->edge_count))
            continue;
        if (!is_last)
            VEC_PUSH(&numbering->stack, at);
        node = child;
        at = (struct visit){number, node_first_strong_edge(node)};
    }
}

static void number_objects(struct numbering *numbering)
{
    rank_shared(numbering);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        numbering->first_of_tier = numbering->tree->first_of_tier[tier] = numbering->search.count;
        VEC_EACH (entry, &numbering->marking->entries[tier])
            search_from(numbering, *entry);
    }
    free(numbering->ranks);
    free(numbering->numbers);
    VEC_FREE(&numbering->stack);
}

struct sizing {
    const struct heap_graph *graph;
    struct dominator_tree *tree;
    uint32_t taken; /* The workers share this count of nodes. */
};

/* Sets the shape and the shallow size of each node. */
static void read_sizes(void *context, unsigned index)
{
    enum { BATCH = 1 << 16 };
    struct sizing *sizing = context;
    const struct heap_graph *graph = sizing->graph;
    struct dominator_tree *tree = sizing->tree;
    (void)index;
    for (uint32_t node;
         (node = __atomic_fetch_add(&sizing->taken, BATCH, __ATOMIC_RELAXED)) < tree->count;)
        for (const uint32_t end = MIN(node + BATCH, tree->count); node < end; node++) {
            struct object object;
            if (node + 2 * LOOK_AHEAD < end)
                __builtin_prefetch(
                    direct_memory_at(&graph->model->memory,
                                     dominator_tree_object(graph, tree, node + 2 * LOOK_AHEAD), 1));
            if (object_read(graph->model, dominator_tree_object(graph, tree, node), &object))
                tree->facts[node] =
                    object.size >> RETAINED_SHIFT << SHAPE_BITS | object.shape->index;
        }
}

/* Adds each node to its dominator, whose number `next` holds until now. */
static void link_nodes(struct dominator_tree *tree)
{
    for (uint32_t node = tree->count - 1; node; node--) {
        const uint32_t dominator = tree->next[node], sibling = tree->first_child[dominator];
        tree->facts[dominator] += tree->facts[node] >> SHAPE_BITS << SHAPE_BITS;
        tree->next[node] = sibling ? sibling : NODE_FLAG | dominator;
        tree->first_child[dominator] = node;
    }
}

void tree_add_shares(const struct dominator_tree *tree, uint32_t top, struct class_share *shares)
{
    struct tree_walk walk = {top, top, false};
    do {
        struct class_share *share = &shares[tree_shape(tree, walk.node)];
        if (walk.leaving) {
            share->open--;
        } else {
            share->count++;
            share->retained += share->open++ ? 0 : tree_retained(tree, walk.node);
        }
    } while (tree_walk_step(tree, &walk));
}

/* A node has five numbers of 32 bits at a time, and perhaps `high`. Most edges are never stored. */
uint64_t dominator_tree_cost(const struct marking *marking)
{
    const uint64_t node_size = 5 * sizeof(uint32_t) + sizeof(uint16_t);
    uint64_t cost = marking->repeats * sizeof(struct other_edge);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        cost += marking->tiers[tier].count * node_size;
    return cost;
}

bool dominator_tree_build(const struct heap_graph *graph, struct marking *marking,
                          const struct heap_work *work, struct dominator_tree *out,
                          struct error *error)
{
    uint64_t count = 1, invalid = 0;
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        count += marking->tiers[tier].count;
        invalid += marking->invalid[tier];
    }
    if (count + invalid >= NODE_FLAG || graph->model->shapes.count >> SHAPE_BITS)
        return error_set(error, "the heap has over 2 billion objects; use --histogram");
    free(marking->live);
    marking->live = NULL;
    *out = (struct dominator_tree){.low = node_array((size_t)count, sizeof *out->low)};
    if (graph_place_count(graph) >> 32)
        out->high = node_array((size_t)count, sizeof *out->high);
    struct numbering numbering = {
        .graph = graph, .marking = marking, .work = work, .tree = out, .capacity = (uint32_t)count};
    search_tree_init(&numbering.search, numbering.capacity);
    VEC_RESERVE(&numbering.search.edges, (size_t)MIN(marking->repeats, NODE_FLAG));
    number_objects(&numbering);
    free(marking->shared);
    marking->shared = NULL;
    if (numbering.overflowed) {
        search_tree_free(&numbering.search);
        dominator_tree_free(out);
        return error_set(error, "the heap has over 2 billion shared references; use --histogram");
    }
    out->count = numbering.search.count;
    progress_show(work->progress, "sizes", 0, 3);
    out->next = dominators_find(&numbering.search);
    progress_show(work->progress, "sizes", 1, 3);
    out->facts = node_array(out->count, sizeof *out->facts);
    workers_run(work->workers, read_sizes, &(struct sizing){graph, out, 1});
    progress_show(work->progress, "sizes", 2, 3);
    out->first_child = node_array(out->count, sizeof *out->first_child);
    link_nodes(out);
    return true;
}

void dominator_tree_free(struct dominator_tree *tree)
{
    free(tree->low);
    free(tree->high);
    free(tree->facts);
    free(tree->first_child);
    free(tree->next);
    *tree = (struct dominator_tree){0};
}
