#include "heap/numbering.h"

#include "base/workers.h"
#include "heap/twigs.h"

/* KEPT is how many of the innermost visits keep their node, and need not read it again. */
enum { LOOK_AHEAD = 8, KEPT = 32, PROGRESS_EVERY = 1 << 18 };
/* A stretch of an array is that many bundles, which all workers read. */
enum { SHORTEST_STRETCH = 64, LONGEST_STRETCH = 512 };

#define NO_EDGE_LEFT UINT32_MAX

/* An element that is no twig, and waits for the search. */
struct element {
    uint64_t address;
    uint32_t array;
};

struct numbering {
    const struct heap_graph *graph;
    const struct marking *marking;
    const struct heap_work *work;
    struct dominator_tree *tree;
    struct search_tree *search;
    uint32_t capacity, first_of_tier;
    struct shared_numbers shared;
    VEC(struct element) waiting; /* The next is last. */
    uint32_t twig_streak;        /* How many bundles in a row were mostly twigs. */
    VEC(struct bundle) bundles;
};

struct stretch {
    const struct numbering *numbering;
    const struct node *array;
    uint32_t first, bundles;
    uint32_t taken; /* The workers share this count. */
};

static uint32_t rank_shared(const struct marking *marking, struct shared_numbers *shared)
{
    shared->bitmap = marking->shared;
    shared->ranks = xcalloc(marking->bitmap_words, sizeof *shared->ranks);
    uint32_t count = 0;
    for (size_t i = 0; i < marking->bitmap_words; i++)
        if (marking->shared[i]) {
            shared->ranks[i] = count;
            count += count_bits(marking->shared[i]);
        }
    return count;
}

/* The node keeps the address of the copy that was read, which need not be the object's identity. */
static inline uint32_t add_node(struct numbering *numbering, uint32_t parent, uint64_t address,
                                bool is_shared)
{
    const struct object_model *model = numbering->graph->model;
    const uint32_t number = search_tree_add_node(numbering->search, parent, is_shared);
    const uint64_t place = (address - model->memory.span.start) >> model->alignment_shift;
    numbering->tree->low[number] = (uint32_t)place;
    if (numbering->tree->high)
        numbering->tree->high[number] = (uint16_t)(place >> 32);
    if (number % PROGRESS_EVERY == 0)
        progress_show(numbering->work->progress, "dominators", number, numbering->capacity);
    return number;
}

/* An edge from a weaker tier must not take an object from its stronger holder. */
static inline void add_edge(struct numbering *numbering, uint32_t source, uint32_t target)
{
    if (target >= numbering->first_of_tier)
        search_tree_add_edge(numbering->search, source, target);
}

static void read_bundles(void *context, unsigned index)
{
    enum { AT_ONCE = 8 };
    struct stretch *stretch = context;
    const struct numbering *numbering = stretch->numbering;
    (void)index;
    for (uint32_t i;
         (i = __atomic_fetch_add(&stretch->taken, AT_ONCE, __ATOMIC_RELAXED)) < stretch->bundles;)
        for (const uint32_t end = MIN(i + AT_ONCE, stretch->bundles); i < end; i++)
            bundle_read(numbering->graph, &numbering->shared, stretch->array,
                        stretch->first + i * BUNDLE_ELEMENTS, &numbering->bundles.items[i]);
}

static void add_bundle(struct numbering *numbering, uint32_t array, const struct bundle *bundle)
{
    const uint32_t first = numbering->search->count;
    for (size_t i = 0; i < MIN(bundle->objects.count, numbering->capacity - first); i++) {
        const struct twig_object object = bundle->objects.items[i];
        add_node(numbering, object.parent == IN_ARRAY ? array : first + object.parent,
                 object.address, false);
    }
    VEC_EACH (met, &bundle->met)
        add_edge(numbering, array, *met);
    const bool is_mostly_twigs = bundle->others.count <= BUNDLE_ELEMENTS / 8;
    numbering->twig_streak = is_mostly_twigs ? numbering->twig_streak + 1 : 0;
}

/* Numbers the twigs among the next elements, and leaves the others waiting. Returns how many
 * elements that was. Threads pay only for a long stretch, and only if little is left to search. */
static uint32_t take_twigs(struct numbering *numbering, uint32_t number, const struct node *array,
                           uint32_t first)
{
    const uint32_t left = (array->edge_count - first) / BUNDLE_ELEMENTS;
    const uint32_t wanted = MIN(MIN(left, numbering->twig_streak), LONGEST_STRETCH);
    struct stretch stretch = {numbering, array, first, wanted < SHORTEST_STRETCH ? 1 : wanted, 0};
    while (numbering->bundles.count < stretch.bundles)
        VEC_PUSH(&numbering->bundles, (struct bundle){0});
    if (stretch.bundles > 1)
        workers_run(numbering->work->workers, read_bundles, &stretch);
    else
        read_bundles(&stretch, 0);
    for (uint32_t i = 0; i < stretch.bundles; i++)
        add_bundle(numbering, number, &numbering->bundles.items[i]);
    for (const struct bundle *bundle = numbering->bundles.items + stretch.bundles;
         bundle-- > numbering->bundles.items;)
        for (size_t i = bundle->others.count; i--;)
            VEC_PUSH(&numbering->waiting, (struct element){bundle->others.items[i], number});
    return stretch.bundles * BUNDLE_ELEMENTS;
}

