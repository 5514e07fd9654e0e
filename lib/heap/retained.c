#include "heap/retained.h"

#include "heap/dominators.h"

enum { LOOK_AHEAD = 8 };

/* A node whose edges the search has not all followed. */
struct visit {
    uint32_t node, edge;
};

/* Only an object that was reached twice can be met again, so only those are looked up: by their
 * rank among the bits of `shared`. */
struct numbering {
    const struct heap_graph *graph;
    const struct marking *marking;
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
static uint32_t follow(struct numbering *numbering, uint32_t source, uint64_t address,
                       struct node *out)
{
    const struct heap_graph *graph = numbering->graph;
    struct search_tree *search = &numbering->search;
    uint64_t place;
    if (!graph_place(graph, address, &place))
        return 0;
    uint32_t *known = number_of(numbering, place);
    if (known && *known) {
        numbering->overflowed |= search->edges.count == UINT32_MAX;
        /* An edge from a weaker tier must not take an object from its stronger holder. */
        if (*known >= numbering->first_of_tier && !numbering->overflowed)
            search_tree_add_edge(search, source, *known);
        return 0;
    }
    if (search->count == numbering->capacity || !node_read(graph, address, out))
        return 0;
    const uint32_t number = search_tree_add_node(search, source);
    place =
        (out->object.address - graph->model->memory.span.start) >> graph->model->alignment_shift;
    numbering->tree->low[number] = (uint32_t)place;
    if (numbering->tree->high)
        numbering->tree->high[number] = (uint16_t)(place >> 32);
    if (known)
        *known = number;
    return number;
}

static uint32_t first_strong_edge(const struct node *node)
{
    return node->object.shape->strength != REFERENCE_STRONG;
}

/* The stack keeps only numbers, and nothing for a node's last edge, so a long list costs little. */
static void search_from(struct numbering *numbering, uint64_t address)
{
    const struct heap_graph *graph = numbering->graph;
    struct node node, child;
    struct visit at = {follow(numbering, 0, address, &node), 0};
    if (!at.node)
        return;
    for (at.edge = first_strong_edge(&node);;) {
        if (at.edge >= node.edge_count) {
            if (!numbering->stack.count)
                return;
            at = numbering->stack.items[--numbering->stack.count];
            if (!node_read(graph, dominator_tree_object(graph, numbering->tree, at.node), &node))
                node.edge_count = 0;
            continue;
        }
        prefetch(graph, &node, at.edge + LOOK_AHEAD);
        const uint64_t target = node_edge(graph, &node, at.edge++);
        const uint32_t number = target ? follow(numbering, at.node, target, &child) : 0;
        if (!number || !child.edge_count)
            continue;
        if (at.edge < node.edge_count)
            VEC_PUSH(&numbering->stack, at);
        node = child;
        at = (struct visit){number, first_strong_edge(&node)};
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

/* Sets each node's shallow size and shape, and then adds it to its dominator's. */
static void sum_sizes(const struct heap_graph *graph, struct dominator_tree *tree, uint32_t *shapes)
{
    for (uint32_t node = tree->count - 1; node; node--) {
        struct object object;
        if (node > 2 * LOOK_AHEAD)
            __builtin_prefetch(
                direct_memory_at(&graph->model->memory,
                                 dominator_tree_object(graph, tree, node - 2 * LOOK_AHEAD), 1));
        if (object_read(graph->model, dominator_tree_object(graph, tree, node), &object)) {
            shapes[node] = object.shape->index;
            tree->retained[node] += object.size;
        }
        tree->retained[tree->dominator[node]] += tree->retained[node];
    }
}

/* An object counts for its class unless another of that class dominates it. The order of the search
 * is no preorder of the dominator tree, so each node is given its run of places in one, and the
 * nodes of a class then count unless they lie in the run of one that did. */
static void sum_classes(struct dominator_tree *tree, const uint32_t *shapes, size_t shape_count)
{
    AUTO_FREE uint32_t *run_end = xcalloc(tree->count, sizeof *run_end);
    AUTO_FREE uint32_t *preorder = xcalloc(tree->count, sizeof *preorder);
    AUTO_FREE uint32_t *counted_to = xcalloc(shape_count, sizeof *counted_to);
    for (uint32_t node = tree->count - 1; node; node--)
        run_end[tree->dominator[node]] += ++run_end[node];
    /* A node's slot turns from the length of its run to the next free place in it. */
    run_end[0] = 1;
    for (uint32_t node = 1; node < tree->count; node++) {
        const uint32_t start = run_end[tree->dominator[node]];
        run_end[tree->dominator[node]] += run_end[node];
        run_end[node] = start + 1;
        preorder[start] = node;
    }
    for (uint32_t place = 1; place < tree->count; place++) {
        const uint32_t node = preorder[place];
        if (place >= counted_to[shapes[node]]) {
            counted_to[shapes[node]] = run_end[node];
            tree->class_retained[shapes[node]] += tree->retained[node];
        }
    }
}

bool dominator_tree_build(const struct heap_graph *graph, const struct marking *marking,
                          struct dominator_tree *out, struct error *error)
{
    uint64_t count = 1, invalid = 0;
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        count += marking->tiers[tier].count;
        invalid += marking->invalid[tier];
    }
    if (count + invalid > UINT32_MAX)
        return error_set(error,
                         "the heap has over 4 billion objects; only their histogram can be made");
    *out = (struct dominator_tree){
        .low = xcalloc((size_t)count, sizeof *out->low),
        .high = graph_place_count(graph) >> 32 ? xcalloc((size_t)count, sizeof *out->high) : NULL};
    struct numbering numbering = {
        .graph = graph, .marking = marking, .tree = out, .capacity = (uint32_t)count};
    search_tree_init(&numbering.search, numbering.capacity);
    number_objects(&numbering);
    if (numbering.overflowed) {
        search_tree_free(&numbering.search);
        dominator_tree_free(out);
        return error_set(
            error, "the heap has over 4 billion shared references; only its histogram can be made");
    }
    out->count = numbering.search.count;
    out->dominator = dominators_find(&numbering.search);
    out->retained = xcalloc(out->count, sizeof *out->retained);
    out->class_retained = xcalloc(graph->model->shapes.count, sizeof *out->class_retained);
    AUTO_FREE uint32_t *shapes = xcalloc(out->count, sizeof *shapes);
    sum_sizes(graph, out, shapes);
    sum_classes(out, shapes, graph->model->shapes.count);
    return true;
}

void dominator_tree_free(struct dominator_tree *tree)
{
    free(tree->dominator);
    free(tree->retained);
    free(tree->class_retained);
    free(tree->low);
    free(tree->high);
}