/* The search must wait for the first, so it may as well wait for several at once. */
static inline void prefetch_targets(const struct numbering *numbering, const struct node *node)
{
    const struct heap_graph *graph = numbering->graph;
    uint64_t targets[LOOK_AHEAD], place;
    const uint32_t count = node_targets(graph, node, 0, MIN(node->edge_count, LOOK_AHEAD), targets);
    for (uint32_t i = 0; i < count; i++)
        object_prefetch(graph->model, targets[i]);
    for (uint32_t i = 0; i < count; i++)
        if (graph_place(graph, targets[i], &place))
            __builtin_prefetch(shared_number(&numbering->shared, place));
}

/* Follows an edge. Returns the number of its target, which is then in `*out`, if that is new. */
static inline uint32_t follow(struct numbering *numbering, uint32_t source, uint64_t address,
                              struct node *out)
{
    const struct heap_graph *graph = numbering->graph;
    uint64_t place;
    if (!graph_place(graph, address, &place))
        return 0;
    uint32_t *known = shared_number(&numbering->shared, place);
    if (known && *known) {
        add_edge(numbering, source, *known);
        return 0;
    }
    if (numbering->search->count == numbering->capacity || !node_read(graph, address, out))
        return 0;
    const uint32_t number = add_node(numbering, source, out->object.address, known != NULL);
    if (known)
        *known = number;
    if (out->edge_count > 1)
        prefetch_targets(numbering, out);
    return number;
}

/* Where the search stands. */
struct visit {
    uint32_t number, edge;
    struct node *node;
    size_t depth;     /* How many nodes above it have edges left. */
    size_t kept_from; /* The least depth whose node is still in `nodes`. */
    struct node nodes[KEPT];
};

static inline bool has_waiting(const struct numbering *numbering, const struct visit *at)
{
    return numbering->waiting.count && VEC_LAST(&numbering->waiting)->array == at->number;
}

/* Where the next of a node's edges leads; 0 if there is none left. */
static inline uint64_t next_target(struct numbering *numbering, struct visit *at)
{
    const struct node *node = at->node;
    for (;;) {
        if (has_waiting(numbering, at))
            return numbering->waiting.items[--numbering->waiting.count].address;
        if (at->edge >= node->edge_count)
            return 0;
        if (node->edge_count - at->edge >= BUNDLE_ELEMENTS) {
            at->edge += take_twigs(numbering, at->number, node, at->edge);
            continue;
        }
        if (at->edge + LOOK_AHEAD < node->edge_count)
            graph_prefetch(numbering->graph, numbering->shared.bitmap,
                           node_edge(numbering->graph, node, at->edge + LOOK_AHEAD));
        const uint64_t target = node_edge(numbering->graph, node, at->edge++);
        if (target)
            return target;
    }
}

/* To the nearest node above that has edges left. The records lead there, so there is no stack. */
static inline bool go_back(const struct numbering *numbering, struct visit *at)
{
    const union node_record *records = numbering->search->nodes;
    if (!at->depth--)
        return false;
    do
        at->number = records[at->number].parent;
    while (records[at->number].next_edge == NO_EDGE_LEFT);
    at->edge = records[at->number].next_edge;
    at->node = &at->nodes[at->depth % KEPT];
    if (at->depth < at->kept_from) {
        at->kept_from = at->depth;
        if (!node_read(numbering->graph,
                       dominator_tree_object(numbering->graph, numbering->tree, at->number),
                       at->node))
            at->node->edge_count = 0;
    }
    return true;
}

static void search_from(struct numbering *numbering, uint64_t address)
{
    struct visit at;
    at.depth = at.kept_from = 0;
    at.node = at.nodes;
    at.number = follow(numbering, 0, address, at.node);
    if (!at.number)
        return;
    for (at.edge = node_first_strong_edge(at.node);;) {
        const uint64_t target = next_target(numbering, &at);
        if (!target) {
            if (!go_back(numbering, &at))
                return;
            continue;
        }
        const bool is_last = at.edge >= at.node->edge_count && !has_waiting(numbering, &at);
        struct node *child = &at.nodes[(at.depth + !is_last) % KEPT];
        if (at.depth + 2 > at.kept_from + KEPT)
            at.kept_from = at.depth + 2 - KEPT;
        const uint32_t number = follow(numbering, at.number, target, child);
        if (is_last)
            at.edge = NO_EDGE_LEFT; /* The node may have been overwritten. */
        if (!number || !child->edge_count)
            continue;
        numbering->search->nodes[at.number].next_edge = at.edge;
        at.depth += !is_last;
        at.number = number;
        at.node = child;
        at.edge = node_first_strong_edge(child);
    }
}

static void search_tiers(void *context, unsigned index)
{
    struct numbering *numbering = context;
    struct dominator_tree *tree = numbering->tree;
    if (index) {
        room_prepare(tree->room, numbering->search->nodes);
        return;
    }
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        numbering->first_of_tier = tree->first_of_tier[tier] = numbering->search->count;
        VEC_EACH (entry, &numbering->marking->entries[tier])
            search_from(numbering, *entry);
    }
}

bool number_objects(const struct heap_graph *graph, const struct marking *marking,
                    const struct heap_work *work, uint32_t capacity, struct search_tree *search,
                    struct dominator_tree *tree)
{
    struct numbering numbering = {graph, marking, work, tree, search, .capacity = capacity};
    struct shared_numbers *shared = &numbering.shared;
    const uint32_t shared_count = rank_shared(marking, shared);
    shared->numbers = room_take(tree->room, shared_count + 1, sizeof *shared->numbers);
    const bool has_room = shared->numbers != NULL;
    if (has_room)
        workers_run(MIN(work->workers, 2), search_tiers, &numbering);
    VEC_EACH (bundle, &numbering.bundles)
        bundle_free(bundle);
    VEC_FREE(&numbering.bundles);
    free(shared->ranks);
    room_give_back(tree->room, shared->numbers);
    VEC_FREE(&numbering.waiting);
    return has_room;
}
